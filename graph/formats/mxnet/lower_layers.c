/* Products, normalisation and embedding. */
#include <inttypes.h>

#include "graph/formats/mxnet/lowering.h"
#include "graph/formats/training.h"

static int64_t positive_int(lowering *l, const char *name, int64_t fallback) {
    if (fallback == 0) mxnet_require(l, name);
    int64_t value = mxnet_int(l, name, fallback);
    if (value >= 1) return value;
    REFUSE(l, WEIR_CORRUPT, "the attribute '%s' is %" PRId64 ", but must be positive", name, value);
    return 1;
}

static graph_value *bias_of(lowering *l, int64_t count) {
    return mxnet_flag(l, "no_bias", false) ? NULL : mxnet_weight(l, PRODUCT_BIAS, 1, &count);
}

static graph_value *lower_convolution(lowering *l) {
    graph_value *x = l->inputs[0];
    int rank;
    int64_t size[MAX_SPATIAL_RANK];
    op_attrs attrs = {.conv.window = mxnet_window(l, size, &rank)};
    int64_t groups = attrs.conv.groups = positive_int(l, "num_group", 1);
    int64_t dims[2 + MAX_SPATIAL_RANK] = {positive_int(l, "num_filter", 0)};
    int channel_axis = mxnet_has_channels_last(l) ? rank + 1 : 1;
    int64_t channels = x->desc.dims[channel_axis];
    dims[channel_axis] = dim_is_known(channels) ? channels / groups : -1;
    for (int i = 0; i < rank; i++) dims[i + (channel_axis == 1 ? 2 : 1)] = size[i];

    graph_value *weight = mxnet_weight(l, PRODUCT_WEIGHT, rank + 2, dims);
    graph_value *bias = bias_of(l, dims[0]);
    x = emit_move_axis(l, x, channel_axis, 1);
    weight = emit_move_axis(l, weight, channel_axis, 1);
    return emit_move_axis(l, EMIT(l, OP_CONV, &attrs, x, weight, bias), 1, channel_axis);
}

static graph_value *swap_last_axes(lowering *l, graph_value *x) {
    return x->desc.rank < 2 ? x : emit_move_axis(l, x, x->desc.rank - 1, x->desc.rank - 2);
}

static graph_value *multiply(lowering *l, graph_value *a, graph_value *b, graph_value *bias) {
    return EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, a, b, bias);
}

static graph_value *as_matrix(lowering *l, graph_value *x, int axis) {
    return x->desc.rank == 2 && axis == 1 ? x : EMIT(l, OP_FLATTEN, &(op_attrs){.axis = axis}, x);
}

static graph_value *lower_fully_connected(lowering *l) {
    graph_value *x = mxnet_flag(l, "flatten", true) ? as_matrix(l, l->inputs[0], 1) : l->inputs[0];
    int64_t dims[] = {positive_int(l, "num_hidden", 0), x->desc.dims[lowering_axis(l, -1, x)]};
    graph_value *weight = swap_last_axes(l, mxnet_weight(l, PRODUCT_WEIGHT, 2, dims));
    graph_value *bias = bias_of(l, dims[0]);
    if (x->desc.rank > 1) return multiply(l, x, weight, bias);
    graph_value *row = multiply(l, emit_at_axis(l, OP_UNSQUEEZE, x, 0), weight, bias);
    return emit_at_axis(l, OP_SQUEEZE, row, 0);
}

/* Sums over the last axis of one operand and the first of the other. A transposed operand gives
 * the axis at its other end, and keeps the rest in order. */
static graph_value *lower_dot(lowering *l) {
    graph_value *a = l->inputs[0], *b = l->inputs[1];
    int a_last = lowering_axis(l, -1, a), b_last = lowering_axis(l, -1, b);
    if (mxnet_flag(l, "transpose_a", false)) a = emit_move_axis(l, a, 0, a_last);
    if (mxnet_flag(l, "transpose_b", false)) b = emit_move_axis(l, b, b_last, 0);
    graph_value *sizes[2 * WEIR_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < a_last; axis++) sizes[count++] = emit_size(l, a, axis);
    for (int axis = 1; axis <= b_last; axis++) sizes[count++] = emit_size(l, b, axis);
    graph_value *rows = as_matrix(l, a, a_last), *columns = as_matrix(l, b, 1);
    graph_value *product = multiply(l, rows, columns, NULL);
    return mxnet_at_least_list(l, emit_reshape(l, product, emit_join(l, sizes, count)));
}

static graph_value *lower_batch_dot(lowering *l) {
    graph_value *a = l->inputs[0], *b = l->inputs[1];
    if (mxnet_flag(l, "transpose_a", false)) a = swap_last_axes(l, a);
    if (mxnet_flag(l, "transpose_b", false)) b = swap_last_axes(l, b);
    return multiply(l, a, b, NULL);
}

graph_value *mxnet_weight_along(lowering *l, int index, int axis, graph_value **x) {
    graph_value *list = mxnet_weight(l, index, 1, &(*x)->desc.dims[axis]);
    *x = mxnet_matching(l, *x, axis, list, 0);
    return emit_along_axis(l, list, axis, *x);
}

static graph_value *root_of_sum(lowering *l, graph_value *x, float epsilon) {
    return emit_unary(l, UNARY_SQRT, emit_binary(l, BINARY_ADD, x, emit_float(l, epsilon)));
}

enum { GAMMA = 1, BETA, MOVING_MEAN, MOVING_VARIANCE };

static graph_value *lower_batch_norm(lowering *l) {
    graph_value *x = l->inputs[0];
    int axis = lowering_axis(l, mxnet_int(l, "axis", 1), x);
    graph_value *gamma = mxnet_weight_along(l, GAMMA, axis, &x),
                *beta = mxnet_weight_along(l, BETA, axis, &x);
    graph_value *mean = mxnet_weight_along(l, MOVING_MEAN, axis, &x);
    graph_value *variance = mxnet_weight_along(l, MOVING_VARIANCE, axis, &x);
    bool fixes_gamma = mxnet_flag(l, "fix_gamma", true);
    float epsilon = mxnet_float(l, "eps", 1e-3f);
    if (l->training && l->status == WEIR_OK) {
        batch_norm_layer layer = {
            fixes_gamma ? emit_filled(l, 1, l->inputs[GAMMA]) : l->inputs[GAMMA],
            l->inputs[BETA],
            l->inputs[MOVING_MEAN],
            l->inputs[MOVING_VARIANCE],
            axis,
            epsilon,
            mxnet_float(l, "momentum", 0.9f),
            mxnet_flag(l, "use_global_stats", false),
        };
        graph_value *y = training_batch_norm(l, x, &layer);
        if (y) return y;
    }
    if (fixes_gamma) gamma = emit_float(l, 1);
    graph_value *deviation = root_of_sum(l, variance, epsilon);
    graph_value *scale = emit_binary(l, BINARY_DIV, gamma, deviation);
    graph_value *shift = emit_binary(l, BINARY_SUB, beta, emit_binary(l, BINARY_MUL, mean, scale));
    return emit_scale_and_shift(l, x, scale, shift);
}

/* Normalises over the axes from 2 on, and scales along axis 1. */
static graph_value *normalize_instances(lowering *l, graph_value *x, float epsilon) {
    graph_value *gamma = mxnet_weight_along(l, GAMMA, 1, &x),
                *beta = mxnet_weight_along(l, BETA, 1, &x);
    op_attrs attrs = {.layer_norm = {2, mxnet_float(l, "eps", epsilon)}};
    return emit_scale_and_shift(l, EMIT(l, OP_LAYER_NORM, &attrs, x), gamma, beta);
}

static graph_value *lower_instance_norm(lowering *l) {
    return normalize_instances(l, l->inputs[0], 1e-3f);
}

/* MXNet 1 has a gamma and a beta for each group, not each channel. */
static graph_value *lower_group_norm(lowering *l) {
    graph_value *x = l->inputs[0];
    graph_value *shape = emit_int64s(l, (int64_t[]){0, positive_int(l, "num_groups", 1), -1}, 3);
    graph_value *normalized = normalize_instances(l, EMIT(l, OP_RESHAPE, NULL, x, shape), 1e-5f);
    return emit_reshape(l, normalized, emit_shape(l, x));
}

static graph_value *lower_layer_norm(lowering *l) {
    graph_value *x = l->inputs[0];
    int axis = lowering_axis(l, mxnet_int(l, "axis", -1), x), last = lowering_axis(l, -1, x);
    x = emit_move_axis(l, x, axis, last);
    graph_value *gamma = mxnet_weight_along(l, GAMMA, last, &x);
    graph_value *beta = mxnet_weight_along(l, BETA, last, &x);
    op_attrs attrs = {.layer_norm = {last, mxnet_float(l, "eps", 1e-5f)}};
    return emit_move_axis(l, EMIT(l, OP_LAYER_NORM, &attrs, x, gamma, beta), last, axis);
}

static graph_value *lower_l2_normalization(lowering *l) {
    static const char *const modes[] = {"instance", "channel", "spatial", NULL};
    graph_value *x = l->inputs[0];
    const unsigned axes[] = {axes_from(1, x), 1u << lowering_axis(l, 1, x), axes_from(2, x)};
    reduce_attrs sum = {REDUCE_SUM, axes[mxnet_choice(l, "mode", modes)], true};
    graph_value *squares = emit_reduce(l, sum, emit_binary(l, BINARY_MUL, x, x));
    return emit_binary(l, BINARY_DIV, x, root_of_sum(l, squares, mxnet_float(l, "eps", 1e-10f)));
}

static graph_value *lower_embedding(lowering *l) {
    int64_t dims[] = {positive_int(l, "input_dim", 0), positive_int(l, "output_dim", 0)};
    graph_value *table = mxnet_weight(l, 1, 2, dims);
    graph_value *rows = mxnet_indices(l, l->inputs[0], table, 0, false);
    return EMIT(l, OP_GATHER, NULL, table, rows);
}

/* All the elements along `axes` are dropped together. */
static graph_value *drop_in_training(lowering *l, graph_value *x, float ratio) {
    int64_t axes[WEIR_MAX_RANK];
    int count = mxnet_tuple(l, "axes", axes, WEIR_MAX_RANK);
    if (count == 0 || ratio == 0 || !l->training->trains)
        return training_dropout(l, x, ratio, NULL);
    graph_value *sizes[WEIR_MAX_RANK];
    for (int axis = 0; axis < x->desc.rank; axis++) sizes[axis] = emit_size(l, x, axis);
    for (int i = 0; i < count; i++) {
        int axis = lowering_axis(l, axes[i], x);
        if (axis == 0) {
            return REFUSE(l, WEIR_UNSUPPORTED,
                          "it cannot be trained with 0 in 'axes', along which batches are divided");
        }
        sizes[axis] = emit_int64(l, 1);
    }
    graph_value *shape = emit_join(l, sizes, x->desc.rank);
    graph_value *ones = EMIT(l, OP_EXPAND, NULL, emit_scalar(l, 1, x), shape);
    return emit_binary(l, BINARY_MUL, x, training_dropout(l, ones, ratio, NULL));
}

static graph_value *lower_dropout(lowering *l) {
    static const char *const modes[] = {"training", "always", NULL};
    float ratio = mxnet_float(l, "p", 0.5f);
    if (mxnet_choice(l, "mode", modes) && ratio > 0) {
        return REFUSE(l, WEIR_UNSUPPORTED, "a 'mode' of 'always' is not supported");
    }
    return l->training ? drop_in_training(l, l->inputs[0], ratio) : l->inputs[0];
}

const mxnet_row mxnet_layer_rows[] = {
    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", 5, 5,
     .lower = lower_batch_norm, .ignored = "momentum use_global_stats output_mean_var ndev key",
     .state_inputs = OP_INPUT(MOVING_MEAN) | OP_INPUT(MOVING_VARIANCE)},
    {"Convolution Convolution_v1", 2, 3, .lower = lower_convolution},
    {"Dropout", 1, 1, .lower = lower_dropout, .ignored = "axes"},
    {"Embedding _contrib_SparseEmbedding", 2, 2, .lower = lower_embedding,
     .ignored = "dtype sparse_grad deterministic"},
    {"FullyConnected", 2, 3, .lower = lower_fully_connected},
    {"GroupNorm", 3, 3, .lower = lower_group_norm, .ignored = "output_mean_var"},
    {"InstanceNorm", 3, 3, .lower = lower_instance_norm},
    {"L2Normalization", 1, 1, .lower = lower_l2_normalization},
    {"LayerNorm", 3, 3, .lower = lower_layer_norm, .ignored = "output_mean_var"},
    {"batch_dot", 2, 2, .lower = lower_batch_dot, .ignored = "forward_stype"},
    {"dot", 2, 2, .lower = lower_dot, .ignored = "forward_stype"},
    {0},
};
