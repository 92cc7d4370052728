/* Operators that work element by element. */
#include <float.h>
#include <math.h>

#include "graph/formats/onnx/lowering.h"
#include "kernels/element.h"

static graph_value *exceeds(lowering *l, graph_value *x, float threshold) {
    return emit_binary(l, BINARY_LESS, emit_scalar(l, threshold, x), x);
}

static graph_value *activate(lowering *l, unary_kind kind, float alpha, float beta) {
    return EMIT(l, OP_UNARY, (&(op_attrs){.unary = {kind, alpha, beta}}), l->inputs[0]);
}

static graph_value *lower_unary(lowering *l) {
    return emit_unary(l, l->variant, l->inputs[0]);
}

static graph_value *lower_leaky_relu(lowering *l) {
    return activate(l, UNARY_LEAKY_RELU, onnx_float(l, "alpha", 0.01f), 0);
}

static graph_value *lower_hard_sigmoid(lowering *l) {
    float alpha = onnx_float(l, "alpha", 0.2f);
    return activate(l, UNARY_HARD_SIGMOID, alpha, onnx_float(l, "beta", 0.5f));
}

static graph_value *lower_gelu(lowering *l) {
    bool tanh_form = onnx_choice(l, "approximate", (const char *[]){"none", "tanh", NULL});
    return emit_unary(l, tanh_form ? UNARY_GELU_TANH : UNARY_GELU, l->inputs[0]);
}

static graph_value *lower_swish(lowering *l) {
    graph_value *x = l->inputs[0];
    float alpha = onnx_float(l, "alpha", 1);
    if (alpha == 1) return emit_unary(l, UNARY_SILU, x);
    graph_value *gate = emit_unary(l, UNARY_SIGMOID, emit_with_scalar(l, BINARY_MUL, x, alpha));
    return emit_binary(l, BINARY_MUL, x, gate);
}

/* x where it is positive, and `otherwise` elsewhere. */
static graph_value *rectify(lowering *l, graph_value *otherwise) {
    graph_value *x = l->inputs[0], *positive = exceeds(l, x, 0);
    return EMIT(l, OP_WHERE, NULL, positive, x, otherwise);
}

static graph_value *lower_prelu(lowering *l) {
    return rectify(l, emit_binary(l, BINARY_MUL, l->inputs[0], l->inputs[1]));
}

static graph_value *exponential_unit(lowering *l, graph_value *exponent, float alpha) {
    graph_value *curve = emit_unary(l, UNARY_EXPM1, exponent);
    return rectify(l, emit_with_scalar(l, BINARY_MUL, curve, alpha));
}

static graph_value *lower_elu(lowering *l) {
    return exponential_unit(l, l->inputs[0], onnx_float(l, "alpha", 1));
}

static graph_value *lower_celu(lowering *l) {
    float alpha = onnx_float(l, "alpha", 1);
    return exponential_unit(l, emit_with_scalar(l, BINARY_DIV, l->inputs[0], alpha), alpha);
}

static graph_value *lower_selu(lowering *l) {
    graph_value *unit = exponential_unit(l, l->inputs[0], onnx_float(l, "alpha", 1.67326319f));
    return emit_with_scalar(l, BINARY_MUL, unit, onnx_float(l, "gamma", 1.05070102f));
}

static graph_value *lower_thresholded_relu(lowering *l) {
    graph_value *x = l->inputs[0], *kept = exceeds(l, x, onnx_float(l, "alpha", 1));
    graph_value *zero = emit_scalar(l, 0, x);
    return EMIT(l, OP_WHERE, NULL, kept, x, zero);
}

/* An integer stays exact if the bias fits every integer type. Otherwise the result is truncated. */
static graph_value *lower_shrink(lowering *l) {
    float threshold = onnx_float(l, "lambd", 0.5f), bias = onnx_float(l, "bias", 0);
    weir_dtype dtype = l->inputs[0]->desc.dtype;
    graph_value *real = emit_cast(l, l->inputs[0], dtype_is_float(dtype) ? dtype : WEIR_FLOAT64);
    graph_value *x = bias >= 0 && bias <= INT8_MAX && bias == floorf(bias) ? l->inputs[0] : real;
    graph_value *above = exceeds(l, real, threshold), *zero = emit_scalar(l, 0, x);
    graph_value *lowered = emit_with_scalar(l, BINARY_SUB, x, bias);
    graph_value *otherwise = EMIT(l, OP_WHERE, NULL, above, lowered, zero);
    graph_value *below = emit_with_scalar(l, BINARY_LESS, real, -threshold);
    graph_value *raised = emit_with_scalar(l, BINARY_ADD, x, bias);
    return emit_cast(l, EMIT(l, OP_WHERE, NULL, below, raised, otherwise), dtype);
}

static graph_value *lower_softsign(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *divisor = emit_with_scalar(l, BINARY_ADD, emit_unary(l, UNARY_ABS, x), 1);
    return emit_binary(l, BINARY_DIV, x, divisor);
}

/* max(x, 0) + log(1 + exp(-|x|)), which cannot overflow as log(1 + exp(x)) does. */
static graph_value *lower_softplus(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *exponent = emit_unary(l, UNARY_NEG, emit_unary(l, UNARY_ABS, x));
    graph_value *curve = emit_unary(l, UNARY_LOG1P, emit_unary(l, UNARY_EXP, exponent));
    return emit_binary(l, BINARY_ADD, emit_unary(l, UNARY_RELU, x), curve);
}

static graph_value *lower_mish(lowering *l) {
    return emit_binary(l, BINARY_MUL, l->inputs[0], emit_unary(l, UNARY_TANH, lower_softplus(l)));
}

/* Reads a bound that is a float32 constant, or leaves the default for an absent one. */
static bool read_bound(const graph_value *bound, float *out) {
    if (!bound) return true;
    if (bound->kind != VALUE_CONSTANT || bound->desc.dtype != WEIR_FLOAT32) return false;
    *out = *(const float *)bound->contents;
    return true;
}

static graph_value *lower_clip(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *low = onnx_operand(l, "min", ONNX_FLOAT, 11, 1);
    graph_value *high = onnx_operand(l, "max", ONNX_FLOAT, 11, 2);
    if (low) low = emit_as_scalar(l, low);
    if (high) high = emit_as_scalar(l, high);
    if (l->opset < 11 && low) low = emit_cast(l, low, x->desc.dtype);
    if (l->opset < 11 && high) high = emit_cast(l, high, x->desc.dtype);
    float least = -FLT_MAX, most = FLT_MAX;
    if (x->desc.dtype == WEIR_FLOAT32 && read_bound(low, &least) && read_bound(high, &most)) {
        return activate(l, UNARY_CLIP, least, most);
    }
    if (low) x = emit_binary(l, BINARY_MAX, x, low);
    return high ? emit_binary(l, BINARY_MIN, x, high) : x;
}

static graph_value *lower_is_nan(lowering *l) {
    return emit_unary(l, UNARY_NOT, emit_binary(l, BINARY_EQUAL, l->inputs[0], l->inputs[0]));
}

static graph_value *lower_is_inf(lowering *l) {
    graph_value *x = l->inputs[0];
    bool negative = onnx_flag(l, "detect_negative", true);
    bool positive = onnx_flag(l, "detect_positive", true);
    if (!dtype_is_float(x->desc.dtype)) {
        return REFUSE(l, WEIR_CORRUPT, "the input is %s, but must hold floats",
                      desc_text(&x->desc).text);
    }
    if (negative && positive) x = emit_unary(l, UNARY_ABS, x);
    /* Nothing equals a NaN. */
    return emit_with_scalar(l, BINARY_EQUAL, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

/* Two or any number of inputs. */
static graph_value *lower_binary(lowering *l) {
    graph_value *result = l->inputs[0];
    for (int i = 1; i < l->node->input_count; i++) {
        result = emit_binary(l, l->variant, result, l->inputs[i]);
    }
    return result;
}

static graph_value *lower_swapped(lowering *l) {
    return emit_binary(l, l->variant, l->inputs[1], l->inputs[0]);
}

static graph_value *lower_mean(lowering *l) {
    return emit_with_scalar(l, BINARY_DIV, lower_binary(l), (float)l->node->input_count);
}

static graph_value *lower_mod(lowering *l) {
    binary_kind kind = onnx_flag(l, "fmod", false) ? BINARY_FMOD : BINARY_MOD;
    return emit_binary(l, kind, l->inputs[0], l->inputs[1]);
}

static graph_value *lower_bit_shift(lowering *l) {
    if (!onnx_attribute_of(l, "direction", ONNX_STRING)) {
        return REFUSE(l, WEIR_CORRUPT, "the attribute 'direction' is missing");
    }
    bool right = onnx_choice(l, "direction", (const char *[]){"LEFT", "RIGHT", NULL});
    return emit_binary(l, right ? BINARY_SHIFT_RIGHT : BINARY_SHIFT_LEFT, l->inputs[0],
                       l->inputs[1]);
}

static graph_value *lower_where(lowering *l) {
    return emit_node(l, OP_WHERE, NULL, l->inputs, 3);
}

static graph_value *cast_to(lowering *l, weir_dtype dtype) {
    /* These matter only to 8-bit floats, which are refused. */
    onnx_attribute_of(l, "saturate", ONNX_INT);
    onnx_attribute_of(l, "round_mode", ONNX_STRING);
    return emit_cast(l, l->inputs[0], dtype);
}

static weir_dtype target_type(lowering *l) {
    int64_t to = onnx_required_int(l, "to");
    weir_dtype dtype = WEIR_FLOAT32;
    if (l->status == WEIR_OK) l->status = onnx_dtype(to, &dtype);
    return dtype;
}

static graph_value *lower_cast(lowering *l) {
    return cast_to(l, target_type(l));
}

static graph_value *lower_cast_like(lowering *l) {
    return cast_to(l, l->inputs[1]->desc.dtype);
}

/* Any byte but 0 is true, and then must become 1. */
static graph_value *lower_bit_cast(lowering *l) {
    weir_dtype dtype = target_type(l);
    op_attrs attrs = {.cast = dtype == WEIR_BOOL ? WEIR_UINT8 : dtype};
    return emit_cast(l, EMIT(l, OP_COPY, &attrs, l->inputs[0]), dtype);
}

const lowering_row onnx_math_rows[] = {
    {"Abs", 1, 1, lower_unary, UNARY_ABS},
    {"Acos", 1, 1, lower_unary, UNARY_ACOS},
    {"Acosh", 1, 1, lower_unary, UNARY_ACOSH},
    {"Add", 2, 2, lower_binary, BINARY_ADD},
    {"And", 2, 2, lower_binary, BINARY_AND},
    {"Asin", 1, 1, lower_unary, UNARY_ASIN},
    {"Asinh", 1, 1, lower_unary, UNARY_ASINH},
    {"Atan", 1, 1, lower_unary, UNARY_ATAN},
    {"Atanh", 1, 1, lower_unary, UNARY_ATANH},
    {"BitCast", 1, 1, lower_bit_cast, 0},
    {"BitShift", 2, 2, lower_bit_shift, 0},
    {"BitwiseAnd", 2, 2, lower_binary, BINARY_BIT_AND},
    {"BitwiseNot", 1, 1, lower_unary, UNARY_BIT_NOT},
    {"BitwiseOr", 2, 2, lower_binary, BINARY_BIT_OR},
    {"BitwiseXor", 2, 2, lower_binary, BINARY_BIT_XOR},
    {"Cast", 1, 1, lower_cast, 0},
    {"CastLike", 2, 2, lower_cast_like, 0},
    {"Ceil", 1, 1, lower_unary, UNARY_CEIL},
    {"Celu", 1, 1, lower_celu, 0},
    {"Clip", 1, 3, lower_clip, 0},
    {"Cos", 1, 1, lower_unary, UNARY_COS},
    {"Cosh", 1, 1, lower_unary, UNARY_COSH},
    {"Div", 2, 2, lower_binary, BINARY_DIV},
    {"Elu", 1, 1, lower_elu, 0},
    {"Equal", 2, 2, lower_binary, BINARY_EQUAL},
    {"Erf", 1, 1, lower_unary, UNARY_ERF},
    {"Exp", 1, 1, lower_unary, UNARY_EXP},
    {"Floor", 1, 1, lower_unary, UNARY_FLOOR},
    {"Gelu", 1, 1, lower_gelu, 0},
    {"Greater", 2, 2, lower_swapped, BINARY_LESS},
    {"GreaterOrEqual", 2, 2, lower_swapped, BINARY_LESS_EQUAL},
    {"HardSigmoid", 1, 1, lower_hard_sigmoid, 0},
    {"HardSwish", 1, 1, lower_unary, UNARY_HARD_SWISH},
    {"IsInf", 1, 1, lower_is_inf, 0},
    {"IsNaN", 1, 1, lower_is_nan, 0},
    {"LeakyRelu", 1, 1, lower_leaky_relu, 0},
    {"Less", 2, 2, lower_binary, BINARY_LESS},
    {"LessOrEqual", 2, 2, lower_binary, BINARY_LESS_EQUAL},
    {"Log", 1, 1, lower_unary, UNARY_LOG},
    {"Max", 1, ANY_INPUT_COUNT, lower_binary, BINARY_MAX},
    {"Mean", 1, ANY_INPUT_COUNT, lower_mean, BINARY_ADD},
    {"Min", 1, ANY_INPUT_COUNT, lower_binary, BINARY_MIN},
    {"Mish", 1, 1, lower_mish, 0},
    {"Mod", 2, 2, lower_mod, 0},
    {"Mul", 2, 2, lower_binary, BINARY_MUL},
    {"Neg", 1, 1, lower_unary, UNARY_NEG},
    {"Not", 1, 1, lower_unary, UNARY_NOT},
    {"Or", 2, 2, lower_binary, BINARY_OR},
    {"PRelu", 2, 2, lower_prelu, 0},
    {"Pow", 2, 2, lower_binary, BINARY_POW},
    {"Reciprocal", 1, 1, lower_unary, UNARY_RECIPROCAL},
    {"Relu", 1, 1, lower_unary, UNARY_RELU},
    {"Round", 1, 1, lower_unary, UNARY_ROUND},
    {"Selu", 1, 1, lower_selu, 0},
    {"Shrink", 1, 1, lower_shrink, 0},
    {"Sigmoid", 1, 1, lower_unary, UNARY_SIGMOID},
    {"Sign", 1, 1, lower_unary, UNARY_SIGN},
    {"Sin", 1, 1, lower_unary, UNARY_SIN},
    {"Sinh", 1, 1, lower_unary, UNARY_SINH},
    {"Softplus", 1, 1, lower_softplus, 0},
    {"Softsign", 1, 1, lower_softsign, 0},
    {"Sqrt", 1, 1, lower_unary, UNARY_SQRT},
    {"Sub", 2, 2, lower_binary, BINARY_SUB},
    {"Sum", 1, ANY_INPUT_COUNT, lower_binary, BINARY_ADD},
    {"Swish", 1, 1, lower_swish, 0},
    {"Tan", 1, 1, lower_unary, UNARY_TAN},
    {"Tanh", 1, 1, lower_unary, UNARY_TANH},
    {"ThresholdedRelu", 1, 1, lower_thresholded_relu, 0},
    {"Where", 3, 3, lower_where, 0},
    {"Xor", 2, 2, lower_binary, BINARY_XOR},
    {0},
};
