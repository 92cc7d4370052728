#include "api/server/repository/model_files.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <weir/mxnet.h>

#include "api/server/repository/fields.h"
#include "api/server/repository/messages.h"
#include "api/server/repository/ports.h"

#define ONNX_FILE "model.onnx"

const int64_t trial_sizes[] = {1, 32, 224, 0};

weir_shape trial_shape(weir_shape shape, int64_t size) {
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0) shape.dims[axis] = axis ? size : 1;
    }
    return shape;
}

static weir_status check_kind(const json_t *config, const char *key, const char *onnx) {
    const char *kind = field_text(config, key);
    if (!*kind || strcmp(kind, onnx) == 0 || strcmp(kind, MXNET_PLATFORM) == 0) return WEIR_OK;
    return invalid("%s \"%s\" is not supported; Weir serves \"%s\" and \"%s\"", key, kind, onnx,
                   MXNET_PLATFORM);
}

weir_status platform_check(const json_t *config) {
    RETURN_IF_FAILED(check_kind(config, "platform", ONNX_PLATFORM));
    return check_kind(config, "backend", "onnxruntime");
}

static bool ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcasecmp(name + strlen(name) - strlen(end), end) == 0;
}

/* Leaves `out` empty if no name has that end. */
static weir_status find_only(const char *folder, const char *end, file_path *out) {
    listing names;
    RETURN_IF_FAILED(listing_read(folder, &names));
    weir_status status = WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < names.count; i++) {
        if (!ends_with(listing_name(&names, i), end)) continue;
        status = *out->text ? invalid("%s has several *%s files; keep one", folder, end)
                            : path_within(folder, listing_name(&names, i), out);
    }
    listing_free(&names);
    return status;
}

weir_status model_files_find(const char *folder, const json_t *config, model_files *out) {
    const char *name = field_text(config, "default_model_filename");
    RETURN_IF_FAILED(path_within(folder, *name ? name : ONNX_FILE, &out->model));
    out->params.text[0] = '\0';
    out->is_mxnet = strcmp(field_text(config, "platform"), MXNET_PLATFORM) == 0 ||
                    strcmp(field_text(config, "backend"), MXNET_PLATFORM) == 0 ||
                    (*name ? ends_with(name, ".json") : !path_exists(out->model.text));
    if (!out->is_mxnet) {
        if (!path_is_folder(out->model.text)) return WEIR_OK;
        return path_within(out->model.text, ONNX_FILE, &out->model);
    }
    if (!*name) {
        out->model.text[0] = '\0';
        RETURN_IF_FAILED(find_only(folder, "-symbol.json", &out->model));
    }
    if (*out->model.text) return find_only(folder, ".params", &out->params);
    return invalid("%s has no " ONNX_FILE " and no *-symbol.json; name the model's file in "
                   "default_model_filename",
                   folder);
}

/* MXNet's files hold no shapes, so the configuration gives them. */
static weir_status read_examples(const json_t *config, int64_t size, weir_mxnet_input *inputs) {
    const json_t *entries = json_object_get(config, "input");
    bool batched = json_integer_value(json_object_get(config, "max_batch_size"));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        weir_shape shape;
        RETURN_IF_FAILED(port_read_inner_shape(entry, batched, &shape));
        if (!shape.dtype) shape.dtype = WEIR_FLOAT32;
        inputs[i] = (weir_mxnet_input){field_text(entry, "name"), trial_shape(shape, size)};
    }
    return WEIR_OK;
}

static weir_status load_mxnet(const model_files *files, const json_t *config, weir_engine *engine,
                              const weir_model_options *options, weir_model **out) {
    const json_t *listed = json_object_get(config, "output");
    size_t input_count = json_array_size(json_object_get(config, "input"));
    if (!input_count) return invalid("an MXNet model needs each `input` and its dims configured");
    weir_mxnet_input *inputs = calloc(input_count, sizeof *inputs);
    const char **outputs = calloc(json_array_size(listed) + 1, sizeof *outputs);
    weir_mxnet_options mxnet = {.struct_size = sizeof mxnet,
                                .inputs = inputs,
                                .input_count = input_count,
                                .outputs = outputs,
                                .output_count = json_array_size(listed),
                                .model = options};
    for (size_t i = 0; outputs && i < mxnet.output_count; i++) {
        outputs[i] = field_text(json_array_get(listed, i), "name");
    }
    const char *params = *files->params.text ? files->params.text : NULL;
    weir_status status = no_memory();
    for (const int64_t *size = trial_sizes; inputs && outputs && *size; size++) {
        status = read_examples(config, *size, inputs);
        if (status != WEIR_OK) break;
        status = weir_mxnet_model_load(engine, files->model.text, params, &mxnet, out);
        if (status == WEIR_OK) break;
    }
    free(inputs);
    free(outputs);
    return status;
}

weir_status model_files_load(const model_files *files, const json_t *config, weir_engine *engine,
                             const weir_model_options *options, weir_model **out) {
    return files->is_mxnet ? load_mxnet(files, config, engine, options, out)
                           : weir_model_load(engine, files->model.text, options, out);
}
