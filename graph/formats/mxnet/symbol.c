/* Reading a symbol, and describing it. */
#include <stdlib.h>
#include <string.h>

#include "graph/formats/mxnet.h"
#include "graph/formats/mxnet/arrays.h"
#include "graph/formats/mxnet/bytes.h"
#include "graph/formats/mxnet/outline.h"

/* A few bytes can give a node thousands of outputs. Their names may take this much more than the
 * JSON does. */
#define OUTPUT_NAME_ALLOWANCE ((size_t)16 << 20)
#define OUTPUT_OVERHEAD 32

static weir_shape annotated_shape(const mxnet_node *node) {
    weir_shape shape = {.dtype = mxnet_dtype_of_code(mxnet_node_int(node, "__dtype__", 0))};
    if (!shape.dtype) shape.dtype = WEIR_FLOAT32;
    shape.rank = mxnet_node_tuple(node, "__shape__", shape.dims, WEIR_MAX_RANK);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] <= 0) shape.dims[axis] = -1;
    }
    if (shape.rank == 0) shape.rank = -1;
    return shape;
}

static weir_status describe_variables(weir_mxnet_symbol *symbol, const node_outline *outlines) {
    const mxnet_graph *graph = &symbol->graph;
    size_t room = (size_t)graph->node_count;
    weir_mxnet_variable *by_node = REGION_NEW(&symbol->memory, weir_mxnet_variable, room);
    const weir_mxnet_variable **list =
        REGION_NEW(&symbol->memory, const weir_mxnet_variable *, room);
    if (!by_node || !list) return fail_no_memory();
    symbol->info.variables = list;
    for (int index = 0; index < graph->node_count; index++) {
        const mxnet_node *node = &graph->nodes[index];
        const mxnet_row *row = outlines[index].row;
        for (int i = 0; i < node->input_count; i++) {
            by_node[node->inputs[i].node].is_auxiliary |=
                node->inputs[i].is_mutated || (row && i < 32 && row->state_inputs & OP_INPUT(i));
        }
        if (node->op) continue;
        by_node[index] = (weir_mxnet_variable){.name = node->name,
                                               .is_needed = outlines[index].is_needed,
                                               .shape = annotated_shape(node)};
        list[symbol->info.variable_count++] = &by_node[index];
    }
    return WEIR_OK;
}

static weir_status spend_on_names(size_t *allowance, const mxnet_node *node, size_t count) {
    size_t cost = count * (strlen(node->name) + OUTPUT_OVERHEAD);
    if (cost > *allowance) {
        return fail(WEIR_UNSUPPORTED, "the names of its outputs are past the limit of 16 MiB more "
                                      "than the JSON");
    }
    *allowance -= cost;
    return WEIR_OK;
}

static weir_status describe_outputs(weir_mxnet_symbol *symbol, const node_outline *outlines,
                                    size_t allowance) {
    const mxnet_graph *graph = &symbol->graph;
    region *memory = &symbol->memory;
    int *counts = REGION_NEW(memory, int, (size_t)graph->node_count);
    if (!counts) return fail_no_memory();
    size_t total = 0;
    for (int i = 0; i < graph->node_count; i++) {
        if (!graph->nodes[i].op) continue;
        counts[i] = mxnet_output_count(&graph->nodes[i], outlines[i].row);
        TRY(spend_on_names(&allowance, &graph->nodes[i], (size_t)counts[i]));
        total += (size_t)counts[i];
    }
    const char **name = REGION_NEW(memory, const char *, total + (size_t)graph->head_count);
    if (!name) return fail_no_memory();
    symbol->info.inner_outputs = name;
    symbol->info.inner_output_count = total;
    for (int i = 0; i < graph->node_count; i++) {
        for (int output = 0; output < counts[i]; output++) {
            *name = mxnet_output_name(memory, &graph->nodes[i], output);
            if (!*name++) return fail_no_memory();
        }
    }
    symbol->info.heads = name;
    symbol->info.head_count = (size_t)graph->head_count;
    for (const mxnet_entry *head = graph->heads; head < graph->heads + graph->head_count; head++) {
        TRY(spend_on_names(&allowance, &graph->nodes[head->node], 1));
        *name = mxnet_output_name(memory, &graph->nodes[head->node], head->output);
        if (!*name++) return fail_no_memory();
    }
    return WEIR_OK;
}

static weir_status fill(weir_mxnet_symbol *symbol, const char *json, size_t size) {
    mxnet_graph saved, *graph = &symbol->graph;
    TRY(mxnet_parse_graph(&symbol->memory, json, size, &saved));
    TRY(mxnet_upgrade(&symbol->memory, &saved, graph));
    symbol->info.version = graph->version;
    symbol->info.node_count = (size_t)graph->node_count;
    node_outline *outlines;
    TRY(mxnet_outline(&symbol->memory, graph, graph->heads, graph->head_count, &outlines));
    TRY(describe_variables(symbol, outlines));
    return describe_outputs(symbol, outlines, size + OUTPUT_NAME_ALLOWANCE);
}

static weir_status check_size(size_t size) {
    if (size <= MXNET_MAX_SYMBOL_BYTES) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED, "%zu bytes are past the limit of 256 MiB for symbol JSON", size);
}

static weir_status create(const char *json, size_t size, const char *path,
                          weir_mxnet_symbol **out) {
    TRY(check_size(size));
    weir_mxnet_symbol *symbol = calloc(1, sizeof *symbol);
    if (!symbol) return fail_no_memory();
    if (path) symbol->path = region_string(&symbol->memory, path, strlen(path));
    weir_status status = path && !symbol->path ? fail_no_memory() : fill(symbol, json, size);
    if (status == WEIR_OK) {
        *out = symbol;
    } else {
        weir_mxnet_symbol_release(symbol);
    }
    return status;
}

static weir_status read_file(byte_source *source, const char *path, bool keeps_json,
                             weir_mxnet_symbol **out) {
    TRY(check_size(source->size));
    char *json = malloc(source->size + 1);
    if (!json) return fail_no_memory();
    weir_status status = source_take(source, json, source->size);
    if (status == WEIR_OK) status = create(json, source->size, path, out);
    if (status == WEIR_OK && keeps_json) {
        (*out)->json = json;
        (*out)->json_size = source->size;
    } else {
        free(json);
    }
    return status;
}

static weir_status load(const char *path, bool keeps_json, weir_mxnet_symbol **out) {
    byte_source source;
    weir_status status = source_open(path, &source);
    if (status == WEIR_OK) {
        status = read_file(&source, path, keeps_json, out);
        source_close(&source);
    }
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "%s", path);
}

weir_status weir_mxnet_symbol_load(const char *path, weir_mxnet_symbol **out) {
    if (out) *out = NULL;
    if (!path || !out) return fail_null_argument();
    return load(path, false, out);
}

weir_status mxnet_symbol_load_with_json(const char *path, weir_mxnet_symbol **out) {
    return load(path, true, out);
}

weir_status weir_mxnet_symbol_parse(const char *json, size_t size, weir_mxnet_symbol **out) {
    if (out) *out = NULL;
    if (!json || !out) return fail_null_argument();
    weir_status status = create(json, size, NULL, out);
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "the symbol");
}

const weir_mxnet_symbol_info *weir_mxnet_symbol_get_info(const weir_mxnet_symbol *symbol) {
    return symbol ? &symbol->info : NULL;
}

const char *mxnet_symbol_path(const weir_mxnet_symbol *symbol) {
    return symbol->path;
}

void weir_mxnet_symbol_release(weir_mxnet_symbol *symbol) {
    if (!symbol) return;
    region_free(&symbol->memory);
    free(symbol->json);
    free(symbol);
}
