#include "graph/autodiff/autodiff.h"
#include "graph/control.h"
#include "graph/custom.h"
#include "graph/value.h"

void emit_results(lowering *l, op_id op, const op_attrs *attrs, graph_value *const *inputs,
                  int input_count, graph_value **outputs) {
    if (l->status == WEIR_OK) {
        l->status = graph_add_node(l->graph, l->node_name, op, attrs, inputs, input_count, outputs);
    }
    for (int i = 0; i < op_output_count(op, attrs); i++)
        outputs[i] = lowering_result(l, outputs[i]);
}

static weir_status copy_operand(graph *to, const graph_value *value, graph_value **copies) {
    if (copies[value->id]) return WEIR_OK;
    weir_shape shape = desc_to_shape(&value->desc);
    TRY(graph_add_constant(to, &shape, value->contents, &copies[value->id]));
    copies[value->id]->name = value->name;
    return WEIR_OK;
}

static weir_status copy_node(graph *to, region *scratch, const graph_node *node,
                             graph_value **copies) {
    if (node_is_control(node)) {
        return fail(WEIR_UNSUPPORTED, "a model with a branch or a loop cannot be trained; export "
                                      "it by tracing, which unrolls them");
    }
    size_t count = (size_t)node->input_count + (size_t)node->output_count;
    graph_value **inputs = REGION_NEW(scratch, graph_value *, count);
    if (!inputs) return fail_no_memory();
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i]) continue;
        TRY(copy_operand(to, node->inputs[i], copies));
        inputs[i] = copies[node->inputs[i]->id];
        if (op_is_host_input(node->op, i) && inputs[i]->kind != VALUE_CONSTANT) {
            return fail(WEIR_UNSUPPORTED, "a shape that depends on data cannot be trained through");
        }
    }
    graph_value **outputs = inputs + node->input_count;
    TRY(node->op == OP_CUSTOM
            ? graph_add_custom(to, node->attrs.custom, inputs, node->input_count, outputs)
            : graph_add_node(to, node->name, node->op, &node->attrs, inputs, node->input_count,
                             outputs));
    for (int i = 0; i < node->output_count; i++) copies[node->outputs[i]->id] = outputs[i];
    return WEIR_OK;
}

static weir_status copy_graph(graph *to, region *scratch, const graph *source,
                              graph_value **copies) {
    GRAPH_FOR_EACH_NODE (node, source) {
        weir_status status = copy_node(to, scratch, node, copies);
        if (status != WEIR_OK) return fail_at_node(status, node);
    }
    for (int i = 0; i < source->output_count; i++) {
        TRY(copy_operand(to, source->outputs[i].value, copies));
    }
    return WEIR_OK;
}

void emit_copy_of_graph(lowering *l, const graph *source, graph_value **copies) {
    region scratch = {0};
    if (l->status == WEIR_OK) l->status = copy_graph(l->graph, &scratch, source, copies);
    region_free(&scratch);
}
