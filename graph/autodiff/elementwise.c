/* Gradients of what works element by element. */
#include <math.h>

#include "graph/autodiff/rules.h"

void backward_cast(const backward *b) {
    if (b->node->op == OP_COPY && b->node->attrs.cast) {
        refuse_gradient(b, "a reading of one type's bits as another's");
        return;
    }
    give(b, 0, b->dy);
}

graph_value *emit_activation_gradient(const backward *b, unary_attrs activation, graph_value *x) {
    if (activation.kind == UNARY_IDENTITY) return b->dy;
    graph_value *operand = unary_grad_reads_result(activation.kind) ? b->y : x;
    return EMIT(b->l, OP_UNARY_GRAD, &(op_attrs){.unary = activation}, b->dy, operand);
}

/* sign * x * x + shift */
static graph_value *shifted_square(lowering *l, graph_value *x, double sign, double shift) {
    graph_value *square = times(l, x, x);
    return sign > 0 ? emit_with_scalar(l, BINARY_ADD, square, shift)
                    : emit_binary(l, BINARY_SUB, emit_scalar(l, shift, x), square);
}

static graph_value *over_root(lowering *l, graph_value *a, graph_value *b) {
    return over(l, a, emit_unary(l, UNARY_SQRT, b));
}

static graph_value *negated(lowering *l, graph_value *x) {
    return emit_unary(l, UNARY_NEG, x);
}

/* NULL for a step function. */
static graph_value *unary_gradient(const backward *b) {
    lowering *l = b->l;
    graph_value *x = b->x[0], *y = b->y, *dy = b->dy;
    switch (b->node->attrs.unary.kind) {
    case UNARY_ERF: {
        graph_value *bell = emit_unary(l, UNARY_EXP, negated(l, times(l, x, x)));
        return times(l, dy, emit_with_scalar(l, BINARY_MUL, bell, M_2_SQRTPI));
    }
    case UNARY_EXP: return times(l, dy, y);
    case UNARY_LOG: return over(l, dy, x);
    case UNARY_SQRT: return over(l, dy, emit_with_scalar(l, BINARY_MUL, y, 2));
    case UNARY_RECIPROCAL: return negated(l, times(l, dy, times(l, y, y)));
    case UNARY_SIN: return times(l, dy, emit_unary(l, UNARY_COS, x));
    case UNARY_COS: return negated(l, times(l, dy, emit_unary(l, UNARY_SIN, x)));
    case UNARY_TAN: return times(l, dy, shifted_square(l, y, 1, 1));
    case UNARY_ASIN: return over_root(l, dy, shifted_square(l, x, -1, 1));
    case UNARY_ACOS: return negated(l, over_root(l, dy, shifted_square(l, x, -1, 1)));
    case UNARY_ATAN: return over(l, dy, shifted_square(l, x, 1, 1));
    case UNARY_SINH: return times(l, dy, emit_unary(l, UNARY_COSH, x));
    case UNARY_COSH: return times(l, dy, emit_unary(l, UNARY_SINH, x));
    case UNARY_ASINH: return over_root(l, dy, shifted_square(l, x, 1, 1));
    case UNARY_ACOSH: return over_root(l, dy, shifted_square(l, x, 1, -1));
    case UNARY_ATANH: return over(l, dy, shifted_square(l, x, -1, 1));
    case UNARY_LOG1P: return over(l, dy, emit_with_scalar(l, BINARY_ADD, x, 1));
    case UNARY_EXPM1: return times(l, dy, emit_with_scalar(l, BINARY_ADD, y, 1));
    case UNARY_NEG: return negated(l, dy);
    case UNARY_ABS: return times(l, dy, emit_unary(l, UNARY_SIGN, x));
    case UNARY_FLOOR:
    case UNARY_CEIL:
    case UNARY_ROUND:
    case UNARY_SIGN: return NULL;
    default: return emit_activation_gradient(b, b->node->attrs.unary, x);
    }
}

void backward_unary(const backward *b) {
    graph_value *dx = unary_gradient(b);
    if (dx) give(b, 0, dx);
}

static graph_value *is_not_zero(lowering *l, graph_value *x) {
    return emit_unary(l, UNARY_NOT, emit_with_scalar(l, BINARY_EQUAL, x, 0));
}

/* At a base or a power of 0 the formulas give NaN, where the slope is 0. */
static graph_value *power_gradient(const backward *b, int index) {
    lowering *l = b->l;
    graph_value *base = b->x[0], *power = emit_cast(l, b->x[1], base->desc.dtype);
    if (index == 1) {
        graph_value *slope = times(l, b->y, emit_unary(l, UNARY_LOG, base));
        return times(l, b->dy, emit_masked(l, is_not_zero(l, base), slope));
    }
    graph_value *lowered =
        emit_binary(l, BINARY_POW, base, emit_with_scalar(l, BINARY_SUB, power, 1));
    return times(l, b->dy, emit_masked(l, is_not_zero(l, power), times(l, power, lowered)));
}

/* Equal operands share it. */
static graph_value *extreme_gradient(const backward *b, int index) {
    lowering *l = b->l;
    graph_value *half = emit_with_scalar(l, BINARY_MUL, b->dy, 0.5);
    graph_value *won = emit_masked(l, emit_binary(l, BINARY_EQUAL, b->x[index], b->y), b->dy);
    return EMIT(l, OP_WHERE, NULL, emit_binary(l, BINARY_EQUAL, b->x[0], b->x[1]), half, won);
}

static graph_value *binary_gradient(const backward *b, int index) {
    lowering *l = b->l;
    graph_value *dy = b->dy, *left = b->x[0], *right = b->x[1];
    switch (b->node->attrs.binary) {
    case BINARY_SUB: return index ? negated(l, dy) : dy;
    case BINARY_MUL: return times(l, dy, b->x[1 - index]);
    case BINARY_DIV: return over(l, index ? negated(l, times(l, dy, b->y)) : dy, right);
    case BINARY_MOD:
    case BINARY_FMOD:
        return index ? times(l, dy, over(l, emit_binary(l, BINARY_SUB, b->y, left), right)) : dy;
    case BINARY_POW: return power_gradient(b, index);
    case BINARY_MIN:
    case BINARY_MAX: return extreme_gradient(b, index);
    default: return dy; /* ADD. No other gives a float. */
    }
}

void backward_binary(const backward *b) {
    for (int i = 1; i >= 0; i--) {
        if (wants(b, i)) give(b, i, binary_gradient(b, i));
    }
}

void backward_where(const backward *b) {
    lowering *l = b->l;
    if (wants(b, 1)) give(b, 1, emit_masked(l, b->x[0], b->dy));
    if (wants(b, 2)) give(b, 2, EMIT(l, OP_WHERE, NULL, b->x[0], emit_scalar(l, 0, b->dy), b->dy));
}

/* The same key drops the same elements, so no mask is kept. */
void backward_dropout(const backward *b) {
    give(b, 0, EMIT(b->l, OP_DROPOUT, &b->node->attrs, b->dy, b->x[1]));
}
