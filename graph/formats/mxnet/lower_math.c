/* Arithmetic, element by element. Comparisons and logic give 0 or 1 in their input's type. */
#include <math.h>
#include <stdio.h>

#include "graph/formats/indexing.h"
#include "graph/formats/mxnet/lowering.h"
#include "graph/formats/training.h"

/* A variant is a binary_kind, or this, with any of the flags. */
#define HYPOTENUSE BINARY_COUNT
enum { KIND_MASK = 0xff, SWAPPED = 0x100, NEGATED = 0x200 };

static graph_value *is_nonzero(lowering *l, graph_value *x) {
    return emit_cast(l, x, WEIR_BOOL);
}

static graph_value *square(lowering *l, graph_value *x) {
    return emit_binary(l, BINARY_MUL, x, x);
}

static graph_value *combine(lowering *l, graph_value *a, graph_value *b) {
    binary_kind kind = l->variant & KIND_MASK;
    weir_dtype dtype = a->desc.dtype;
    if (kind == HYPOTENUSE) {
        graph_value *first = square(l, a);
        return emit_unary(l, UNARY_SQRT, emit_binary(l, BINARY_ADD, first, square(l, b)));
    }
    if (kind == BINARY_AND || kind == BINARY_OR || kind == BINARY_XOR) {
        a = is_nonzero(l, a);
        b = is_nonzero(l, b);
    }
    graph_value *left = l->variant & SWAPPED ? b : a, *right = l->variant & SWAPPED ? a : b;
    graph_value *y = emit_binary(l, kind, left, right);
    if (l->variant & NEGATED) y = emit_unary(l, UNARY_NOT, y);
    if (kind == BINARY_MOD) { /* A remainder by zero is 0 for floats too. */
        graph_value *divides = is_nonzero(l, right), *zero = emit_scalar(l, 0, y);
        y = EMIT(l, OP_WHERE, NULL, divides, y, zero);
    }
    return emit_cast(l, y, dtype);
}

static graph_value *lower_broadcast(lowering *l) {
    return combine(l, l->inputs[0], l->inputs[1]);
}

graph_value *mxnet_matching(lowering *l, graph_value *x, int axis, graph_value *other,
                            int other_axis) {
    static const char complaint[] = "its inputs differ in a size that must be equal";
    if (x->desc.dims[axis] == other->desc.dims[other_axis]) return x;
    graph_value *own = emit_size(l, x, axis), *others = emit_size(l, other, other_axis);
    return emit_required(l, emit_required(l, x, own, others, complaint), others, own, complaint);
}

/* `a`, which must have the shape of `b`. A fixed size of 1 may meet one that varies, since it may
 * stand for a batch size that `_zeros` left open. */
static graph_value *shaped_as(lowering *l, graph_value *a, graph_value *b) {
    bool same = a->desc.rank == b->desc.rank;
    for (int axis = 0; same && axis < b->desc.rank; axis++) {
        int64_t first = a->desc.dims[axis], second = b->desc.dims[axis];
        same = !dims_differ(first, second);
        if (same && first != 1 && second != 1) a = mxnet_matching(l, a, axis, b, axis);
    }
    if (same) return a;
    return REFUSE(l, WEIR_INVALID_ARGUMENT, "%s and %s differ in shape", desc_text(&a->desc).text,
                  desc_text(&b->desc).text);
}

static graph_value *lower_elementwise(lowering *l) {
    return combine(l, shaped_as(l, l->inputs[0], l->inputs[1]), l->inputs[1]);
}

static graph_value *lower_scalar(lowering *l) {
    graph_value *x = l->inputs[0];
    return combine(l, x, emit_scalar(l, mxnet_float(l, "scalar", 1), x));
}

static graph_value *lower_add_n(lowering *l) {
    graph_value *sum = l->inputs[0];
    for (int i = 1; i < l->mxnet->node->input_count; i++) {
        sum = emit_binary(l, BINARY_ADD, shaped_as(l, sum, l->inputs[i]), l->inputs[i]);
    }
    return sum;
}

static graph_value *lower_unary(lowering *l) {
    return emit_unary(l, l->variant, l->inputs[0]);
}

static graph_value *lower_block_grad(lowering *l) {
    return l->training ? training_stop_gradient(l, l->inputs[0]) : l->inputs[0];
}

static graph_value *less_than_zero(lowering *l, graph_value *x) {
    return emit_with_scalar(l, BINARY_LESS, x, 0);
}

/* `magnitude`, negated where `x` is negative. */
static graph_value *with_sign(lowering *l, graph_value *magnitude, graph_value *x) {
    graph_value *negative = less_than_zero(l, x), *negated = emit_unary(l, UNARY_NEG, magnitude);
    return EMIT(l, OP_WHERE, NULL, negative, negated, magnitude);
}

graph_value *mxnet_cube_root(lowering *l, graph_value *x) {
    return with_sign(l, emit_with_scalar(l, BINARY_POW, emit_unary(l, UNARY_ABS, x), 1.0 / 3), x);
}

/* The floor of `x`, or one more if the fraction is past a half (or for LESS_EQUAL, at it). */
static graph_value *nearest(lowering *l, graph_value *x, binary_kind comparison) {
    graph_value *whole = emit_unary(l, UNARY_FLOOR, x), *half = emit_scalar(l, 0.5, x);
    graph_value *up = emit_binary(l, comparison, half, emit_binary(l, BINARY_SUB, x, whole));
    return emit_binary(l, BINARY_ADD, whole, emit_cast(l, up, x->desc.dtype));
}

enum { SQUARE, RSQRT, CBRT, RCBRT, LOG2, LOG10, DEGREES, RADIANS, SIGN, TRUNC, ROUND, RINT, NOT };

static graph_value *lower_formula(lowering *l) {
    graph_value *x = l->inputs[0];
    switch (l->variant) {
    case SQUARE: return square(l, x);
    case RSQRT: return emit_unary(l, UNARY_RECIPROCAL, emit_unary(l, UNARY_SQRT, x));
    case CBRT: return mxnet_cube_root(l, x);
    case RCBRT: return emit_unary(l, UNARY_RECIPROCAL, mxnet_cube_root(l, x));
    case LOG2: return emit_with_scalar(l, BINARY_MUL, emit_unary(l, UNARY_LOG, x), M_LOG2E);
    case LOG10: return emit_with_scalar(l, BINARY_MUL, emit_unary(l, UNARY_LOG, x), M_LOG10E);
    case DEGREES: return emit_with_scalar(l, BINARY_MUL, x, 180 / M_PI);
    case RADIANS: return emit_with_scalar(l, BINARY_MUL, x, M_PI / 180);
    case SIGN: return with_sign(l, emit_cast(l, is_nonzero(l, x), x->desc.dtype), x);
    case TRUNC: return with_sign(l, emit_unary(l, UNARY_FLOOR, emit_unary(l, UNARY_ABS, x)), x);
    case ROUND: return with_sign(l, nearest(l, emit_unary(l, UNARY_ABS, x), BINARY_LESS_EQUAL), x);
    case RINT: return nearest(l, x, BINARY_LESS); /* MXNet rounds a half down, not to even. */
    default: return emit_cast(l, emit_unary(l, UNARY_NOT, is_nonzero(l, x)), x->desc.dtype);
    }
}

static graph_value *lower_clip(lowering *l) {
    graph_value *x = l->inputs[0];
    mxnet_require(l, "a_min");
    mxnet_require(l, "a_max");
    float low = mxnet_float(l, "a_min", 0), high = mxnet_float(l, "a_max", 0);
    if (x->desc.dtype == WEIR_FLOAT32) {
        return EMIT(l, OP_UNARY, (&(op_attrs){.unary = {UNARY_CLIP, low, high}}), x);
    }
    return emit_with_scalar(l, BINARY_MIN, emit_with_scalar(l, BINARY_MAX, x, low), high);
}

static graph_value *lower_cast(lowering *l) {
    mxnet_require(l, "dtype");
    return emit_cast(l, l->inputs[0], mxnet_dtype(l, "dtype", WEIR_FLOAT32));
}

/* A condition that is a list chooses whole rows. */
static graph_value *lower_where(lowering *l) {
    graph_value *condition = is_nonzero(l, l->inputs[0]), *x = l->inputs[1];
    if (condition->desc.rank == 1) condition = emit_along_axis(l, condition, 0, x);
    return EMIT(l, OP_WHERE, NULL, condition, shaped_as(l, x, l->inputs[2]), l->inputs[2]);
}

static graph_value *lower_div_sqrt_dim(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *size = emit_cast(l, emit_size(l, x, lowering_axis(l, -1, x)), x->desc.dtype);
    return emit_binary(l, BINARY_DIV, x, emit_unary(l, UNARY_SQRT, size));
}

static bool name_loss(const mxnet_node *node, int index, char *name, size_t size) {
    (void)node;
    snprintf(name, size, "loss");
    return index == 0;
}

#define UNARY(names, kind)                                                                         \
    { names, 1, 1, .lower = lower_unary, .variant = (kind) }
#define FORMULA(names, kind)                                                                       \
    { names, 1, 1, .lower = lower_formula, .variant = (kind) }
#define SCALAR(names, kind)                                                                        \
    { names, 1, 1, .lower = lower_scalar, .variant = (kind), .ignored = "is_int" }
#define FAMILY(elementwise, broadcast, scalar, kind)                                               \
    {elementwise, 2, 2, .lower = lower_elementwise, .variant = (kind)},                            \
        {broadcast, 2, 2, .lower = lower_broadcast, .variant = (kind)}, SCALAR(scalar, kind)

const mxnet_row mxnet_math_rows[] = {
    FAMILY("elemwise_add _add _plus _Plus _grad_add", "broadcast_add broadcast_plus",
           "_plus_scalar _PlusScalar", BINARY_ADD),
    FAMILY("elemwise_sub _sub _minus _Minus", "broadcast_sub broadcast_minus",
           "_minus_scalar _MinusScalar", BINARY_SUB),
    FAMILY("elemwise_mul _mul _Mul", "broadcast_mul", "_mul_scalar _MulScalar", BINARY_MUL),
    FAMILY("elemwise_div _div _Div", "broadcast_div", "_div_scalar _DivScalar", BINARY_DIV),
    FAMILY("_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar", BINARY_MOD),
    FAMILY("_power _Power", "broadcast_power", "_power_scalar _PowerScalar", BINARY_POW),
    FAMILY("_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar", BINARY_MAX),
    FAMILY("_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar", BINARY_MIN),
    FAMILY("_hypot _Hypot", "broadcast_hypot", "_hypot_scalar _HypotScalar", HYPOTENUSE),
    FAMILY("_equal _Equal", "broadcast_equal", "_equal_scalar _EqualScalar", BINARY_EQUAL),
    FAMILY("_not_equal _Not_Equal", "broadcast_not_equal", "_not_equal_scalar _NotEqualScalar",
           BINARY_EQUAL | NEGATED),
    FAMILY("_lesser _Lesser", "broadcast_lesser", "_lesser_scalar _LesserScalar", BINARY_LESS),
    FAMILY("_lesser_equal _Lesser_Equal", "broadcast_lesser_equal",
           "_lesser_equal_scalar _LesserEqualScalar", BINARY_LESS_EQUAL),
    FAMILY("_greater _Greater", "broadcast_greater", "_greater_scalar _GreaterScalar",
           BINARY_LESS | SWAPPED),
    FAMILY("_greater_equal _Greater_Equal", "broadcast_greater_equal",
           "_greater_equal_scalar _GreaterEqualScalar", BINARY_LESS_EQUAL | SWAPPED),
    FAMILY("_logical_and _Logical_And", "broadcast_logical_and",
           "_logical_and_scalar _LogicalAndScalar", BINARY_AND),
    FAMILY("_logical_or _Logical_Or", "broadcast_logical_or", "_logical_or_scalar _LogicalOrScalar",
           BINARY_OR),
    FAMILY("_logical_xor _Logical_Xor", "broadcast_logical_xor",
           "_logical_xor_scalar _LogicalXorScalar", BINARY_XOR),
    SCALAR("_rminus_scalar _RMinusScalar", BINARY_SUB | SWAPPED),
    SCALAR("_rdiv_scalar _RDivScalar", BINARY_DIV | SWAPPED),
    SCALAR("_rmod_scalar _RModScalar", BINARY_MOD | SWAPPED),
    SCALAR("_rpower_scalar _RPowerScalar", BINARY_POW | SWAPPED),
    {"BlockGrad stop_gradient", 1, 1, .lower = lower_block_grad},
    UNARY("identity _copy MakeLoss cast_storage", UNARY_IDENTITY),
    UNARY("abs", UNARY_ABS),
    UNARY("arccos", UNARY_ACOS),
    UNARY("arccosh", UNARY_ACOSH),
    UNARY("arcsin", UNARY_ASIN),
    UNARY("arcsinh", UNARY_ASINH),
    UNARY("arctan", UNARY_ATAN),
    UNARY("arctanh", UNARY_ATANH),
    UNARY("ceil", UNARY_CEIL),
    UNARY("cos", UNARY_COS),
    UNARY("cosh", UNARY_COSH),
    UNARY("erf", UNARY_ERF),
    UNARY("exp", UNARY_EXP),
    UNARY("expm1", UNARY_EXPM1),
    UNARY("floor", UNARY_FLOOR),
    UNARY("log", UNARY_LOG),
    UNARY("log1p", UNARY_LOG1P),
    UNARY("negative", UNARY_NEG),
    UNARY("reciprocal", UNARY_RECIPROCAL),
    UNARY("relu", UNARY_RELU),
    UNARY("sigmoid", UNARY_SIGMOID),
    UNARY("sin", UNARY_SIN),
    UNARY("sinh", UNARY_SINH),
    UNARY("sqrt", UNARY_SQRT),
    UNARY("tan", UNARY_TAN),
    UNARY("tanh", UNARY_TANH),
    FORMULA("cbrt", CBRT),
    FORMULA("degrees", DEGREES),
    FORMULA("log10", LOG10),
    FORMULA("log2", LOG2),
    FORMULA("logical_not", NOT),
    FORMULA("radians", RADIANS),
    FORMULA("rcbrt", RCBRT),
    FORMULA("rint", RINT),
    FORMULA("round", ROUND),
    FORMULA("rsqrt", RSQRT),
    FORMULA("sign", SIGN),
    FORMULA("square", SQUARE),
    FORMULA("trunc fix", TRUNC),
    {"Cast cast", 1, 1, .lower = lower_cast},
    {"_contrib_div_sqrt_dim", 1, 1, .lower = lower_div_sqrt_dim},
    {"add_n ElementWiseSum", 1, MXNET_ANY_COUNT, .lower = lower_add_n},
    {"clip", 1, 1, .lower = lower_clip},
    {"make_loss", 1, 1, .lower = lower_unary, .variant = UNARY_IDENTITY, .name_output = name_loss},
    {"where", 3, 3, .lower = lower_where},
    {0},
};
