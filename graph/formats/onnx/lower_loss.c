/* Losses over class labels. */
#include "graph/formats/onnx/lowering.h"
#include "graph/formats/sizes.h"

enum { SCORES, LABELS, WEIGHTS };

/* The labels, checked to have the shape of the scores but for their classes. */
static graph_value *read_labels(lowering *l) {
    graph_value *scores = l->inputs[SCORES], *labels = l->inputs[LABELS];
    const weir_dtype dtype = labels->desc.dtype;
    if (scores->desc.rank < 2 || labels->desc.rank != scores->desc.rank - 1 ||
        (dtype != WEIR_INT32 && dtype != WEIR_INT64)) {
        return REFUSE(l, WEIR_CORRUPT, "%s cannot be the labels of %s",
                      desc_text(&labels->desc).text, desc_text(&scores->desc).text);
    }
    for (int axis = 0; axis < labels->desc.rank; axis++) {
        labels = emit_required_equal(l, labels, emit_size(l, labels, axis),
                                     emit_size(l, scores, axis + (axis > 0)),
                                     "the labels and the scores differ in size");
    }
    return emit_cast(l, labels, WEIR_INT64);
}

/* scores[n, labels[n, ...], ...] */
static graph_value *scores_of(lowering *l, graph_value *scores, graph_value *labels) {
    labels = emit_at_axis(l, OP_UNSQUEEZE, labels, 1);
    return emit_at_axis(l, OP_SQUEEZE, emit_gather_elements(l, scores, labels, 1), 1);
}

static graph_value *sum_of(lowering *l, graph_value *x) {
    return emit_reduce(l, (reduce_attrs){REDUCE_SUM, axes_from(0, x), false}, x);
}

/* The variant says that the scores are logits. */
static graph_value *lower_loss(lowering *l) {
    enum { LOG_PROBABILITIES = 1 };
    enum { MEAN, SUM, NONE };
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    const int reduction = onnx_choice(l, "reduction", reductions);
    graph_value *scores = l->inputs[SCORES], *labels = read_labels(l),
                *weights = l->inputs[WEIGHTS];
    graph_value *classes = emit_size(l, scores, 1), *ignored = NULL;
    if (l->variant) {
        scores = EMIT(l, OP_SOFTMAX, (&(op_attrs){.softmax = {1, 1, .log = true}}), scores);
        if (lowering_wants_output(l, LOG_PROBABILITIES)) l->outputs[LOG_PROBABILITIES] = scores;
    }
    graph_value *ignore_index = onnx_constant(l, "ignore_index", ONNX_INT);
    if (ignore_index) {
        ignored = emit_binary(l, BINARY_EQUAL, labels, ignore_index);
        labels = EMIT(l, OP_WHERE, NULL, ignored, emit_scalar(l, 0, labels), labels);
    }
    labels = emit_checked_below(l, labels, classes);

    graph_value *losses = emit_unary(l, UNARY_NEG, scores_of(l, scores, labels));
    if (weights) {
        weights = EMIT(l, OP_GATHER, NULL, emit_reshape(l, weights, classes), labels);
        losses = emit_binary(l, BINARY_MUL, losses, weights);
    } else {
        weights = emit_filled(l, 1, losses);
    }
    if (ignored) {
        graph_value *zero = emit_scalar(l, 0, losses);
        losses = EMIT(l, OP_WHERE, NULL, ignored, zero, losses);
        weights = EMIT(l, OP_WHERE, NULL, ignored, zero, weights);
    }
    if (reduction == NONE) return losses;
    graph_value *total = sum_of(l, losses);
    return reduction == SUM ? total : emit_binary(l, BINARY_DIV, total, sum_of(l, weights));
}

const lowering_row onnx_loss_rows[] = {
    {"NegativeLogLikelihoodLoss", 2, 3, lower_loss, false},
    {"SoftmaxCrossEntropyLoss", 2, 3, lower_loss, true},
    {0},
};
