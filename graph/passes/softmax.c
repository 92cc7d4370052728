/* Softmax from its pieces, and attention's scale, mask and guard into it. */
#include <math.h>

#include "graph/passes/match.h"
#include "graph/passes/passes.h"

/* exp(x) / sum(exp(x)) along one axis, with or without the maximum taken off x first. */
weir_status recognize_softmax(graph *graph, graph_node *node) {
    if (!match_binary(node->outputs[0], BINARY_DIV)) return WEIR_OK;
    unsigned axes = 0, max_axes = 0;
    graph_value *x = match_unary(node->inputs[0], UNARY_EXP);
    if (!x || match_reduce(node->inputs[1], REDUCE_SUM, &axes) != node->inputs[0]) return WEIR_OK;
    if (__builtin_popcount(axes) != 1) return WEIR_OK;

    const graph_node *shift = match_binary(x, BINARY_SUB);
    if (shift && match_reduce(shift->inputs[1], REDUCE_MAX, &max_axes) == shift->inputs[0] &&
        max_axes == axes) {
        x = shift->inputs[0];
    }
    op_attrs attrs = {.softmax = {.axis = __builtin_ctz(axes), .scale = 1}};
    return graph_rewrite_node(graph, node, OP_SOFTMAX, &attrs, &x, 1);
}

weir_status fuse_into_softmax(graph *graph, graph_node *node) {
    if (node->op != OP_SOFTMAX || node->inputs[1] || node->attrs.softmax.scale != 1) return WEIR_OK;
    graph_value *inputs[2] = {node->inputs[0]};
    const graph_node *sum = inputs[0]->uses == 1 ? match_binary(inputs[0], BINARY_ADD) : NULL;
    for (int side = 0; sum && side < 2 && !inputs[1]; side++) {
        if (!keeps_shape(sum, sum->inputs[side])) continue;
        inputs[0] = sum->inputs[side];
        inputs[1] = sum->inputs[1 - side];
    }
    op_attrs attrs = node->attrs;
    float factor = 1;
    graph_value *unscaled = inputs[0]->uses == 1 ? match_scaled(inputs[0], &factor) : NULL;
    if (unscaled) {
        inputs[0] = unscaled;
        attrs.softmax.scale = factor;
    }
    if (inputs[0] == node->inputs[0]) return WEIR_OK;
    return graph_rewrite_node(graph, node, OP_SOFTMAX, &attrs, inputs, 2);
}

/* x, for x != x, which is what IsNaN becomes. */
static const graph_value *match_nan_test(const graph_value *flags) {
    const graph_node *negation = flags->uses == 1 ? flags->producer : NULL;
    if (!negation || negation->op != OP_UNARY || negation->attrs.unary.kind != UNARY_NOT) {
        return NULL;
    }
    const graph_node *test = negation->inputs[0]->uses == 1 ? negation->inputs[0]->producer : NULL;
    if (!test || test->op != OP_BINARY || test->attrs.binary != BINARY_EQUAL) return NULL;
    return test->inputs[0] == test->inputs[1] ? test->inputs[0] : NULL;
}

/* where(isnan(p), 0, p), which PyTorch's exporters put after the softmax of attention. */
weir_status fuse_nan_guard(graph *graph, graph_node *node) {
    enum { USES_BY_GUARD = 3 };
    if (node->op != OP_WHERE) return WEIR_OK;
    const graph_value *weights = node->inputs[2];
    const graph_node *softmax = match_op(weights, OP_SOFTMAX);
    float filler = 1;
    if (!softmax || weights->uses != USES_BY_GUARD || match_nan_test(node->inputs[0]) != weights ||
        !match_scalar(node->inputs[1], &filler) || filler != 0 || signbit(filler) ||
        !keeps_shape(node, weights)) {
        return WEIR_OK;
    }
    op_attrs attrs = softmax->attrs;
    attrs.softmax.zeroes_nans = true;
    node->name = softmax->name;
    return graph_rewrite_node(graph, node, OP_SOFTMAX, &attrs, softmax->inputs, 2);
}
