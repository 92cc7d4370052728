/* Normalisation, by batch, group, instance, layer and neighbourhood. */
#include <inttypes.h>

#include "graph/formats/onnx/attributes.h"
#include "graph/formats/onnx/layers.h"
#include "graph/formats/response_norm.h"
#include "graph/formats/sizes.h"
#include "graph/formats/training.h"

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

static graph_value *mean_over(lowering *l, unsigned axes, graph_value *x) {
    return emit_reduce(l, (reduce_attrs){REDUCE_MEAN, axes, true}, x);
}

static graph_value *mean_square(lowering *l, unsigned axes, graph_value *x) {
    return mean_over(l, axes, emit_binary(l, BINARY_MUL, x, x));
}

/* The running statistic that is input `index`, moved toward the batch's. */
static graph_value *updated_statistic(lowering *l, int index, graph_value *of_batch,
                                      float momentum) {
    graph_value *running = l->inputs[index];
    of_batch = emit_reshape(l, emit_cast(l, of_batch, running->desc.dtype), emit_shape(l, running));
    return emit_scale_and_shift(l, running, emit_scalar(l, momentum, running),
                                emit_with_scalar(l, BINARY_MUL, of_batch, 1 - momentum));
}

graph_value *onnx_lower_batch_norm(lowering *l) {
    enum { SCALE = 1, BIAS, MEAN, VARIANCE, INPUT_COUNT };
    bool training = l->opset >= 14 && onnx_flag(l, "training_mode", false);
    /* Before that attribute, asking for the statistics is what meant training. */
    for (int i = 1; l->opset < 14 && i < l->node->output_count; i++) {
        training |= l->node->outputs[i] != NULL;
    }
    float momentum = onnx_float(l, "momentum", 0.9f);
    bool spatial = l->opset >= 9 || onnx_flag(l, "spatial", true);

    graph_value *x = l->inputs[0], *operands[INPUT_COUNT];
    for (int i = SCALE; i < INPUT_COUNT; i++) {
        operands[i] = spatial ? per_channel(l, i) : l->inputs[i];
    }
    if (l->training) { /* It is the trainer that says whether this is training. */
        if (!spatial) return REFUSE(l, WEIR_UNSUPPORTED, "it cannot be trained with 'spatial' 0");
        for (int i = MEAN; i <= VARIANCE; i++) {
            if (lowering_wants_output(l, 1 + i - MEAN)) l->outputs[1 + i - MEAN] = l->inputs[i];
        }
        batch_norm_layer layer = {l->inputs[SCALE],    l->inputs[BIAS], l->inputs[MEAN],
                                  l->inputs[VARIANCE], .axis = 1,       read_epsilon(l),
                                  .momentum = momentum};
        graph_value *y = training_batch_norm(l, x, &layer);
        if (y) return y;
        training = false;
    }
    if (training) {
        unsigned axes = 1 | (spatial ? axes_from(2, x) : 0);
        operands[MEAN] = mean_over(l, axes, x);
        x = emit_binary(l, BINARY_SUB, x, operands[MEAN]);
        operands[VARIANCE] = mean_square(l, axes, x);
        for (int i = MEAN; i <= VARIANCE; i++) {
            if (!lowering_wants_output(l, 1 + i - MEAN)) continue;
            l->outputs[1 + i - MEAN] = updated_statistic(l, i, operands[i], momentum);
        }
    }
    graph_value *scale =
        emit_binary(l, BINARY_DIV, operands[SCALE], deviation_from(l, operands[VARIANCE]));
    graph_value *shift = operands[BIAS];
    if (!training) {
        shift =
            emit_binary(l, BINARY_SUB, shift, emit_binary(l, BINARY_MUL, operands[MEAN], scale));
    }
    return emit_scale_and_shift(l, x, scale, shift);
}

static graph_value *standardised_from(lowering *l, int axis, graph_value *x) {
    return EMIT(l, OP_LAYER_NORM, (&(op_attrs){.layer_norm = {axis, read_epsilon(l)}}), x);
}

graph_value *onnx_lower_instance_norm(lowering *l) {
    onnx_spatial_rank(l, WEIR_MAX_RANK);
    graph_value *scale = per_channel(l, 1), *shift = per_channel(l, 2);
    return emit_scale_and_shift(l, standardised_from(l, 2, l->inputs[0]), scale, shift);
}

/* The kernels keep their statistics in float32 or better, whichever this names. */
static weir_dtype read_stash_type(lowering *l) {
    int64_t type = onnx_int(l, "stash_type", WEIR_FLOAT32);
    if (type == WEIR_FLOAT32 || type == WEIR_FLOAT64 || type == WEIR_FLOAT16 ||
        type == WEIR_BFLOAT16) {
        return (weir_dtype)type;
    }
    REFUSE(l, WEIR_UNSUPPORTED, "a 'stash_type' of %" PRId64 " is not supported; use 1", type);
    return WEIR_FLOAT32;
}

static void require_channels(lowering *l) {
    const tensor_desc *x = &l->inputs[0]->desc;
    if (x->rank >= 2) return;
    REFUSE(l, WEIR_CORRUPT, "the input is %s, but needs a batch and channels", desc_text(x).text);
}

graph_value *onnx_lower_group_norm(lowering *l) {
    static const char uneven[] = "'num_groups' does not divide the channels";
    graph_value *x = l->inputs[0];
    int64_t count = onnx_required_int(l, "num_groups");
    if (count < 1) return REFUSE(l, WEIR_CORRUPT, "'num_groups' must be at least 1");
    require_channels(l);
    read_stash_type(l);
    graph_value *groups = emit_int64(l, count), *shape = emit_shape(l, x);
    graph_value *each =
        emit_binary(l, BINARY_DIV, emit_size_product(l, x, 1, x->desc.rank), groups);
    graph_value *y = emit_required_multiple(l, x, emit_size(l, x, 1), groups, uneven);
    y = standardised_from(l, 2, emit_reshape(l, y, EMIT_JOIN(l, emit_size(l, x, 0), groups, each)));
    if (l->opset >= 21) {
        graph_value *scale = per_channel(l, 1), *shift = per_channel(l, 2);
        return emit_scale_and_shift(l, emit_reshape(l, y, shape), scale, shift);
    }
    /* Before that, the scale and the bias had an entry for each group. */
    graph_value *column = EMIT_JOIN(l, groups, emit_int64(l, 1));
    graph_value *scale = emit_reshape(l, l->inputs[1], column);
    graph_value *shift = emit_reshape(l, l->inputs[2], column);
    return emit_reshape(l, emit_scale_and_shift(l, y, scale, shift), shape);
}

graph_value *onnx_lower_layer_norm(lowering *l) {
    enum { MEAN = 1, INVERSE_DEVIATION };
    graph_value *x = l->inputs[0];
    const weir_dtype stash_type = read_stash_type(l);
    const int axis = lowering_axis(l, onnx_int(l, "axis", -1), x);
    if (lowering_wants_output(l, MEAN) || lowering_wants_output(l, INVERSE_DEVIATION)) {
        graph_value *mean = mean_over(l, axes_from(axis, x), x);
        if (lowering_wants_output(l, MEAN)) l->outputs[MEAN] = emit_cast(l, mean, stash_type);
        if (lowering_wants_output(l, INVERSE_DEVIATION)) {
            graph_value *variance =
                mean_square(l, axes_from(axis, x), emit_binary(l, BINARY_SUB, x, mean));
            graph_value *inverse = emit_unary(l, UNARY_RECIPROCAL, deviation_from(l, variance));
            l->outputs[INVERSE_DEVIATION] = emit_cast(l, inverse, stash_type);
        }
    }
    op_attrs attrs = {.layer_norm = {axis, read_epsilon(l)}};
    return emit_node(l, OP_LAYER_NORM, &attrs, l->inputs, l->node->input_count);
}

graph_value *onnx_lower_rms_norm(lowering *l) {
    graph_value *x = l->inputs[0], *scale = l->inputs[1];
    read_stash_type(l);
    unsigned axes = axes_from(lowering_axis(l, onnx_int(l, "axis", -1), x), x);
    x = emit_binary(l, BINARY_DIV, x, deviation_from(l, mean_square(l, axes, x)));
    return emit_binary(l, BINARY_MUL, emit_cast(l, x, scale->desc.dtype), scale);
}

graph_value *onnx_lower_lp_norm(lowering *l) {
    graph_value *x = l->inputs[0];
    const int64_t p = onnx_int(l, "p", 2);
    if (p != 1 && p != 2) return REFUSE(l, WEIR_CORRUPT, "'p' is %" PRId64 ", not 1 or 2", p);
    reduce_attrs along = {REDUCE_SUM, 1u << lowering_axis(l, onnx_int(l, "axis", -1), x), true};
    graph_value *norm = emit_reduce(
        l, along, p == 1 ? emit_unary(l, UNARY_ABS, x) : emit_binary(l, BINARY_MUL, x, x));
    if (p == 2) norm = emit_unary(l, UNARY_SQRT, norm);
    graph_value *is_zero = emit_with_scalar(l, BINARY_EQUAL, norm, 0);
    return emit_binary(l, BINARY_DIV, x,
                       EMIT(l, OP_WHERE, NULL, is_zero, emit_scalar(l, 1, x), norm));
}

graph_value *onnx_lower_mean_variance_norm(lowering *l) {
    static const int64_t usual_axes[] = {0, 2, 3};
    graph_value *x = l->inputs[0], *list = onnx_constant(l, "axes", ONNX_INTS);
    if (!list) list = emit_int64s(l, usual_axes, COUNT_OF(usual_axes));
    unsigned axes = 0;
    for (int64_t i = 0; l->status == WEIR_OK && i < list->desc.dims[0]; i++) {
        axes |= 1u << lowering_axis(l, ((const int64_t *)list->contents)[i], x);
    }
    if (!axes) axes = axes_from(0, x);
    x = emit_binary(l, BINARY_SUB, x, mean_over(l, axes, x));
    graph_value *deviation = emit_unary(l, UNARY_SQRT, mean_square(l, axes, x));
    return emit_binary(l, BINARY_DIV, x, emit_with_scalar(l, BINARY_ADD, deviation, 1e-9f));
}

graph_value *onnx_lower_response_norm(lowering *l) {
    int64_t size = onnx_required_int(l, "size");
    if (size < 1) return REFUSE(l, WEIR_CORRUPT, "'size' must be at least 1");
    require_channels(l);
    return emit_response_norm(l, l->inputs[0], size, onnx_float(l, "alpha", 1e-4f),
                              onnx_float(l, "beta", 0.75f), onnx_float(l, "bias", 1));
}
