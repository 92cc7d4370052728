#include "graph/formats/mxnet/sources.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX_LENGTH 4
#define MAX_OPTION_COUNT (1 << 20)
#define MAX_NAMES_LISTED 12

static int compare_bindings(const void *a, const void *b) {
    const variable_binding *first = a, *second = b;
    int order = strcmp(first->name, second->name);
    if (order) return order;
    if (first->kind != second->kind) return first->kind > second->kind ? -1 : 1;
    return (first->index < second->index) - (first->index > second->index);
}

variable_binding *mxnet_find_binding(const mxnet_sources *sources, const char *name) {
    size_t low = 0, high = sources->binding_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(sources->bindings[middle].name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool found = low < sources->binding_count && strcmp(sources->bindings[low].name, name) == 0;
    return found ? &sources->bindings[low] : NULL;
}

const char *mxnet_variable_of(const char *array_name) {
    bool prefixed = strncmp(array_name, "arg:", PREFIX_LENGTH) == 0 ||
                    strncmp(array_name, "aux:", PREFIX_LENGTH) == 0;
    return array_name + (prefixed ? PREFIX_LENGTH : 0);
}

static void bind_array(mxnet_sources *sources, const weir_mxnet_array *array, size_t index,
                       bool overrides) {
    const char *name = mxnet_variable_of(array->name);
    binding_kind kind = name != array->name ? BINDING_PREFIXED : BINDING_BARE;
    sources->bindings[sources->binding_count++] =
        (variable_binding){name, overrides ? BINDING_OVERRIDE : kind, index, .array = array};
}

static weir_status check_operand(const char *role, size_t index, const char *name,
                                 const weir_shape *shape) {
    if (!name) return fail(WEIR_INVALID_ARGUMENT, "%s %zu has no name", role, index);
    weir_status status = weir_shape_bytes(shape, &(size_t){0});
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "%s '%.200s'", role, name);
}

static weir_status bind_all(mxnet_sources *sources, const weir_mxnet_arrays *params) {
    const weir_mxnet_options *options = sources->options;
    size_t stored_count;
    const weir_mxnet_array *stored = weir_mxnet_arrays_get(params, &stored_count);
    sources->bindings = REGION_NEW(&sources->memory, variable_binding,
                                   stored_count + options->override_count + options->input_count);
    if (!sources->bindings) return fail_no_memory();
    for (size_t i = 0; i < stored_count; i++) {
        if (stored[i].shape.dtype) bind_array(sources, &stored[i], i, false);
    }
    for (size_t i = 0; i < options->override_count; i++) {
        const weir_mxnet_array *array = &options->overrides[i];
        TRY(check_operand("override", i, array->name, &array->shape));
        if (!array->data) return fail(WEIR_INVALID_ARGUMENT, "override %zu has no data", i);
        bind_array(sources, array, i, true);
    }
    for (size_t i = 0; i < options->input_count; i++) {
        const weir_mxnet_input *input = &options->inputs[i];
        TRY(check_operand("input", i, input->name, &input->shape));
        sources->bindings[sources->binding_count++] =
            (variable_binding){input->name, BINDING_INPUT, .index = i};
    }
    qsort(sources->bindings, sources->binding_count, sizeof *sources->bindings, compare_bindings);
    return WEIR_OK;
}

static weir_status choose_outputs(mxnet_sources *sources) {
    const weir_mxnet_options *options = sources->options;
    sources->outputs = sources->graph->heads;
    sources->output_count = sources->graph->head_count;
    if (options->output_count == 0) return WEIR_OK;
    mxnet_entry *chosen = REGION_NEW(&sources->memory, mxnet_entry, options->output_count);
    if (!chosen) return fail_no_memory();
    for (size_t i = 0; i < options->output_count; i++) {
        if (!options->outputs[i]) return fail(WEIR_INVALID_ARGUMENT, "outputs[%zu] is NULL", i);
        TRY(mxnet_find_output(sources->graph, options->outputs[i], &chosen[i]));
    }
    sources->outputs = chosen;
    sources->output_count = (int)options->output_count;
    return WEIR_OK;
}

typedef struct name_list {
    char text[ERROR_MESSAGE_CAPACITY - 256];
    size_t length;
    int count;
} name_list;

/* A `uses` of 0 is left out. */
static void list_name(name_list *list, const char *name, int uses) {
    list->count++;
    if (list->length >= sizeof list->text) return;
    char *end = list->text + list->length;
    size_t room = sizeof list->text - list->length;
    const char *comma = list->length ? ", " : "";
    list->length += (size_t)(uses ? snprintf(end, room, "%s%.200s (%d)", comma, name, uses)
                                  : snprintf(end, room, "%s'%.200s'", comma, name));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static weir_status check_operators(mxnet_sources *sources) {
    const mxnet_graph *graph = sources->graph;
    const char **unknown = REGION_NEW(&sources->memory, const char *, (size_t)graph->node_count);
    if (!unknown) return fail_no_memory();
    int count = 0;
    for (int i = 0; i < graph->node_count; i++) {
        const node_outline *outline = &sources->outlines[i];
        if (outline->is_needed && graph->nodes[i].op && !outline->row) {
            unknown[count++] = graph->nodes[i].op;
        }
    }
    if (count == 0) return WEIR_OK;
    qsort(unknown, (size_t)count, sizeof *unknown, compare_names);
    name_list list = {0};
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(unknown[first], unknown[end]) == 0) end++;
        list_name(&list, unknown[first], end - first);
    }
    return fail(WEIR_UNSUPPORTED, "%d %s not supported (the number of nodes is in brackets): %s",
                list.count, list.count == 1 ? "operator is" : "operators are", list.text);
}

static weir_status check_nodes(const mxnet_sources *sources) {
    for (int i = 0; i < sources->graph->node_count; i++) {
        const mxnet_node *node = &sources->graph->nodes[i];
        const node_outline *outline = &sources->outlines[i];
        if (!outline->is_needed || !outline->row || !outline->row->check) continue;
        weir_status status = outline->row->check(node);
        if (status != WEIR_OK)
            return fail_within(status, "node '%.200s' (%s)", node->name, node->op);
    }
    return WEIR_OK;
}

static weir_status refuse_stranger(const mxnet_sources *sources, const variable_binding *stranger) {
    name_list list = {0};
    for (int i = 0; i < sources->graph->node_count && list.count < MAX_NAMES_LISTED; i++) {
        const mxnet_node *node = &sources->graph->nodes[i];
        if (node->op || mxnet_find_binding(sources, node->name)) continue;
        if (sources->outlines[i].is_needed) list_name(&list, node->name, 0);
    }
    return fail(WEIR_INVALID_ARGUMENT, "the symbol has no variable '%.200s'%s%s", stranger->name,
                list.count ? "; it needs a value for " : "", list.text);
}

/* Stored arrays may be left over, as they are in MXNet, but a name that the caller gave may not. */
static weir_status check_given_names(mxnet_sources *sources) {
    const mxnet_graph *graph = sources->graph;
    bool *is_matched = REGION_NEW(&sources->memory, bool, sources->binding_count);
    if (!is_matched) return fail_no_memory();
    bool may_omit_states = false;
    for (int i = 0; i < graph->node_count; i++) {
        const mxnet_node *node = &graph->nodes[i];
        const variable_binding *found = node->op ? NULL : mxnet_find_binding(sources, node->name);
        if (found) is_matched[found - sources->bindings] = true;
        may_omit_states |= sources->outlines[i].row && sources->outlines[i].row->takes_missing;
    }
    for (size_t i = 0; i < sources->binding_count; i++) {
        const variable_binding *binding = &sources->bindings[i];
        if (binding->kind < BINDING_OVERRIDE || is_matched[i]) continue;
        if (binding != mxnet_find_binding(sources, binding->name)) {
            return fail(WEIR_INVALID_ARGUMENT, "'%.200s' is given twice", binding->name);
        }
        if (binding->kind == BINDING_INPUT || !may_omit_states) {
            return refuse_stranger(sources, binding);
        }
    }
    return WEIR_OK;
}

static weir_status check_values(const mxnet_sources *sources) {
    name_list list = {0};
    int missing = 0;
    for (int i = 0; i < sources->graph->node_count; i++) {
        const mxnet_node *node = &sources->graph->nodes[i];
        if (node->op || !sources->outlines[i].needs_value) continue;
        if (mxnet_find_binding(sources, node->name)) continue;
        if (missing++ < MAX_NAMES_LISTED) list_name(&list, node->name, 0);
    }
    if (missing == 0) return WEIR_OK;
    char more[32] = "";
    if (missing > list.count) snprintf(more, sizeof more, " and %d more", missing - list.count);
    return fail(WEIR_INVALID_ARGUMENT,
                "there is no value for %s%s; give params that hold each weight, and a shape for "
                "each input",
                list.text, more);
}

static weir_status check_options(const weir_mxnet_options *options) {
    if ((options->input_count && !options->inputs) ||
        (options->output_count && !options->outputs) ||
        (options->override_count && !options->overrides)) {
        return fail(WEIR_INVALID_ARGUMENT, "a list in weir_mxnet_options has a count but is NULL");
    }
    if (MAX(MAX(options->input_count, options->output_count), options->override_count) >
        MAX_OPTION_COUNT) {
        return fail(WEIR_UNSUPPORTED, "a list in weir_mxnet_options is past the limit of %d",
                    MAX_OPTION_COUNT);
    }
    if ((unsigned)options->pooling > WEIR_MXNET_POOLING_UP) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_mxnet_pooling", (int)options->pooling);
    }
    return WEIR_OK;
}

weir_status mxnet_gather_sources(const mxnet_graph *graph, const weir_mxnet_arrays *params,
                                 const weir_mxnet_options *options, mxnet_sources *out) {
    *out = (mxnet_sources){.graph = graph, .options = options};
    TRY(check_options(options));
    TRY(choose_outputs(out));
    TRY(mxnet_outline(&out->memory, graph, out->outputs, out->output_count, &out->outlines));
    TRY(check_operators(out));
    TRY(check_nodes(out));
    TRY(bind_all(out, params));
    TRY(check_given_names(out));
    return check_values(out);
}
