/* The operators of com.microsoft that quantised files hold. Most are one of ONNX's own, between a
 * dequantisation and a quantisation. */
#include "graph/formats/onnx/quantized.h"

#include <string.h>

/* Optional zero points lie between inputs that are not. */
static graph_value *required(lowering *l, int index) {
    if (index < l->node->input_count && l->inputs[index]) return l->inputs[index];
    return REFUSE(l, WEIR_CORRUPT, "input %d is missing", index);
}

static graph_value *optional_scalar(lowering *l, int index) {
    bool present = index < l->node->input_count && l->inputs[index];
    return present ? emit_as_scalar(l, l->inputs[index]) : NULL;
}

/* Input `index`, which its scale and its zero point follow. */
static graph_value *dequantized(lowering *l, int index) {
    return EMIT(l, OP_DEQUANTIZE, NULL, required(l, index),
                emit_as_scalar(l, required(l, index + 1)), optional_scalar(l, index + 2));
}

/* By the scale at input `index` and the zero point after it, to the type of `like`. */
static graph_value *quantized(lowering *l, graph_value *y, int index, const graph_value *like) {
    return EMIT(l, OP_QUANTIZE, NULL, y, emit_as_scalar(l, required(l, index)),
                emit_zero_point(l, optional_scalar(l, index + 1), like->desc.dtype));
}

static graph_value *lower_binary(lowering *l) {
    enum { A, B = 3, Y_SCALE = 6 };
    graph_value *a = dequantized(l, A), *b = dequantized(l, B);
    return quantized(l, emit_binary(l, l->variant, a, b), Y_SCALE, l->inputs[A]);
}

/* Lowers the node as ONNX's operator of its name without "QLinear", on `x` alone. */
static graph_value *lower_in_floats(lowering *l, graph_value *x) {
    const onnx_operator twin = {.domain = "", .type = l->node->op->type + strlen("QLinear")};
    const lowering_row *row = onnx_find_row(&twin);
    graph_value **given = l->inputs, *inputs[LOWERING_MIN_INPUT_SLOTS] = {x};
    l->inputs = inputs;
    l->variant = row->variant;
    graph_value *y = l->status == WEIR_OK ? row->lower(l) : x;
    l->inputs = given;
    return y;
}

enum { UNARY_Y_SCALE = 3 };

static graph_value *lower_activation(lowering *l) {
    return quantized(l, lower_in_floats(l, dequantized(l, 0)), UNARY_Y_SCALE, l->inputs[0]);
}

static graph_value *lower_pool(lowering *l) {
    graph_value *x = dequantized(l, 0);
    int last = x->desc.rank - 1;
    int channels = onnx_flag(l, "channels_last", false) && last > 1 ? last : 1;
    graph_value *y = lower_in_floats(l, emit_move_axis(l, x, channels, 1));
    return quantized(l, emit_move_axis(l, y, 1, channels), UNARY_Y_SCALE, l->inputs[0]);
}

static graph_value *lower_softmax(lowering *l) {
    graph_value *x = dequantized(l, 0);
    op_attrs attrs = {.softmax = {lowering_axis(l, onnx_int(l, "axis", -1), x), .scale = 1}};
    graph_value *y = onnx_required_int(l, "opset") < 13 ? emit_merged_softmax(l, attrs.softmax, x)
                                                        : EMIT(l, OP_SOFTMAX, &attrs, x);
    return quantized(l, y, UNARY_Y_SCALE, l->inputs[0]);
}

static graph_value *lower_where(lowering *l) {
    enum { CONDITION, A, B = 4, Y_SCALE = 7 };
    graph_value *a = dequantized(l, A), *b = dequantized(l, B);
    return quantized(l, EMIT(l, OP_WHERE, NULL, l->inputs[CONDITION], a, b), Y_SCALE, l->inputs[A]);
}

static graph_value *lower_concat(lowering *l) {
    enum { Y_SCALE, FIRST = 2 };
    int count = (int)ceil_div(l->node->input_count - FIRST, QUANTIZE_INPUT_COUNT);
    graph_value **parts = REGION_NEW(&l->model->memory, graph_value *, (size_t)count);
    if (!parts) return lowering_stop(l, fail_no_memory());
    for (int i = 0; i < count; i++) parts[i] = dequantized(l, FIRST + i * QUANTIZE_INPUT_COUNT);
    op_attrs attrs = {.axis = lowering_axis(l, onnx_required_int(l, "axis"), parts[0])};
    return quantized(l, emit_node(l, OP_CONCAT, &attrs, parts, count), Y_SCALE, l->inputs[FIRST]);
}

static graph_value *matrix(lowering *l, int index, const char *transposed) {
    graph_value *x = l->inputs[index];
    if (x->desc.rank != 2) {
        return REFUSE(l, WEIR_CORRUPT, "input %d is %s, but must be a matrix", index,
                      desc_text(&x->desc).text);
    }
    return emit_move_axis(l, x, 0, onnx_flag(l, transposed, false));
}

static graph_value *lower_gemm(lowering *l) {
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, C, Y_SCALE, Y_ZERO };
    graph_value **in = l->inputs, *a = matrix(l, A, "transA"), *b = matrix(l, B, "transB");
    bool is_bias = in[C] && in[C]->desc.rank == 1 && in[C]->desc.dims[0] == b->desc.dims[1];
    graph_value *sums =
        emit_integer_matmul(l, a, in[A_ZERO], b, in[B_ZERO], is_bias ? in[C] : NULL);
    if (in[C] && !is_bias) sums = emit_binary(l, BINARY_ADD, sums, in[C]);
    graph_value *scale =
        emit_with_scalar(l, BINARY_MUL, emit_as_scalar(l, in[A_SCALE]), onnx_float(l, "alpha", 1));
    scale = emit_binary(l, BINARY_MUL, scale, in[B_SCALE]);
    if (!in[Y_SCALE]) return emit_binary(l, BINARY_MUL, emit_cast(l, sums, WEIR_FLOAT32), scale);
    return emit_requantized(l, sums, scale, emit_as_scalar(l, in[Y_SCALE]),
                            emit_as_scalar(l, required(l, Y_ZERO)));
}

const lowering_row onnx_microsoft_rows[] = {
    {"DequantizeLinear", 2, 3, onnx_lower_dequantize, true},
    {"QGemm", 6, 9, lower_gemm, 0},
    {"QLinearAdd", 2, 8, lower_binary, BINARY_ADD},
    {"QLinearAveragePool", 2, 5, lower_pool, 0},
    {"QLinearConcat", 5, ANY_INPUT_COUNT, lower_concat, 0},
    {"QLinearGlobalAveragePool", 5, 5, lower_pool, 0},
    {"QLinearLeakyRelu", 2, 5, lower_activation, 0},
    {"QLinearMul", 2, 8, lower_binary, BINARY_MUL},
    {"QLinearSigmoid", 2, 5, lower_activation, 0},
    {"QLinearSoftmax", 2, 5, lower_softmax, 0},
    {"QLinearWhere", 9, 9, lower_where, 0},
    {"QuantizeLinear", 2, 3, onnx_lower_quantize, true},
    {0},
};
