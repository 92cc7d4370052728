/* The layers of neural networks: products, pooling and normalisation. */
#include <inttypes.h>

#include "graph/formats/onnx/attributes.h"

#define FOR_INFERENCE "; export the model for inference (in PyTorch, call eval() first)"

static graph_value *lower_conv(lowering *l) {
    int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    op_attrs attrs = {.conv.window = onnx_window(l, rank)};
    attrs.conv.groups = onnx_int(l, "group", 1);
    const tensor_desc *weights = &l->inputs[1]->desc;
    int64_t size[MAX_SPATIAL_RANK];
    if (onnx_ints(l, "kernel_shape", size, rank) && weights->rank == rank + 2) {
        for (int i = 0; i < rank; i++) {
            if (!dims_differ(size[i], weights->dims[2 + i])) continue;
            return REFUSE(l, WEIR_CORRUPT, "'kernel_shape' does not match the weights, %s",
                          desc_text(weights).text);
        }
    }
    return emit_node(l, OP_CONV, &attrs, l->inputs, l->node->input_count);
}

static graph_value *lower_pool(lowering *l) {
    int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    op_attrs attrs = {.pool = {.kind = l->variant, .window = onnx_window(l, rank)}};
    pool_attrs *pool = &attrs.pool;
    if (!onnx_ints(l, "kernel_shape", pool->size, rank)) {
        return REFUSE(l, WEIR_CORRUPT, "the attribute 'kernel_shape' is missing");
    }
    pool->ceil_mode = onnx_flag(l, "ceil_mode", false) && pool->window.padding == PADDING_EXPLICIT;
    if (pool->kind == POOL_AVERAGE) {
        pool->count_pads = onnx_flag(l, "count_include_pad", false);
    } else {
        /* It matters only to the indices, which are refused. */
        onnx_attribute_of(l, "storage_order", ONNX_INT);
    }
    return EMIT(l, OP_POOL, &attrs, l->inputs[0]);
}

static graph_value *lower_global_pool(lowering *l) {
    graph_value *x = l->inputs[0];
    onnx_spatial_rank(l, WEIR_MAX_RANK);
    return emit_reduce(l, (reduce_attrs){l->variant, axes_from(2, x), true}, x);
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
        if (beta != 1) c = emit_binary(l, BINARY_MUL, c, emit_float(l, beta));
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

/* Input `index`, which has an entry for each channel, shaped to broadcast against input 0. */
static graph_value *per_channel(lowering *l, int index) {
    const tensor_desc *x = &l->inputs[0]->desc;
    graph_value *list = l->inputs[index];
    if (list->desc.rank != 1 || dims_differ(list->desc.dims[0], x->rank > 1 ? x->dims[1] : 1)) {
        return REFUSE(l, WEIR_CORRUPT, "input %d is %s, but needs one entry for each channel of %s",
                      index, desc_text(&list->desc).text, desc_text(x).text);
    }
    return emit_along_axis(l, emit_cast(l, list, x->dtype), 1, l->inputs[0]);
}

static float read_epsilon(lowering *l) {
    return onnx_float(l, "epsilon", 1e-5f);
}

/* sqrt(variance + epsilon) */
static graph_value *deviation_from(lowering *l, graph_value *variance) {
    graph_value *epsilon = emit_scalar(l, read_epsilon(l), variance);
    return emit_unary(l, UNARY_SQRT, emit_binary(l, BINARY_ADD, variance, epsilon));
}

static graph_value *lower_batch_norm(lowering *l) {
    bool training = l->opset >= 14 && onnx_flag(l, "training_mode", false);
    /* Before that attribute, asking for the statistics is what meant training. */
    for (int i = 1; i < l->node->output_count; i++) training |= l->node->outputs[i] != NULL;
    if (training) {
        return REFUSE(l, WEIR_UNSUPPORTED, "'training_mode' is not supported" FOR_INFERENCE);
    }
    onnx_attribute_of(l, "momentum", ONNX_FLOAT); /* It matters only in training. */
    bool spatial = l->opset >= 9 || onnx_flag(l, "spatial", true);

    enum { SCALE = 1, BIAS, MEAN, VARIANCE, INPUT_COUNT };
    graph_value *operands[INPUT_COUNT];
    for (int i = SCALE; i < INPUT_COUNT; i++) {
        operands[i] = spatial ? per_channel(l, i) : l->inputs[i];
    }
    graph_value *scale =
        emit_binary(l, BINARY_DIV, operands[SCALE], deviation_from(l, operands[VARIANCE]));
    graph_value *shift = emit_binary(l, BINARY_SUB, operands[BIAS],
                                     emit_binary(l, BINARY_MUL, operands[MEAN], scale));
    return emit_scale_and_shift(l, l->inputs[0], scale, shift);
}

static graph_value *lower_instance_norm(lowering *l) {
    onnx_spatial_rank(l, WEIR_MAX_RANK);
    graph_value *scale = per_channel(l, 1), *shift = per_channel(l, 2);
    op_attrs attrs = {.layer_norm = {2, read_epsilon(l)}};
    return emit_scale_and_shift(l, EMIT(l, OP_LAYER_NORM, &attrs, l->inputs[0]), scale, shift);
}

static int first_normalised_axis(lowering *l) {
    int64_t stash_type = onnx_int(l, "stash_type", WEIR_FLOAT32);
    if (stash_type != WEIR_FLOAT32) {
        REFUSE(l, WEIR_UNSUPPORTED, "a 'stash_type' of %" PRId64 " is not supported; use 1",
               stash_type);
    }
    return lowering_axis(l, onnx_int(l, "axis", -1), l->inputs[0]);
}

static graph_value *mean_from(lowering *l, int axis, graph_value *x) {
    return emit_reduce(l, (reduce_attrs){REDUCE_MEAN, axes_from(axis, x), true}, x);
}

static graph_value *root_mean_square(lowering *l, int axis, graph_value *x) {
    return deviation_from(l, mean_from(l, axis, emit_binary(l, BINARY_MUL, x, x)));
}

static graph_value *lower_layer_norm(lowering *l) {
    enum { MEAN = 1, INVERSE_DEVIATION };
    graph_value *x = l->inputs[0];
    int axis = first_normalised_axis(l);
    if (lowering_wants_output(l, MEAN)) l->outputs[MEAN] = mean_from(l, axis, x);
    if (lowering_wants_output(l, INVERSE_DEVIATION)) {
        graph_value *mean = l->outputs[MEAN] ? l->outputs[MEAN] : mean_from(l, axis, x);
        graph_value *deviation = root_mean_square(l, axis, emit_binary(l, BINARY_SUB, x, mean));
        l->outputs[INVERSE_DEVIATION] = emit_unary(l, UNARY_RECIPROCAL, deviation);
    }
    op_attrs attrs = {.layer_norm = {axis, read_epsilon(l)}};
    return emit_node(l, OP_LAYER_NORM, &attrs, l->inputs, l->node->input_count);
}

static graph_value *lower_rms_norm(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *divisor = root_mean_square(l, first_normalised_axis(l), x);
    return emit_binary(l, BINARY_MUL, emit_binary(l, BINARY_DIV, x, divisor), l->inputs[1]);
}

/* Before opset 13 it ran over the axis and all that follow it, taken as one. */
static graph_value *lower_softmax(lowering *l) {
    graph_value *x = l->inputs[0];
    bool flattens = l->opset < 13;
    int axis = lowering_axis(l, onnx_int(l, "axis", flattens ? 1 : -1), x);
    op_attrs attrs = {.softmax = {.axis = axis, .scale = 1, .log = l->variant}};
    return flattens ? emit_merged_softmax(l, attrs.softmax, x) : EMIT(l, OP_SOFTMAX, &attrs, x);
}

static graph_value *lower_dropout(lowering *l) {
    enum { MASK = 1 };
    graph_value *x = l->inputs[0], *training = l->inputs[2];
    if (training) training = emit_cast(l, emit_as_scalar(l, training), WEIR_BOOL);
    if (training && (training->kind != VALUE_CONSTANT || *(const bool *)training->contents)) {
        return REFUSE(l, WEIR_UNSUPPORTED,
                      "a 'training_mode' that may be true is not supported" FOR_INFERENCE);
    }
    /* These matter only in training. */
    onnx_operand(l, "ratio", ONNX_FLOAT, 12, 1);
    onnx_attribute_of(l, "seed", ONNX_INT);
    if (lowering_wants_output(l, MASK)) {
        weir_dtype dtype = l->opset >= 10 ? WEIR_BOOL : x->desc.dtype;
        graph_value *kept = emit_cast(l, emit_float(l, 1), dtype), *shape = emit_shape(l, x);
        l->outputs[MASK] = EMIT(l, OP_EXPAND, NULL, kept, shape);
    }
    return x;
}

const lowering_row onnx_layer_rows[] = {
    {"AveragePool", 1, 1, lower_pool, POOL_AVERAGE},
    {"BatchNormalization", 5, 5, lower_batch_norm, 0},
    {"Conv", 2, 3, lower_conv, 0},
    {"Dropout", 1, 3, lower_dropout, 0},
    {"Gemm", 2, 3, lower_gemm, 0},
    {"GlobalAveragePool", 1, 1, lower_global_pool, REDUCE_MEAN},
    {"GlobalMaxPool", 1, 1, lower_global_pool, REDUCE_MAX},
    {"InstanceNormalization", 3, 3, lower_instance_norm, 0},
    {"LayerNormalization", 2, 3, lower_layer_norm, 0},
    {"LogSoftmax", 1, 1, lower_softmax, true},
    {"MatMul", 2, 2, lower_matmul, 0},
    {"MaxPool", 1, 1, lower_pool, POOL_MAX},
    {"RMSNormalization", 2, 2, lower_rms_norm, 0},
    {"Softmax", 1, 1, lower_softmax, false},
    {0},
};
