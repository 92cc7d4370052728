/* Activations, softmax, and the output layers, whose labels inference never reads. */
#include <math.h>

#include "graph/formats/mxnet/lowering.h"

#define SELU_ALPHA 1.6732632423543772f
#define SELU_SCALE 1.0507009873554805f

/* log(1 + exp(x)), in a form that cannot overflow. */
static graph_value *soft_relu(lowering *l, graph_value *x) {
    graph_value *tail =
        emit_unary(l, UNARY_EXP, emit_unary(l, UNARY_NEG, emit_unary(l, UNARY_ABS, x)));
    tail = emit_unary(l, UNARY_LOG, emit_with_scalar(l, BINARY_ADD, tail, 1));
    return emit_binary(l, BINARY_ADD, emit_unary(l, UNARY_RELU, x), tail);
}

static graph_value *lower_soft_sign(lowering *l) {
    graph_value *x = l->inputs[0];
    return emit_binary(l, BINARY_DIV, x,
                       emit_with_scalar(l, BINARY_ADD, emit_unary(l, UNARY_ABS, x), 1));
}

static graph_value *lower_activation(lowering *l) {
    enum { SOFT_RELU = 3, SOFT_SIGN };
    static const char *const types[] = {"relu", "sigmoid", "tanh", "softrelu", "softsign", NULL};
    static const unary_kind kinds[] = {UNARY_RELU, UNARY_SIGMOID, UNARY_TANH};
    mxnet_require(l, "act_type");
    int type = mxnet_choice(l, "act_type", types);
    if (type == SOFT_RELU) return soft_relu(l, l->inputs[0]);
    return type == SOFT_SIGN ? lower_soft_sign(l) : emit_unary(l, kinds[type], l->inputs[0]);
}

static graph_value *keep_positive(lowering *l, graph_value *x, graph_value *otherwise) {
    graph_value *is_positive = emit_binary(l, BINARY_LESS, emit_scalar(l, 0, x), x);
    return EMIT(l, OP_WHERE, NULL, is_positive, x, otherwise);
}

static graph_value *elu(lowering *l, graph_value *x, float slope) {
    graph_value *curve = emit_with_scalar(l, BINARY_SUB, emit_unary(l, UNARY_EXP, x), 1);
    return keep_positive(l, x, emit_with_scalar(l, BINARY_MUL, curve, slope));
}

/* The slopes are one for all, or one for each place along axis 1. */
static graph_value *prelu(lowering *l, graph_value *x) {
    graph_value *slopes = l->inputs[1];
    if (!slopes || slopes->desc.rank != 1 || slopes->desc.dims[0] != 1) {
        slopes = mxnet_weight_along(l, 1, x->desc.rank > 1, &x);
    }
    return keep_positive(l, x, emit_binary(l, BINARY_MUL, x, slopes));
}

static graph_value *lower_leaky_relu(lowering *l) {
    enum { LEAKY, RRELU, PRELU, ELU, SELU, GELU };
    static const char *const types[] = {"leaky", "rrelu", "prelu", "elu", "selu", "gelu", NULL};
    graph_value *x = l->inputs[0];
    float slope = mxnet_float(l, "slope", 0.25f);
    float bounds = mxnet_float(l, "lower_bound", 0.125f) + mxnet_float(l, "upper_bound", 0.334f);
    int type = mxnet_choice(l, "act_type", types);
    if (type == PRELU) return prelu(l, x);
    if (type == ELU) return elu(l, x, slope);
    if (type == SELU) return emit_with_scalar(l, BINARY_MUL, elu(l, x, SELU_ALPHA), SELU_SCALE);
    if (type == GELU) return emit_unary(l, UNARY_GELU, x);
    op_attrs attrs = {.unary = {UNARY_LEAKY_RELU, type == RRELU ? bounds / 2 : slope, 0}};
    return EMIT(l, OP_UNARY, &attrs, x);
}

static graph_value *lower_hard_sigmoid(lowering *l) {
    op_attrs attrs = {
        .unary = {UNARY_HARD_SIGMOID, mxnet_float(l, "alpha", 0.2f), mxnet_float(l, "beta", 0.5f)}};
    return EMIT(l, OP_UNARY, &attrs, l->inputs[0]);
}

/* Each row has a length, past which its results are 0. */
static graph_value *softmax_within_lengths(lowering *l, const op_attrs *attrs, graph_value *x) {
    int axis = attrs->softmax.axis;
    if (!l->inputs[1]) return REFUSE(l, WEIR_CORRUPT, "'use_length' needs a second input");
    graph_value *lengths = emit_cast(l, l->inputs[1], WEIR_INT64);
    if (x->desc.rank > 1) lengths = emit_at_axis(l, OP_UNSQUEEZE, lengths, axis);
    graph_value *inside = emit_binary(l, BINARY_LESS, mxnet_positions(l, x, axis), lengths);
    graph_value *never = emit_float(l, copysignf(INFINITY, -attrs->softmax.scale));
    graph_value *y = EMIT(l, OP_SOFTMAX, attrs, EMIT(l, OP_WHERE, NULL, inside, x, never));
    graph_value *zero = emit_float(l, 0);
    return EMIT(l, OP_WHERE, NULL, inside, y, zero);
}

enum { SOFTMAX, LOG_SOFTMAX, SOFTMIN };

static graph_value *lower_softmax(lowering *l) {
    graph_value *x = l->inputs[0];
    op_attrs attrs = {.softmax = {.axis = lowering_axis(l, mxnet_int(l, "axis", -1), x),
                                  .scale = 1 / mxnet_float(l, "temperature", 1),
                                  .log = l->variant == LOG_SOFTMAX}};
    if (l->variant == SOFTMIN) attrs.softmax.scale = -attrs.softmax.scale;
    bool has_lengths = mxnet_flag(l, "use_length", false) && l->variant == SOFTMAX;
    graph_value *y =
        has_lengths ? softmax_within_lengths(l, &attrs, x) : EMIT(l, OP_SOFTMAX, &attrs, x);
    return emit_cast(l, y, mxnet_dtype(l, "dtype", x->desc.dtype));
}

static graph_value *softmax_along(lowering *l, int axis) {
    return EMIT(l, OP_SOFTMAX, (&(op_attrs){.softmax = {.axis = axis, .scale = 1}}), l->inputs[0]);
}

static graph_value *lower_softmax_output(lowering *l) {
    if (l->training &&
        (mxnet_flag(l, "use_ignore", false) || mxnet_float(l, "smooth_alpha", 0) != 0)) {
        return REFUSE(
            l, WEIR_UNSUPPORTED,
            "it cannot be trained with 'use_ignore' or 'smooth_alpha', which the trainer's "
            "loss lacks; choose its input as the output to train without them");
    }
    bool preserves_shape = mxnet_flag(l, "preserve_shape", false);
    if (mxnet_flag(l, "multi_output", false)) return softmax_along(l, 1);
    if (preserves_shape) return softmax_along(l, -1);
    return emit_merged_softmax(l, (softmax_attrs){.axis = 1, .scale = 1}, l->inputs[0]);
}

static graph_value *lower_softmax_activation(lowering *l) {
    static const char *const modes[] = {"instance", "channel", NULL};
    return softmax_along(l, mxnet_choice(l, "mode", modes) ? 1 : -1);
}

static graph_value *lower_output_layer(lowering *l) {
    return emit_unary(l, l->variant, l->inputs[0]);
}

const mxnet_row mxnet_activation_rows[] = {
    {"Activation", 1, 1, .lower = lower_activation},
    {"IdentityAttachKLSparseReg", 2, 2, .lower = lower_output_layer, .variant = UNARY_IDENTITY,
     .unread_inputs = OP_INPUT(1), .state_inputs = OP_INPUT(1)},
    {"LeakyReLU", 1, 2, .lower = lower_leaky_relu},
    {"LinearRegressionOutput MAERegressionOutput SVMOutput", 1, 2, .lower = lower_output_layer,
     .variant = UNARY_IDENTITY, .unread_inputs = OP_INPUT(1)},
    {"LogisticRegressionOutput", 1, 2, .lower = lower_output_layer, .variant = UNARY_SIGMOID,
     .unread_inputs = OP_INPUT(1)},
    {"SoftmaxActivation", 1, 1, .lower = lower_softmax_activation},
    {"SoftmaxOutput Softmax", 1, 2, .lower = lower_softmax_output, .unread_inputs = OP_INPUT(1),
     .ignored = "grad_scale ignore_label use_ignore normalization out_grad smooth_alpha"},
    {"hard_sigmoid", 1, 1, .lower = lower_hard_sigmoid},
    {"log_softmax", 1, 1, .lower = lower_softmax, .variant = LOG_SOFTMAX},
    {"softmax", 1, 2, .lower = lower_softmax, .variant = SOFTMAX},
    {"softmin", 1, 1, .lower = lower_softmax, .variant = SOFTMIN},
    {"softsign", 1, 1, .lower = lower_soft_sign},
    {0},
};
