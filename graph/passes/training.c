/* Fusions that only a training step has. Each saves a pass over a whole activation. */
#include <string.h>

#include "engine/base/util.h"
#include "graph/passes/match.h"
#include "graph/passes/passes.h"
#include "kernels/batch_norm/batch_norm.h"
#include "kernels/conv_grad/conv_grad.h"

static graph_node *match_open_batch_norm(const graph_node *user, const graph_value *value) {
    graph_node *norm = match_private(value, OP_BATCH_NORM);
    bool is_open =
        norm && norm->outputs[BATCH_NORM_Y] == value && !norm->attrs.batch_norm.rectifies;
    return is_open && keeps_shape(user, value) ? norm : NULL;
}

/* A batch norm cannot move down to `node`, past those that read its statistics. So it takes over
 * that node's result, and leaves it one that nothing uses. */
static void take_result(graph_node *norm, graph_node *node) {
    graph_value *old = norm->outputs[BATCH_NORM_Y];
    norm->outputs[BATCH_NORM_Y] = node->outputs[0];
    norm->outputs[BATCH_NORM_Y]->producer = norm;
    node->outputs[0] = old;
    old->producer = node;
    for (int i = 0; i < node->input_count; i++) {
        node->inputs[i]->uses--;
        node->inputs[i] = NULL;
    }
}

/* No pass moves a value's making past that of a later value. */
static bool exists_before(const graph_value *value, const graph_node *norm) {
    return !value->producer || value->id < norm->outputs[BATCH_NORM_MEAN]->id;
}

static weir_status fuse_sum(graph *graph, graph_node *node, graph_value *term, graph_value *other,
                            bool *fused) {
    if (!keeps_shape(node, other)) return WEIR_OK;
    graph_node *norm = match_open_batch_norm(node, term);
    if (norm && !norm->inputs[BATCH_NORM_RESIDUAL] && exists_before(other, norm)) {
        graph_value *inputs[BATCH_NORM_INPUTS];
        memcpy((void *)inputs, (void *)norm->inputs, sizeof inputs);
        inputs[BATCH_NORM_RESIDUAL] = other;
        TRY(graph_rewrite_node(graph, norm, OP_BATCH_NORM, &norm->attrs, inputs,
                               BATCH_NORM_INPUTS));
        take_result(norm, node);
        *fused = true;
        return WEIR_OK;
    }
    const graph_node *conv = match_private(term, OP_CONV_GRAD_INPUT);
    if (!conv || conv->inputs[CONV_GRAD_ADDEND] || !keeps_shape(node, term)) return WEIR_OK;
    graph_value *inputs[CONV_GRAD_INPUT_COUNT];
    memcpy((void *)inputs, (void *)conv->inputs, sizeof inputs);
    inputs[CONV_GRAD_ADDEND] = other;
    node->name = conv->name;
    *fused = true;
    return graph_rewrite_node(graph, node, conv->op, &conv->attrs, inputs, CONV_GRAD_INPUT_COUNT);
}

static weir_status fuse_gate(graph *graph, graph_node *node) {
    const graph_node *relu = match_private(node->inputs[BATCH_NORM_GRAD_DY], OP_UNARY_GRAD);
    if (!relu || relu->attrs.unary.kind != UNARY_RELU || node->inputs[BATCH_NORM_GRAD_GATE])
        return WEIR_OK;
    graph_value *inputs[BATCH_NORM_GRAD_INPUTS];
    memcpy((void *)inputs, (void *)node->inputs, sizeof inputs);
    inputs[BATCH_NORM_GRAD_DY] = relu->inputs[0];
    inputs[BATCH_NORM_GRAD_GATE] = relu->inputs[1];
    return graph_rewrite_node(graph, node, node->op, &node->attrs, inputs, BATCH_NORM_GRAD_INPUTS);
}

weir_status fuse_for_training(graph *graph, graph_node *node) {
    if (node->op == OP_BATCH_NORM_GRAD) return fuse_gate(graph, node);
    if (node->op == OP_UNARY && node->attrs.unary.kind == UNARY_RELU) {
        graph_node *norm = match_open_batch_norm(node, node->inputs[0]);
        if (!norm) return WEIR_OK;
        norm->attrs.batch_norm.rectifies = true;
        take_result(norm, node);
    } else if (node->op == OP_BINARY && node->attrs.binary == BINARY_ADD) {
        bool fused = false;
        for (int side = 1; side >= 0 && !fused; side--) {
            TRY(fuse_sum(graph, node, node->inputs[side], node->inputs[1 - side], &fused));
        }
    }
    return WEIR_OK;
}
