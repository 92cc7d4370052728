/* The runs that a model makes before it serves. */
#include <stdlib.h>
#include <string.h>

#include "api/server/repository/fields.h"
#include "api/server/repository/messages.h"
#include "api/server/repository/model_files.h"
#include "api/server/repository/served.h"

enum { MAX_SAMPLE_BYTES = 1 << 30, MAX_TRIAL_BYTES = 16 << 20, MAX_REPEATS = 10000 };

/* Zeros and ones, which are valid as ids, masks and numbers of any type. */
static void fill_at_random(const weir_host_data *input, unsigned char *data) {
    static const uint64_t real_ones[] = {[WEIR_FLOAT32] = 0x3f800000,
                                         [WEIR_FLOAT16] = 0x3c00,
                                         [WEIR_FLOAT64] = 0x3ff0000000000000,
                                         [WEIR_BFLOAT16] = 0x3f80};
    uint64_t one = real_ones[input->shape.dtype] ? real_ones[input->shape.dtype] : 1;
    size_t size = weir_dtype_size(input->shape.dtype);
    unsigned seed = 1;
    for (size_t at = 0; at < input->bytes; at += size) {
        if (rand_r(&seed) > RAND_MAX / 2) memcpy(data + at, &one, size);
    }
}

/* The file holds one row. */
static weir_status fill_from_file(const char *folder, const char *name, size_t rows,
                                  size_t row_bytes, unsigned char *data) {
    if (!folder) return invalid("input_data_file needs a model repository");
    file_path path;
    RETURN_IF_FAILED(path_within(folder, "warmup", &path));
    RETURN_IF_FAILED(path_within(path.text, name, &path));
    char *row;
    size_t size;
    RETURN_IF_FAILED(file_read_whole(path.text, MAX_SAMPLE_BYTES, &row, &size));
    for (size_t i = 0; size == row_bytes && i < rows; i++) memcpy(data + i * size, row, size);
    free(row);
    if (size == row_bytes) return WEIR_OK;
    return invalid("%s has %zu bytes, but the dims take %zu", path.text, size, row_bytes);
}

/* The caller frees `out->data` either way. */
static weir_status read_input(const served_model *model, const char *folder, const json_t *entry,
                              int64_t rows, weir_host_data *out) {
    size_t index = port_set_find(&model->inputs, out->name);
    if (index == model->inputs.count) return invalid("the model has no such input");
    out->shape = (weir_shape){
        model->inputs.ports[index].shape.dtype, model->info.max_batch_size > 0, {rows}};
    RETURN_IF_FAILED(field_dtype(entry, &out->shape.dtype));
    RETURN_IF_FAILED(field_sizes(entry, "dims", &out->shape));
    RETURN_IF_FAILED(weir_shape_bytes(&out->shape, &out->bytes));
    if (out->bytes > MAX_SAMPLE_BYTES) return invalid("it is over %d bytes", MAX_SAMPLE_BYTES);
    RETURN_IF_FAILED(port_set_adapt_input(&model->inputs, out));
    const char *file = field_text(entry, "input_data_file");
    if (!*file && !json_is_true(json_object_get(entry, "random_data"))) return WEIR_OK;
    unsigned char *data = calloc(out->bytes + 1, 1);
    out->data = data;
    if (!data) return no_memory();
    if (*file) return fill_from_file(folder, file, (size_t)rows, out->bytes / (size_t)rows, data);
    fill_at_random(out, data);
    return WEIR_OK;
}

static weir_status run_sample(served_model *model, const char *folder, const json_t *sample) {
    int64_t rows, repeats;
    int most_rows = model->info.max_batch_size ? model->info.max_batch_size : 1;
    RETURN_IF_FAILED(field_count(sample, "batch_size", most_rows, &rows));
    RETURN_IF_FAILED(field_count(sample, "count", MAX_REPEATS, &repeats));
    json_t *entries = json_object_get(sample, "inputs"), *entry;
    weir_host_data *inputs = calloc(json_object_size(entries) + 1, sizeof *inputs);
    if (!inputs) return no_memory();
    weir_status status = WEIR_OK;
    size_t count = 0;
    const char *name;
    json_object_foreach(entries, name, entry) {
        inputs[count].name = name;
        status = read_input(model, folder, entry, rows ? rows : 1, &inputs[count++]);
        if (status == WEIR_OK) continue;
        cause_set("input \"%s\": %s", name, weir_last_error());
        break;
    }
    for (int64_t i = 0; status == WEIR_OK && i < (repeats ? repeats : 1); i++) {
        status = weir_batcher_warm_up(model->batcher, inputs, count);
    }
    for (size_t i = 0; i < count; i++) free((void *)inputs[i].data);
    free(inputs);
    return status;
}

static weir_shape example_shape(const served_model *model, const repository_options *options,
                                const weir_port *port, int64_t size) {
    weir_shape shape = model->inputs.details[port_set_find(&model->inputs, port->name)].inner;
    const weir_shape *known = &port->shape;
    for (size_t i = 0; i < options->example_count; i++) {
        if (strcmp(options->examples[i].name, port->name) == 0) known = &options->examples[i].shape;
    }
    for (int axis = model->info.max_batch_size > 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 0) shape.dims[axis] = known->dims[axis];
    }
    return trial_shape(shape, size);
}

/* Zeros could keep a loop going for ever, so such a model is only planned. */
static weir_status try_size(served_model *model, const repository_options *options, int64_t size,
                            weir_host_data *inputs, weir_shape *shapes) {
    const weir_model_info *real = NULL;
    for (int slot = 0; !real; slot++) real = weir_model_get_info(model->instances[slot]);
    for (size_t i = 0; i < real->input_count; i++) {
        const weir_port *port = &real->inputs[i];
        shapes[i] = example_shape(model, options, port, size);
        inputs[i] = (weir_host_data){.name = port->name, .shape = shapes[i]};
        RETURN_IF_FAILED(weir_shape_bytes(&shapes[i], &inputs[i].bytes));
        if (size > 1 && inputs[i].bytes > MAX_TRIAL_BYTES) return WEIR_INVALID_ARGUMENT;
    }
    if (!real->depends_on_data) {
        return weir_batcher_warm_up(model->batcher, inputs, real->input_count);
    }
    for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
        if (!model->instances[slot]) continue;
        RETURN_IF_FAILED(
            weir_model_prepare(model->instances[slot], shapes, real->input_count, NULL));
    }
    return WEIR_OK;
}

static weir_status run_zeros(served_model *model, const blueprint *blueprint) {
    weir_host_data *inputs = calloc(model->inputs.count + 1, sizeof *inputs);
    weir_shape *shapes = calloc(model->inputs.count + 1, sizeof *shapes);
    weir_status status = no_memory();
    for (const int64_t *size = trial_sizes; inputs && shapes && status != WEIR_OK && *size;
         size++) {
        status = try_size(model, blueprint->options, *size, inputs, shapes);
    }
    free(inputs);
    free(shapes);
    if (status == WEIR_OK || status == WEIR_DEVICE_FAULT || status == WEIR_CLOSED) return status;
    return warning_add(blueprint->warnings,
                       "it was not warmed up, and needs a model_warmup for that: %s",
                       weir_last_error());
}

weir_status served_warm_up(served_model *model, const blueprint *blueprint) {
    const json_t *samples = json_object_get(model->config, "model_warmup");
    if (!json_array_size(samples)) return run_zeros(model, blueprint);
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        weir_status status = run_sample(model, blueprint->folder, sample);
        if (status == WEIR_OK) continue;
        return because(status, "model_warmup \"%s\": %s", field_text(sample, "name"),
                       weir_last_error());
    }
    return WEIR_OK;
}
