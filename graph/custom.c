#include "graph/custom.h"

#include "engine/base/util.h"
#include "graph/value.h"

weir_status graph_create_custom(graph *graph, const char *op, const char *name,
                                const weir_attribute *attributes, size_t attribute_count,
                                custom_node **out) {
    TRY(custom_node_create(op, name ? name : "", attributes, attribute_count, out));
    (*out)->next = graph->custom_nodes;
    graph->custom_nodes = *out;
    return WEIR_OK;
}

void graph_destroy_custom_nodes(graph *graph) {
    for (custom_node *node; graph && (node = graph->custom_nodes);) {
        graph->custom_nodes = node->next;
        custom_node_destroy(node);
    }
}

static weir_status add(graph *graph, region *scratch, const custom_node *node,
                       graph_value *const *given, int given_count, graph_value **outputs) {
    int first_state = node->counts.inputs, count = first_state + node->counts.states;
    op_attrs attrs = {.custom = node};
    op_call call;
    TRY(call_create(scratch, OP_CUSTOM, &attrs, count, &call));
    graph_value **operands = REGION_NEW(scratch, graph_value *, (size_t)count);
    const char *name = region_string(&graph->memory, node->given.name, strlen(node->given.name));
    if (!operands || !name) return fail_no_memory();
    for (int i = 0; i < given_count; i++) {
        if (!given[i]) continue;
        if (i >= first_state && given[i]->kind != VALUE_CONSTANT) {
            return fail(WEIR_INVALID_ARGUMENT, "the state \"%s\" must start as a constant",
                        custom_operand_name(node, i));
        }
        operands[i] = given[i];
        call.inputs[i] = given[i]->desc;
    }
    TRY(op_infer(&graph->dims, &call));

    for (int i = first_state; i < count; i++) {
        if (!operands[i]) TRY(value_create(graph, VALUE_CONSTANT, &call.inputs[i], &operands[i]));
        operands[i]->on_host = true; /* Its contents are needed until the first run. */
    }
    return graph_link_node(graph, name, &call, operands, outputs);
}

weir_status graph_add_custom(graph *graph, const custom_node *node, graph_value *const *operands,
                             int operand_count, graph_value **outputs) {
    TRY(custom_check_operand_count(node, (size_t)operand_count));
    region scratch = {0};
    weir_status status = add(graph, &scratch, node, operands, operand_count, outputs);
    region_free(&scratch);
    return status;
}
