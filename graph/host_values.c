#include "graph/host_values.h"

#include "graph/control.h"

/* Arithmetic on data of up to this size, such as a list of pads, is done while planning. */
#define MAX_PLANNED_ELEMENTS (2 * WEIR_MAX_RANK)

bool node_reads_on_host(const graph_node *node, int input) {
    if (node->op == OP_SHAPE) return false;
    return node->outputs[0]->on_host || op_is_host_input(node->op, input);
}

bool node_is_steered_by(const graph_node *node, int input) {
    if (!node_is_control(node)) return false;
    return input == 0 || (input == 1 && node->attrs.control->has_condition);
}

static void mark_data(const graph *graph, bool *from_data) {
    for (int i = 0; i < graph->input_count; i++) from_data[graph->inputs[i].value->id] = true;
    GRAPH_FOR_EACH_NODE (node, graph) {
        bool data = node->op >= OP_COUNT;
        for (int i = 0; i < node->input_count && node->op != OP_SHAPE; i++) {
            data |= node->inputs[i] && from_data[node->inputs[i]->id];
        }
        for (int i = 0; i < node->output_count; i++) from_data[node->outputs[i]->id] = data;
    }
}

static bool can_be_planned(const graph_node *node, const bool *from_data) {
    if (!node || node->op >= OP_COUNT) return false;
    for (int i = 0; i < node->input_count && node->op != OP_SHAPE; i++) {
        const graph_value *input = node->inputs[i];
        if (!input || !from_data[input->id]) continue;
        if (!desc_is_known(&input->desc) || desc_count(&input->desc) > MAX_PLANNED_ELEMENTS) {
            return false;
        }
    }
    return true;
}

static void need_on_host(graph_value *value, const bool *from_data) {
    bool planned = value->kind == VALUE_CONSTANT || can_be_planned(value->producer, from_data);
    *(planned ? &value->on_host : &value->fetched) = true;
}

void mark_host_values(graph *graph, graph_value *condition, bool *from_data) {
    mark_data(graph, from_data);
    /* A condition that comes from data is left to a kernel, or each trip would need a plan. */
    if (condition && !from_data[condition->id]) condition->on_host = true;
    for (graph_node *node = graph->last; node; node = node->previous) {
        bool whole = node->op == OP_SHAPE;
        for (int i = 0; i < node->output_count; i++) whole |= node->outputs[i]->on_host;
        for (int i = 0; i < node->output_count; i++) node->outputs[i]->on_host = whole;
        for (int i = 0; i < node->input_count; i++) {
            graph_value *input = node->inputs[i];
            if (!input) continue;
            if (node_reads_on_host(node, i) ||
                (node_is_steered_by(node, i) && !from_data[input->id])) {
                need_on_host(input, from_data);
            }
        }
    }
}
