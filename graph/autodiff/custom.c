/* A custom operator's backward pass, as a custom node that no registration stands behind. */
#include "graph/custom.h"
#include "graph/autodiff/rules.h"
#include "kernels/custom/node.h"

static weir_status infer_as_inputs(void *node, weir_custom_shapes *shapes) {
    (void)node;
    for (size_t i = 0; i < shapes->output_count; i++) shapes->outputs[i] = shapes->inputs[i];
    return WEIR_OK;
}

static const weir_custom_operator backward_pass = {.infer = infer_as_inputs};

const custom_node *custom_forward_of(const custom_node *node) {
    return node->op == &backward_pass ? node->given.node : NULL;
}

static weir_status add_backward_node(const backward *b, graph_value **operands, int count) {
    graph *graph = b->l->graph;
    const custom_node *forward = b->node->attrs.custom;
    custom_node *node = REGION_NEW(&graph->memory, custom_node, 1);
    const char **names = REGION_NEW(&graph->memory, const char *, (size_t)count);
    if (!node || !names) return fail_no_memory();
    for (int i = 0; i < count; i++) names[i] = "gradient";
    *node =
        (custom_node){&backward_pass, forward->given, .counts = {count, forward->counts.inputs, 0}};
    node->given.names = (weir_custom_names){names, names, NULL};
    node->given.node = (void *)forward;
    return graph_add_custom(graph, node, operands, count, operands + count);
}

void backward_custom(const backward *b) {
    lowering *l = b->l;
    const custom_node *forward = b->node->attrs.custom;
    if (!forward->op->backward && !forward->op->backward_cuda) {
        refuse_gradient(b, "a custom operator with no `backward`");
        return;
    }
    int inputs = forward->counts.inputs, outputs = forward->counts.outputs;
    int count = inputs + 2 * outputs;
    graph_value **operands = REGION_NEW(&l->graph->memory, graph_value *, (size_t)(count + inputs));
    if (!operands) {
        l->status = fail_no_memory();
        return;
    }
    for (int i = 0; i < inputs; i++) {
        operands[i] = b->x[i];
        if (!operands[i]) refuse_gradient(b, "a custom operator with an input left out");
    }
    for (int i = 0; i < outputs; i++) {
        graph_value *y = operands[inputs + i] = b->node->outputs[i], *dy = b->gradients[y->id];
        operands[inputs + outputs + i] =
            dy ? emit_cast(l, dy, y->desc.dtype) : emit_filled(l, 0, y);
    }
    if (l->status == WEIR_OK) l->status = add_backward_node(b, operands, count);
    for (int i = 0; i < inputs; i++) {
        if (wants(b, i)) give(b, i, operands[count + i]);
    }
}
