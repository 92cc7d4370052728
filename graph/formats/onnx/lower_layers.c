/* The layers of neural networks: products, pooling and normalisation. */
#include <math.h>

#include "graph/formats/onnx/attributes.h"
#include "graph/formats/onnx/layers.h"
#include "graph/formats/sizes.h"
#include "graph/formats/training.h"
#include "kernels/element.h"

static graph_value *lower_conv(lowering *l) {
    op_attrs attrs = {.conv = onnx_conv_attrs(l, l->inputs[PRODUCT_WEIGHT])};
    return emit_node(l, OP_CONV, &attrs, l->inputs, l->node->input_count);
}

static graph_value *gemm_operand(lowering *l, int index, const char *transposed) {
    graph_value *matrix = l->inputs[index];
    if (matrix->desc.rank != 2) {
        return REFUSE(l, WEIR_CORRUPT, "input %d is %s, but must be a matrix", index,
                      desc_text(&matrix->desc).text);
    }
    if (!onnx_flag(l, transposed, false)) return matrix;
    return EMIT(l, OP_TRANSPOSE, (&(op_attrs){.transpose.order = {1, 0}}), matrix);
}

static graph_value *lower_gemm(lowering *l) {
    graph_value *inputs[PRODUCT_INPUT_COUNT] = {0};
    inputs[PRODUCT_INPUT] = gemm_operand(l, 0, "transA");
    inputs[PRODUCT_WEIGHT] = gemm_operand(l, 1, "transB");
    float beta = onnx_float(l, "beta", 1);
    graph_value *c = l->inputs[2];
    if (c && beta != 0) {
        if (!dtype_is_float(c->desc.dtype) && beta != truncf(beta)) {
            return REFUSE(l, WEIR_UNSUPPORTED, "a fractional 'beta' on integers is not supported");
        }
        if (beta != 1) c = emit_with_scalar(l, BINARY_MUL, c, beta);
        bool is_bias = c->desc.rank == 1 && c->desc.dims[0] == inputs[PRODUCT_WEIGHT]->desc.dims[1];
        inputs[is_bias ? PRODUCT_BIAS : PRODUCT_RESIDUAL] = c;
    }
    op_attrs attrs = {.matmul.alpha = onnx_float(l, "alpha", 1)};
    return emit_node(l, OP_MATMUL, &attrs, inputs, PRODUCT_INPUT_COUNT);
}

/* A vector gains an axis for the product, and loses it afterwards. */
static graph_value *lower_matmul(lowering *l) {
    graph_value *a = l->inputs[0], *b = l->inputs[1];
    bool a_is_vector = a->desc.rank == 1, b_is_vector = b->desc.rank == 1;
    if (a_is_vector) a = emit_at_axis(l, OP_UNSQUEEZE, a, 0);
    if (b_is_vector) b = emit_at_axis(l, OP_UNSQUEEZE, b, 1);
    graph_value *product = EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, a, b);
    if (a_is_vector) product = emit_at_axis(l, OP_SQUEEZE, product, -2);
    return b_is_vector ? emit_at_axis(l, OP_SQUEEZE, product, -1) : product;
}

/* Before opset 13 it ran over the axis and all that follow it, taken as one. */
static graph_value *lower_softmax(lowering *l) {
    graph_value *x = l->inputs[0];
    bool flattens = l->opset < 13;
    int axis = lowering_axis(l, onnx_int(l, "axis", flattens ? 1 : -1), x);
    op_attrs attrs = {.softmax = {.axis = axis, .scale = 1, .log = l->variant}};
    return flattens ? emit_merged_softmax(l, attrs.softmax, x) : EMIT(l, OP_SOFTMAX, &attrs, x);
}

/* `x`, unless the node would drop elements. */
static graph_value *require_no_dropping(lowering *l, graph_value *x, graph_value *ratio,
                                        graph_value *training) {
    static const char complaint[] =
        "Dropout in 'training_mode' with a ratio above 0 is not supported";
    graph_value *drops = emit_cast(l, emit_as_scalar(l, training), WEIR_BOOL);
    if (drops->kind == VALUE_CONSTANT && !*(const bool *)drops->contents) return x;
    if (ratio) {
        drops =
            emit_binary(l, BINARY_AND, drops, emit_cast(l, emit_as_scalar(l, ratio), WEIR_BOOL));
    }
    return emit_required(l, x, emit_as_size(l, drops), emit_int64(l, 0), complaint);
}

enum { DROPOUT_MASK = 1 };

static weir_dtype mask_type(const lowering *l) {
    return l->opset >= 10 ? WEIR_BOOL : l->inputs[0]->desc.dtype;
}

/* It is the trainer that says whether this is training, and that has the seed. */
static graph_value *lower_trainable_dropout(lowering *l, graph_value *ratio) {
    if (ratio && (ratio->kind != VALUE_CONSTANT || desc_count(&ratio->desc) != 1)) {
        return REFUSE(l, WEIR_UNSUPPORTED, "to be trained, it needs a ratio that is one constant");
    }
    double share = ratio ? element_double(ratio->desc.dtype, ratio->contents, 0) : 0.5;
    graph_value **mask = lowering_wants_output(l, DROPOUT_MASK) ? &l->outputs[DROPOUT_MASK] : NULL;
    graph_value *y = training_dropout(l, l->inputs[0], (float)share, mask);
    if (mask) *mask = emit_cast(l, emit_cast(l, *mask, WEIR_BOOL), mask_type(l));
    return y;
}

static graph_value *lower_dropout(lowering *l) {
    graph_value *ratio = onnx_operand(l, "ratio", ONNX_FLOAT, 12, 1), *training = l->inputs[2];
    onnx_attribute_of(l, "seed", ONNX_INT);
    if (l->training) return lower_trainable_dropout(l, ratio);
    graph_value *x =
        training ? require_no_dropping(l, l->inputs[0], ratio, training) : l->inputs[0];
    if (lowering_wants_output(l, DROPOUT_MASK)) {
        graph_value *kept = emit_cast(l, emit_float(l, 1), mask_type(l));
        /* The mask needs the check too, as it may be all that is read. */
        if (training) kept = require_no_dropping(l, kept, ratio, training);
        l->outputs[DROPOUT_MASK] = EMIT(l, OP_EXPAND, NULL, kept, emit_shape(l, x));
    }
    return x;
}

const lowering_row onnx_layer_rows[] = {
    {"AveragePool", 1, 1, onnx_lower_pool, POOL_AVERAGE},
    {"BatchNormalization", 5, 5, onnx_lower_batch_norm, 0},
    {"Conv", 2, 3, lower_conv, 0},
    {"Dropout", 1, 3, lower_dropout, 0},
    {"Gemm", 2, 3, lower_gemm, 0},
    {"GlobalAveragePool", 1, 1, onnx_lower_global_pool, REDUCE_MEAN},
    {"GlobalLpPool", 1, 1, onnx_lower_global_pool, REDUCE_SUM},
    {"GlobalMaxPool", 1, 1, onnx_lower_global_pool, REDUCE_MAX},
    {"GroupNormalization", 3, 3, onnx_lower_group_norm, 0},
    {"InstanceNormalization", 3, 3, onnx_lower_instance_norm, 0},
    {"LRN", 1, 1, onnx_lower_response_norm, 0},
    {"LayerNormalization", 2, 3, onnx_lower_layer_norm, 0},
    {"LogSoftmax", 1, 1, lower_softmax, true},
    {"LpNormalization", 1, 1, onnx_lower_lp_norm, 0},
    {"LpPool", 1, 1, onnx_lower_pool, POOL_SUM},
    {"MatMul", 2, 2, lower_matmul, 0},
    {"MaxPool", 1, 1, onnx_lower_pool, POOL_MAX},
    {"MeanVarianceNormalization", 1, 1, onnx_lower_mean_variance_norm, 0},
    {"RMSNormalization", 2, 2, onnx_lower_rms_norm, 0},
    {"Softmax", 1, 1, lower_softmax, false},
    {0},
};
