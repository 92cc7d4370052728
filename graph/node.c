/* Adding, folding, rewriting and removing nodes. */
#include "graph/graph.h"

#include "engine/base/util.h"
#include "graph/control.h"
#include "graph/cost.h"
#include "graph/value.h"
#include "kernels/custom/node.h"

/* A rewrite frees a short pattern. Anything deeper waits for graph_remove_unused. */
#define MAX_REMOVAL_DEPTH 32
/* Three bytes of a file can make hundreds of symbols, so past this many in a graph, arithmetic on
 * them is left to the plans. */
#define MAX_SYMBOLS_FOR_TRACING 16384

static int operand_room(op_id op, int input_count) {
    return MAX(input_count, op_get(op)->max_inputs);
}

weir_status call_create(region *memory, op_id op, const op_attrs *attrs, int input_count,
                        op_call *out) {
    size_t room = (size_t)operand_room(op, input_count);
    int output_count = op_output_count(op, attrs);
    *out = (op_call){
        .op = op,
        .attrs = attrs,
        .input_count = input_count,
        .output_count = output_count,
        .inputs = REGION_NEW(memory, tensor_desc, room),
        .outputs = REGION_NEW(memory, tensor_desc, (size_t)output_count),
        .contents = REGION_NEW(memory, const void *, room),
        .in_place = -1,
    };
    return out->inputs && out->outputs && out->contents ? WEIR_OK : fail_no_memory();
}

static weir_status set_inputs(graph *graph, graph_node *node, graph_value *const *inputs,
                              int count) {
    graph_value **copy =
        REGION_NEW(&graph->memory, graph_value *, (size_t)operand_room(node->op, count));
    if (!copy) return fail_no_memory();
    for (int i = 0; i < count; i++) {
        copy[i] = inputs[i];
        if (copy[i]) copy[i]->uses++;
    }
    node->inputs = copy;
    node->input_count = count;
    return WEIR_OK;
}

bool graph_spend_on_folding(graph *graph, size_t cost) {
    if (cost > graph->fold_budget) return false;
    graph->fold_budget -= cost;
    return true;
}

static bool take_fold_budget(graph *graph, const op_call *call, graph_value *const *inputs) {
    size_t read = 0, written = 0;
    for (int i = 0; i < call->input_count; i++) {
        if (!inputs[i]) continue;
        if (inputs[i]->kind != VALUE_CONSTANT) return false;
        read += desc_bytes(&inputs[i]->desc);
    }
    for (int i = 0; i < call->output_count; i++) {
        if (!desc_is_known(&call->outputs[i])) return false;
        written += desc_bytes(&call->outputs[i]);
    }
    /* The reference kernels of these are far slower than those of a run. */
    bool slow = call->op == OP_CONV || call->op == OP_MATMUL || call->op == OP_POOL;
    if (slow && MAX(read, written) > GRAPH_FOLD_PRODUCT_BYTES) return false;
    return written <= read + GRAPH_FOLD_GROWTH_BYTES &&
           graph_spend_on_folding(graph, evaluation_cost(call));
}

static weir_status fold(graph *graph, region *scratch, const op_call *call, graph_value **outputs) {
    void **results = REGION_NEW(scratch, void *, (size_t)call->output_count);
    if (!results) return fail_no_memory();
    for (int i = 0; i < call->output_count; i++) {
        TRY(value_create(graph, VALUE_CONSTANT, &call->outputs[i], &outputs[i]));
        results[i] = outputs[i]->contents;
    }
    return op_evaluate(call, call->contents, results);
}

static bool holds_symbols(const tensor_desc *desc, const int64_t *contents) {
    for (int64_t i = 0; desc->dtype == WEIR_INT64 && i < desc_count(desc); i++) {
        if (!dim_is_known(contents[i])) return true;
    }
    return false;
}

static bool was_traced_to_symbols(const graph_value *value) {
    return value && value->kind != VALUE_CONSTANT && value->contents &&
           holds_symbols(&value->desc, value->contents);
}

static bool trace(graph *graph, const op_call *call, graph_value *const *inputs,
                  int64_t contents[GRAPH_MAX_TRACED]) {
    bool has_too_many = dim_is_symbol(&graph->dims, DIM_FIRST_SYMBOL - MAX_SYMBOLS_FOR_TRACING);
    for (int i = 0; has_too_many && i < call->input_count; i++) {
        if (was_traced_to_symbols(inputs[i])) return false;
    }
    const op_def *def = op_get(call->op);
    const tensor_desc *output = &call->outputs[0];
    return def->trace && (output->dtype == WEIR_INT64 || output->dtype == WEIR_BOOL) &&
           desc_is_known(output) && desc_count(output) <= GRAPH_MAX_TRACED &&
           def->trace(&graph->dims, call, contents);
}

/* As they do in a - b and a == b. */
static bool symbols_may_cancel(op_id op, graph_value *const *inputs) {
    return (op == OP_REDUCE || (op == OP_BINARY && was_traced_to_symbols(inputs[1]))) &&
           was_traced_to_symbols(inputs[0]);
}

weir_status graph_link_node(graph *graph, const char *name, const op_call *call,
                            graph_value *const *inputs, graph_value **outputs) {
    graph_node *node = REGION_NEW(&graph->memory, graph_node, 1);
    graph_value **results = REGION_NEW(&graph->memory, graph_value *, (size_t)call->output_count);
    if (!node || !results) return fail_no_memory();
    *node = (graph_node){.op = call->op, .attrs = *call->attrs, .name = name ? name : ""};
    node->outputs = results;
    node->output_count = call->output_count;
    for (int i = 0; i < call->output_count; i++) {
        TRY(value_create(graph, VALUE_COMPUTED, &call->outputs[i], &results[i]));
        results[i]->producer = node;
        outputs[i] = results[i];
    }
    TRY(set_inputs(graph, node, inputs, call->input_count));
    node->next = graph->insert_before;
    node->previous = node->next ? node->next->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(node->next ? &node->next->previous : &graph->last) = node;
    return WEIR_OK;
}

static bool changes_nothing(const op_call *call) {
    return (call->op == OP_CAST && call->attrs->cast == call->inputs[0].dtype) ||
           (call->op == OP_UNARY && call->attrs->unary.kind == UNARY_IDENTITY);
}

static weir_status add_call(graph *graph, region *scratch, const char *name, op_call *call,
                            graph_value *const *inputs, graph_value **outputs) {
    for (int i = 0; i < call->input_count; i++) {
        if (!inputs[i]) continue;
        call->inputs[i] = inputs[i]->desc;
        call->contents[i] = inputs[i]->contents;
    }
    TRY(op_infer(&graph->dims, call));
    if (changes_nothing(call)) {
        outputs[0] = inputs[0];
        return WEIR_OK;
    }
    if (take_fold_budget(graph, call, inputs)) return fold(graph, scratch, call, outputs);

    int64_t contents[GRAPH_MAX_TRACED] = {0};
    bool traced = trace(graph, call, inputs, contents);
    if (graph->dims.out_of_memory) return fail_no_memory();
    /* Arithmetic that wraps is left to the run. */
    if (graph->dims.overflowed) traced = graph->dims.overflowed = false;
    if (traced && symbols_may_cancel(call->op, inputs)) graph->needs_named_sizes_equal = true;
    if (traced && !holds_symbols(&call->outputs[0], contents)) {
        TRY(value_create(graph, VALUE_CONSTANT, &call->outputs[0], outputs));
    } else {
        TRY(graph_link_node(graph, name, call, inputs, outputs));
        if (!traced) return WEIR_OK;
        outputs[0]->contents = region_alloc(&graph->memory, desc_bytes(&call->outputs[0]), 1);
        if (!outputs[0]->contents) return fail_no_memory();
    }
    memcpy(outputs[0]->contents, contents, desc_bytes(&call->outputs[0]));
    return WEIR_OK;
}

weir_status graph_add_node(graph *graph, const char *name, op_id op, const op_attrs *attrs,
                           graph_value *const *inputs, int input_count, graph_value **outputs) {
    static const op_attrs none;
    region scratch = {0};
    op_call call;
    weir_status status = call_create(&scratch, op, attrs ? attrs : &none, input_count, &call);
    if (status == WEIR_OK) status = add_call(graph, &scratch, name, &call, inputs, outputs);
    region_free(&scratch);
    return status;
}

weir_status fail_at_node(weir_status status, const graph_node *node) {
    return fail_within(status, "node \"%s\" (%s)", node->name, op_name(node->op, &node->attrs));
}

bool node_has_effects(const graph_node *node) {
    if (node->op == OP_CUSTOM) return node->attrs.custom->counts.states > 0;
    return node_is_control(node) && node->attrs.control->has_effects;
}

static bool is_unused(const graph_node *node) {
    if (node_has_effects(node)) return false;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->uses) return false;
    }
    return true;
}

static void remove_node(graph *graph, graph_node *node, int depth);

static void drop_uses(graph *graph, graph_value *const *values, int count, int depth) {
    for (int i = 0; i < count; i++) {
        graph_value *value = values[i];
        if (!value || --value->uses) continue;
        graph_discard_if_unused(value);
        if (depth && value->producer && is_unused(value->producer)) {
            remove_node(graph, value->producer, depth - 1);
        }
    }
}

static void remove_node(graph *graph, graph_node *node, int depth) {
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
    /* Others may have read its inferred shape, which no plan will now check. */
    for (int i = 0; i < node->input_count; i++) {
        graph->needs_named_sizes_equal |=
            op_is_host_input(node->op, i) && was_traced_to_symbols(node->inputs[i]);
    }
    drop_uses(graph, node->inputs, node->input_count, depth);
}

weir_status graph_rewrite_node(graph *graph, graph_node *node, op_id op, const op_attrs *attrs,
                               graph_value *const *inputs, int input_count) {
    graph_value **old_inputs = node->inputs;
    int old_count = node->input_count;
    node->op = op;
    node->attrs = *attrs;
    TRY(set_inputs(graph, node, inputs, input_count));
    drop_uses(graph, old_inputs, old_count, MAX_REMOVAL_DEPTH);
    return WEIR_OK;
}

void graph_remove_unused(graph *graph) {
    for (graph_node *node = graph->last; node; node = node->previous) {
        if (is_unused(node)) remove_node(graph, node, 0);
    }
    if (graph->dims.open_bodies)
        return; /* The values are the whole graph's, so they wait for it. */
    for (graph_value *value = graph->values; value; value = value->next) {
        graph_discard_if_unused(value);
    }
}
