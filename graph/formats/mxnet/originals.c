#include "graph/formats/mxnet/originals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/mxnet/arrays.h"
#include "graph/formats/staged_file.h"
#include "graph/value.h"

enum { SYMBOL_FILE, PARAMS_FILE, FILE_COUNT };

/* It lies in the trainable's memory. */
typedef struct originals {
    const char *json;
    size_t json_size;
    weir_mxnet_array *arrays; /* A weight's has no data. */
    const char **variables;   /* By array: the variable that it gives a value, or NULL. */
    size_t count;
} originals;

static char *join(region *memory, const char *first, const char *second) {
    size_t size = strlen(first) + strlen(second) + 1;
    char *text = region_alloc(memory, size, 1);
    if (text) snprintf(text, size, "%s%s", first, second);
    return text;
}

static weir_status fill_arrays(const originals *kept, const weight_lookup *weights,
                               weir_mxnet_array *arrays, void **made, weir_mxnet_version *version) {
    for (size_t i = 0; i < kept->count; i++) {
        arrays[i] = kept->arrays[i];
        tensor_desc desc = desc_from_shape(&arrays[i].shape);
        if (desc.dtype && (!desc.rank || !desc_count(&desc))) *version = WEIR_MXNET_V3;
        if (!kept->variables[i] || !weights->find(weights, kept->variables[i])) continue;
        TRY(weight_lookup_as(weights, kept->variables[i], &arrays[i].shape, &arrays[i].data,
                             &made[i]));
    }
    return WEIR_OK;
}

static weir_status write_files(const originals *kept, const weight_lookup *weights,
                               const char *stem, region *scratch, void **made,
                               staged_file **files) {
    weir_mxnet_array *arrays = REGION_NEW(scratch, weir_mxnet_array, kept->count);
    const char *symbol_path = join(scratch, stem, "-symbol.json");
    const char *params_path = join(scratch, stem, "-0000.params");
    if (!arrays || !symbol_path || !params_path) return fail_no_memory();
    weir_mxnet_version version = WEIR_MXNET_V2;
    TRY(fill_arrays(kept, weights, arrays, made, &version));
    TRY(staged_file_create(symbol_path, kept->json_size, &files[SYMBOL_FILE]));
    TRY(staged_file_write(files[SYMBOL_FILE], kept->json, kept->json_size, 0));
    TRY(mxnet_stage_arrays(params_path, arrays, kept->count, version, &files[PARAMS_FILE]));
    return staged_files_publish_durably(files, FILE_COUNT);
}

static weir_status write_trained(const trainable *model, const weight_lookup *weights,
                                 const char *stem) {
    const originals *kept = model->source;
    region scratch = {0};
    staged_file *files[FILE_COUNT] = {0};
    void **made = REGION_NEW(&scratch, void *, kept->count);
    weir_status status =
        made ? write_files(kept, weights, stem, &scratch, made, files) : fail_no_memory();
    for (int i = 0; i < FILE_COUNT; i++) staged_file_free(files[i]);
    for (size_t i = 0; made && i < kept->count; i++) free(made[i]);
    region_free(&scratch);
    return status;
}

/* `binding` is the one that the array stands for, or NULL. */
static weir_status keep_array(region *memory, originals *kept, const char *prefix, const char *name,
                              const weir_mxnet_array *array, const variable_binding *binding) {
    weir_mxnet_array *copy = &kept->arrays[kept->count];
    *copy = (weir_mxnet_array){join(memory, prefix, name), .shape = array->shape};
    const char *variable = binding ? join(memory, "", binding->name) : NULL;
    kept->variables[kept->count++] = variable;
    if (!copy->name || (binding && !variable)) return fail_no_memory();
    if (!array->shape.dtype || (binding && binding->weight)) return WEIR_OK;
    tensor_desc desc = desc_from_shape(&array->shape);
    copy->data = region_string(memory, desc_bytes(&desc) ? array->data : "", desc_bytes(&desc));
    return copy->data ? WEIR_OK : fail_no_memory();
}

static bool is_auxiliary(const weir_mxnet_symbol *symbol, const char *name) {
    for (size_t i = 0; i < symbol->info.variable_count; i++) {
        const weir_mxnet_variable *variable = symbol->info.variables[i];
        if (variable->is_auxiliary && strcmp(variable->name, name) == 0) return true;
    }
    return false;
}

/* An override takes the place of the array that it hid, or else comes last. */
static weir_status keep_arrays(region *memory, originals *kept, const weir_mxnet_symbol *symbol,
                               const weir_mxnet_arrays *params, const mxnet_sources *sources) {
    size_t count, most = sources->options->override_count;
    const weir_mxnet_array *stored = weir_mxnet_arrays_get(params, &count);
    most += count;
    kept->arrays = REGION_NEW(memory, weir_mxnet_array, most);
    kept->variables = REGION_NEW(memory, const char *, most);
    bool *is_kept = REGION_NEW(memory, bool, sources->binding_count);
    if (!kept->arrays || !kept->variables || !is_kept) return fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        const variable_binding *binding =
            mxnet_find_binding(sources, mxnet_variable_of(stored[i].name));
        if (binding && !binding->array) binding = NULL;
        if (binding) is_kept[binding - sources->bindings] = true;
        TRY(keep_array(memory, kept, "", stored[i].name, binding ? binding->array : &stored[i],
                       binding));
    }
    for (size_t i = 0; i < sources->binding_count; i++) {
        const variable_binding *binding = &sources->bindings[i];
        if (binding->kind != BINDING_OVERRIDE || is_kept[i]) continue;
        TRY(keep_array(memory, kept, is_auxiliary(symbol, binding->name) ? "aux:" : "arg:",
                       binding->name, binding->array, binding));
    }
    return WEIR_OK;
}

weir_status mxnet_keep_originals(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                                 const mxnet_sources *sources, trainable *out) {
    originals *kept = REGION_NEW(&out->memory, originals, 1);
    if (!kept) return fail_no_memory();
    kept->json = region_string(&out->memory, symbol->json, symbol->json_size);
    kept->json_size = symbol->json_size;
    if (!kept->json) return fail_no_memory();
    out->source = kept;
    out->write = write_trained;
    return keep_arrays(&out->memory, kept, symbol, params, sources);
}
