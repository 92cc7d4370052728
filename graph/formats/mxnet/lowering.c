/* Walks a symbol's needed nodes, handing each to its operator's row. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/mxnet/sources.h"
#include "graph/formats/training.h"
#include "graph/value.h"
#include "kernels/custom/node.h"

#define TUNING_HINTS "workspace cudnn_tune cudnn_off"
#define MAX_INPUTS_DESCRIBED 5

/* One output of a node. */
typedef struct result {
    graph_value *value;
    int readers;
} result;

typedef struct node_state {
    result *results;
    int result_count;
} node_state;

typedef struct walker {
    lowering l;
    mxnet_walk walk;
    const mxnet_sources *sources;
    region memory;
    node_state *nodes;
} walker;

static weir_status find_result(const walker *w, mxnet_entry entry, result **out) {
    const node_state *state = &w->nodes[entry.node];
    if (entry.output >= state->result_count) {
        return fail(WEIR_UNSUPPORTED, "node '%.200s' has no output %d at inference",
                    w->sources->graph->nodes[entry.node].name, entry.output);
    }
    *out = &state->results[entry.output];
    return WEIR_OK;
}

static weir_status count_reader(walker *w, mxnet_entry entry) {
    result *result;
    TRY(find_result(w, entry, &result));
    result->readers++;
    return WEIR_OK;
}

static weir_status count_readers(walker *w) {
    const mxnet_sources *sources = w->sources;
    w->nodes = REGION_NEW(&w->memory, node_state, (size_t)sources->graph->node_count);
    if (!w->nodes) return fail_no_memory();
    for (int index = 0; index < sources->graph->node_count; index++) {
        if (!sources->outlines[index].is_needed) continue;
        const mxnet_node *node = &sources->graph->nodes[index];
        const mxnet_row *row = sources->outlines[index].row;
        node_state *state = &w->nodes[index];
        state->result_count = row && row->find_output
                                  ? MIN(sources->outlines[index].last_output, MXNET_MAX_OUTPUTS) + 1
                                  : mxnet_output_count(node, row);
        state->results = REGION_NEW(&w->memory, result, (size_t)state->result_count);
        if (!state->results) return fail_no_memory();
        for (int i = 0; i < node->input_count; i++) {
            if (mxnet_reads_input(row, i)) TRY(count_reader(w, node->inputs[i]));
        }
    }
    for (int i = 0; i < sources->output_count; i++) TRY(count_reader(w, sources->outputs[i]));
    return WEIR_OK;
}

/* Several results may share a value, so it is the value that counts the readers. */
static weir_status bind_result(walker *w, int node, int output, graph_value *value) {
    result *result = &w->nodes[node].results[output];
    TRY(lowering_track(&w->l, value));
    if (w->l.training) value = training_widen(&w->l, value);
    TRY(w->l.status);
    w->l.states[value->id].readers_left += result->readers;
    result->value = value;
    return WEIR_OK;
}

static weir_status add_weight(graph *graph, const variable_binding *binding, graph_value **out) {
    TRY(graph_add_constant(graph, &binding->array->shape, binding->array->data, out));
    (*out)->name = region_string(&graph->memory, binding->name, strlen(binding->name));
    return (*out)->name ? WEIR_OK : fail_no_memory();
}

static weir_status check_annotated_shape(const mxnet_node *node, const tensor_desc *stored) {
    int64_t dims[WEIR_MAX_RANK];
    int rank = mxnet_node_tuple(node, "__shape__", dims, WEIR_MAX_RANK);
    bool fits = rank == 0 || rank == stored->rank;
    for (int axis = 0; fits && axis < rank; axis++) {
        fits = dims[axis] <= 0 || dims[axis] == stored->dims[axis];
    }
    if (fits) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "'%.200s' is %s, but the symbol gives its shape as %.200s",
                node->name, desc_text(stored).text, mxnet_find_attribute(node, "__shape__")->value);
}

/* A weight is copied when it is first needed, so that what folds away never piles up. A variable
 * with no value gives NULL. */
static weir_status value_of(walker *w, mxnet_entry entry, graph_value **out) {
    const mxnet_node *node = &w->sources->graph->nodes[entry.node];
    *out = w->nodes[entry.node].results[entry.output].value;
    const variable_binding *binding = *out ? NULL : mxnet_find_binding(w->sources, node->name);
    if (!binding) return WEIR_OK;
    if (binding->kind == BINDING_INPUT) {
        *out = w->l.graph->inputs[binding->index].value;
    } else if (w->l.training && binding->weight) {
        *out = w->l.training->target->weights[binding->weight - 1];
    } else {
        TRY(add_weight(w->l.graph, binding, out));
        TRY(check_annotated_shape(node, &(*out)->desc));
    }
    TRY(bind_result(w, entry.node, 0, *out));
    *out = w->nodes[entry.node].results[0].value;
    return WEIR_OK;
}

graph_value *mxnet_stored_value(lowering *l, const char *name) {
    const variable_binding *binding = mxnet_find_binding(l->mxnet->sources, name);
    if (!binding || !binding->array) return NULL;
    graph_value *value = &l->placeholder;
    if (l->status == WEIR_OK) l->status = add_weight(l->graph, binding, &value);
    return lowering_result(l, value);
}

const char *mxnet_input_name(const lowering *l, int index) {
    return l->mxnet->sources->graph->nodes[l->mxnet->node->inputs[index].node].name;
}

graph_value *mxnet_weight(lowering *l, int index, int rank, const int64_t *dims) {
    if (index >= l->mxnet->node->input_count) {
        return REFUSE(l, WEIR_CORRUPT, "input %d is missing", index);
    }
    graph_value *weight = l->inputs[index];
    tensor_desc wanted = {.dtype = weight->desc.dtype, .rank = rank};
    bool fits = weight->desc.rank == rank;
    for (int axis = 0; axis < rank; axis++) {
        wanted.dims[axis] = dims[axis] == -1 ? DIM_FIRST_SYMBOL : dims[axis];
        fits = fits && !dims_differ(wanted.dims[axis], weight->desc.dims[axis]);
    }
    if (fits) return weight;
    return REFUSE(l, WEIR_INVALID_ARGUMENT, "'%.200s' is %s, but should be %s",
                  mxnet_input_name(l, index), desc_text(&weight->desc).text,
                  desc_text(&wanted).text);
}

static bool is_annotation(const char *name) {
    size_t length = strlen(name);
    return length > 4 && strncmp(name, "__", 2) == 0 && strcmp(name + length - 2, "__") == 0;
}

static weir_status check_attributes(const mxnet_walk *walk, const mxnet_row *row) {
    for (int i = 0; walk->takes_attributes && i < walk->node->attribute_count; i++) {
        const char *name = walk->node->attributes[i].name;
        if (walk->was_read[i] || is_annotation(name) || mxnet_lists_word(row->ignored, name) ||
            mxnet_lists_word(TUNING_HINTS, name)) {
            continue;
        }
        return fail(WEIR_UNSUPPORTED, "the attribute '%.200s' is not supported", name);
    }
    return WEIR_OK;
}

static weir_status gather_inputs(walker *w, const mxnet_row *row) {
    const mxnet_node *node = w->walk.node;
    if (node->has_subgraphs) return fail(WEIR_UNSUPPORTED, "subgraphs are not supported");
    if (node->input_count < row->min_inputs || node->input_count > row->max_inputs) {
        bool too_few = node->input_count < row->min_inputs;
        return fail(WEIR_CORRUPT, "it has %d inputs, but takes at %s %d", node->input_count,
                    too_few ? "least" : "most", too_few ? row->min_inputs : row->max_inputs);
    }
    for (int i = 0; i < node->input_count; i++) {
        if (mxnet_reads_input(row, i)) TRY(value_of(w, node->inputs[i], &w->l.inputs[i]));
    }
    return WEIR_OK;
}

static weir_status lower_node(walker *w, int index) {
    lowering *l = &w->l;
    const mxnet_node *node = w->walk.node;
    const mxnet_row *row = w->sources->outlines[index].row;
    TRY(gather_inputs(w, row));
    int first_new = l->graph->value_count;
    l->variant = row->variant;
    graph_value *first_output = row->lower(l);
    l->outputs[0] = first_output;
    TRY(l->status);
    TRY(check_attributes(&w->walk, row));
    for (int i = 0; i < w->walk.output_count; i++) {
        if (l->outputs[i]) {
            TRY(bind_result(w, index, i, l->outputs[i]));
        } else if (w->nodes[index].results[i].readers) {
            return fail(WEIR_UNSUPPORTED, "output %d is not supported", i);
        }
    }
    lowering_discard_spent(l, node->input_count, first_new);
    return WEIR_OK;
}

/* With its inputs, since any of them may be a weight of the wrong shape. */
static weir_status fail_within_node(weir_status status, const lowering *l) {
    const mxnet_node *node = l->mxnet->node;
    char inputs[MAX_INPUTS_DESCRIBED * (sizeof(desc_string) + 128)] = "";
    size_t length = 0;
    for (int i = 0; i < MIN(node->input_count, MAX_INPUTS_DESCRIBED); i++) {
        if (!l->inputs[i]) continue;
        length += (size_t)snprintf(inputs + length, sizeof inputs - length, "%s'%.100s' %s",
                                   length ? ", " : " of ", mxnet_input_name(l, i),
                                   desc_text(&l->inputs[i]->desc).text);
    }
    return fail_within(status, "node '%.200s' (%s%s)", node->name, node->op, inputs);
}

static weir_status visit_node(walker *w, int index) {
    lowering *l = &w->l;
    const mxnet_node *node = w->walk.node = &w->sources->graph->nodes[index];
    w->walk.output_count = w->nodes[index].result_count;
    w->walk.takes_attributes = false;
    memset(w->walk.was_read, 0, (size_t)node->attribute_count * sizeof *w->walk.was_read);
    size_t input_slots = (size_t)MAX(node->input_count, LOWERING_MIN_INPUT_SLOTS);
    l->inputs = REGION_NEW(&w->memory, graph_value *, input_slots);
    l->outputs = REGION_NEW(&w->memory, graph_value *, (size_t)w->walk.output_count);
    l->node_name = region_string(&l->graph->memory, node->name, strlen(node->name));
    if (!l->inputs || !l->outputs || !l->node_name) return fail_no_memory();
    weir_status status = lower_node(w, index);
    return status == WEIR_OK ? WEIR_OK : fail_within_node(status, l);
}

static weir_status add_input(lowering *l, const weir_mxnet_input *input, bool fixes_sizes) {
    graph *graph = l->graph;
    tensor_desc desc = desc_from_shape(&input->shape);
    if (l->training) training_free_rows(l, &desc);
    for (int axis = 0; !fixes_sizes && axis < desc.rank; axis++) {
        if (!dim_is_known(desc.dims[axis])) continue;
        desc.dims[axis] = dim_fresh(&graph->dims);
        dim_set_example(&graph->dims, desc.dims[axis], input->shape.dims[axis]);
    }
    if (graph->dims.out_of_memory) return fail_no_memory();
    return graph_add_input(graph, input->name, &desc, NULL, &(graph_value *){0});
}

/* Only its operator knows what a custom node's outputs are called. NULL means no memory. */
static const char *name_output(walker *w, mxnet_entry entry, const graph_value *value) {
    const mxnet_node *node = &w->sources->graph->nodes[entry.node];
    const mxnet_row *row = w->sources->outlines[entry.node].row;
    if (!row || !row->find_output) return mxnet_output_name(&w->memory, node, entry.output);
    const char *suffix = value->producer->attrs.custom->given.names.outputs[entry.output];
    size_t size = strlen(node->name) + strlen(suffix) + 2;
    char *name = region_alloc(&w->memory, size, 1);
    if (name) snprintf(name, size, "%s_%s", node->name, suffix);
    return name;
}

static weir_status add_output(walker *w, mxnet_entry entry) {
    graph_value *value;
    TRY(value_of(w, entry, &value));
    const char *name = name_output(w, entry, value);
    return name ? graph_add_output(w->l.graph, name, value, NULL) : fail_no_memory();
}

static weir_status walk(walker *w, bool fixes_sizes) {
    const mxnet_sources *sources = w->sources;
    TRY(count_readers(w));
    for (size_t i = 0; i < sources->options->input_count; i++) {
        TRY(add_input(&w->l, &sources->options->inputs[i], fixes_sizes));
    }
    if (w->l.training) TRY(training_add_weight_inputs(&w->l));
    for (int i = 0; i < sources->graph->node_count; i++) {
        if (sources->outlines[i].is_needed && sources->outlines[i].row) TRY(visit_node(w, i));
    }
    for (int i = 0; i < sources->output_count; i++) TRY(add_output(w, sources->outputs[i]));
    return WEIR_OK;
}

weir_status mxnet_lower(const mxnet_sources *sources, mxnet_reading reading,
                        training_lowering *training, graph *graph) {
    walker w = {.l = {.graph = graph, .training = training, .placeholder.kind = VALUE_COMPUTED},
                .walk = {.pooling_rounds_up = reading.pooling_rounds_up, .sources = sources},
                .sources = sources};
    w.l.mxnet = &w.walk;
    weir_status status = walk(&w, reading.fixes_sizes);
    free(w.l.states);
    region_free(&w.memory);
    return status;
}
