/* Branches and loops. */
#include <inttypes.h>

#include "graph/formats/bodies.h"
#include "graph/formats/indexing.h"
#include "graph/formats/onnx/lowering.h"

/* Gives NULL after a failure. */
static const onnx_graph *subgraph(lowering *l, const char *name, int input_count,
                                  int output_count) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_GRAPH);
    if (!attribute || !attribute->graph) {
        REFUSE(l, WEIR_CORRUPT, "the graph '%s' is missing", name);
        return NULL;
    }
    const onnx_graph *body = attribute->graph;
    int inputs = 0, outputs = onnx_port_count(&body->outputs);
    for (const onnx_port *port = body->inputs.first; port; port = port->next) {
        inputs += inputs < input_count || !port->name->initializer;
    }
    if (inputs == input_count && outputs >= output_count) return body;
    REFUSE(l, WEIR_CORRUPT, "'%s' has %d inputs and %d outputs, but needs %d and %d", name, inputs,
           outputs, input_count, output_count);
    return NULL;
}

static void emit_branch(lowering *l, const void *body, graph_value *const *inputs,
                        graph_value **outputs) {
    onnx_lower_inline(l, body, inputs, 0, outputs, l->node->output_count);
}

static graph_value *lower_if(lowering *l) {
    int count = l->node->output_count;
    body_source if_true = {emit_branch, subgraph(l, "then_branch", 0, count)};
    body_source if_false = {emit_branch, subgraph(l, "else_branch", 0, count)};
    if (l->status != WEIR_OK) return &l->placeholder;
    emit_if(l, l->inputs[0], if_true, if_false, l->outputs, count);
    return l->outputs[0];
}

/* The condition is the first of the values that a Loop carries and gives. */
typedef struct loop_body {
    const onnx_graph *graph;
    int carried_count, output_count;
} loop_body;

static void emit_loop_body(lowering *l, const void *user, graph_value *const *inputs,
                           graph_value **outputs) {
    const loop_body *body = user;
    graph_value **given = lowering_new_values(l, 1 + body->carried_count);
    if (!given) return;
    const onnx_port *port = body->graph->inputs.first;
    for (int i = 0; i <= body->carried_count; i++, port = port->next) {
        bool wants_list = i < 2 && port->has_shape && port->rank == 1;
        given[i] = wants_list ? emit_at_axis(l, OP_UNSQUEEZE, inputs[i], 0) : inputs[i];
    }
    onnx_lower_inline(l, body->graph, given, 1 + body->carried_count, outputs, body->output_count);
    outputs[0] = outputs[0] == given[1] ? inputs[1] : emit_as_scalar(l, outputs[0]);
}

static graph_value *lower_loop(lowering *l) {
    int carried_count = MAX(l->node->input_count - 1, 1);
    int output_count = MAX(1 + l->node->output_count, carried_count);
    loop_body body = {subgraph(l, "body", 1 + carried_count, output_count), carried_count,
                      output_count};
    graph_value **carried = lowering_new_values(l, carried_count + output_count);
    if (!carried) return &l->placeholder;
    graph_value *condition = l->inputs[1], **results = carried + carried_count;
    carried[0] =
        condition ? emit_as_scalar(l, condition) : emit_cast(l, emit_float(l, 1), WEIR_BOOL);
    for (int i = 1; i < carried_count; i++) {
        carried[i] = l->inputs[1 + i] ? l->inputs[1 + i]
                                      : REFUSE(l, WEIR_CORRUPT, "input %d is missing", 1 + i);
    }
    loop_source loop = {{emit_loop_body, &body}, l->inputs[0], carried,
                        carried_count,           output_count, condition != NULL};
    emit_loop(l, &loop, results);
    for (int i = 0; i < l->node->output_count; i++) l->outputs[i] = results[1 + i];
    return l->outputs[0];
}

/* A walk along the first axis of the `walked` values, which follow the states in `operands`. */
typedef struct scan {
    const onnx_graph *graph;
    graph_value **operands;
    int state_count, walked_count, output_count;
    const int64_t *directions; /* 1 walks backwards. */
} scan;

static graph_value *element_at(lowering *l, graph_value *x, graph_value *index) {
    return EMIT(l, OP_GATHER, &(op_attrs){.axis = 0}, x, index);
}

static void emit_scan_body(lowering *l, const void *user, graph_value *const *inputs,
                           graph_value **outputs) {
    const scan *scan = user;
    int count = scan->state_count + scan->walked_count;
    graph_value **given = lowering_new_values(l, count);
    for (int i = 0; given && i < count; i++) {
        given[i] =
            i < scan->state_count ? inputs[1 + i] : element_at(l, scan->operands[i], inputs[0]);
    }
    onnx_lower_inline(l, scan->graph, given, count, outputs, scan->output_count);
}

/* The length of the first axis, which they must share. */
static graph_value *common_length(lowering *l, graph_value **values, int count) {
    static const char complaint[] = "the scanned inputs differ in length";
    for (int i = 0; i < count; i++) lowering_axis(l, 0, values[i]);
    graph_value *length = emit_size(l, values[0], 0), *checked = length;
    for (int i = 1; i < count; i++) {
        graph_value *other = emit_size(l, values[i], 0);
        checked = emit_required(l, emit_required(l, checked, length, other, complaint), other,
                                length, complaint);
    }
    return checked;
}

static void emit_scan(lowering *l, const scan *scan, graph_value **outputs) {
    graph_value **walked = scan->operands + scan->state_count;
    for (int i = 0; i < scan->walked_count; i++) {
        if (scan->directions[i]) walked[i] = emit_reversed(l, walked[i], 0);
    }
    loop_source loop = {{emit_scan_body, scan}, common_length(l, walked, scan->walked_count),
                        scan->operands,         scan->state_count,
                        scan->output_count,     false};
    emit_loop(l, &loop, outputs);
}

static void emit_batch_body(lowering *l, const void *user, graph_value *const *inputs,
                            graph_value **outputs) {
    const scan *batch = user;
    scan one = *batch;
    int count = one.state_count + one.walked_count;
    one.operands = lowering_new_values(l, count);
    if (!one.operands) return;
    for (int i = 0; i < count; i++) one.operands[i] = element_at(l, batch->operands[i], inputs[0]);
    emit_scan(l, &one, outputs);
}

/* Zeros if the attribute is absent, and NULL after a failure. */
static const int64_t *list_or_zeros(lowering *l, const char *name, int count, bool are_flags) {
    int64_t *list = REGION_NEW(&l->model->memory, int64_t, (size_t)count);
    if (!list) REFUSE(l, WEIR_NO_MEMORY, "out of host memory");
    if (list) onnx_ints(l, name, list, count);
    for (int i = 0; list && are_flags && i < count; i++) {
        if (list[i] != 0 && list[i] != 1) REFUSE(l, WEIR_CORRUPT, "'%s' must hold 0 or 1", name);
    }
    return l->status == WEIR_OK ? list : NULL;
}

/* At opset 8 everything has a batch axis first. */
static void lower_batched_scan(lowering *l, scan *scan, graph_value **results) {
    if (l->inputs[0])
        REFUSE(l, WEIR_UNSUPPORTED,
               "sequence_lens is not supported; export the model with opset 9 or later");
    scan->directions = list_or_zeros(l, "directions", scan->walked_count, true);
    graph_value *batch = common_length(l, scan->operands, scan->state_count + scan->walked_count);
    emit_loop(l, &(loop_source){{emit_batch_body, scan}, batch, .output_count = scan->output_count},
              results);
}

static void lower_plain_scan(lowering *l, scan *scan, graph_value **results) {
    int collected_count = scan->output_count - scan->state_count;
    scan->directions = list_or_zeros(l, "scan_input_directions", scan->walked_count, true);
    const int64_t *input_axes = list_or_zeros(l, "scan_input_axes", scan->walked_count, false);
    const int64_t *prepends = list_or_zeros(l, "scan_output_directions", collected_count, true);
    const int64_t *output_axes = list_or_zeros(l, "scan_output_axes", collected_count, false);
    if (!output_axes) return;
    graph_value **walked = scan->operands + scan->state_count,
                **collected = results + scan->state_count;
    for (int i = 0; i < scan->walked_count; i++) {
        walked[i] = emit_move_axis(l, walked[i], lowering_axis(l, input_axes[i], walked[i]), 0);
    }
    emit_scan(l, scan, results);
    for (int i = 0; i < collected_count; i++) {
        graph_value *x = prepends[i] ? emit_reversed(l, collected[i], 0) : collected[i];
        collected[i] = emit_move_axis(l, x, 0, lowering_axis(l, output_axes[i], x));
    }
}

static graph_value *lower_scan(lowering *l) {
    bool is_batched = l->opset < 9;
    int count = l->node->input_count - is_batched;
    int64_t walked_count = onnx_required_int(l, "num_scan_inputs");
    if (walked_count < 1 || walked_count > count) {
        return REFUSE(l, WEIR_CORRUPT, "it cannot scan %" PRId64 " of %d inputs", walked_count,
                      count);
    }
    scan scan = {.state_count = count - (int)walked_count, .walked_count = (int)walked_count};
    scan.output_count = MAX(l->node->output_count, scan.state_count);
    scan.graph = subgraph(l, "body", count, scan.output_count);
    scan.operands = lowering_new_values(l, count + scan.output_count);
    if (!scan.operands) return &l->placeholder;
    for (int i = 0; i < count; i++) {
        graph_value *input = l->inputs[is_batched + i];
        scan.operands[i] =
            input ? input : REFUSE(l, WEIR_CORRUPT, "input %d is missing", is_batched + i);
    }
    graph_value **results = scan.operands + count;
    (is_batched ? lower_batched_scan : lower_plain_scan)(l, &scan, results);
    for (int i = 0; i < l->node->output_count; i++) l->outputs[i] = results[i];
    return l->outputs[0];
}

const lowering_row onnx_control_rows[] = {
    {"If", 1, 1, lower_if, 0},
    {"Loop", 0, ANY_COUNT_WITH_GAPS, lower_loop, 0},
    {"Scan", 0, ANY_COUNT_WITH_GAPS, lower_scan, 0},
    {0},
};
