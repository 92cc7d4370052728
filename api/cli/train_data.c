#include "api/cli/train_data.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/failure.h"

/* Names and paths may both contain '=', and the model is not loaded yet, so the disk decides. */
static const char *find_path(const char *argument) {
    const char *first = strchr(argument, '=');
    if (!first || access(argument, F_OK) == 0) return argument;
    for (const char *equals = first; equals; equals = strchr(equals + 1, '=')) {
        if (access(equals + 1, F_OK) == 0) return equals + 1;
    }
    return first + 1;
}

static bool open_input(weir_fit_input *input, const char *argument) {
    const char *path = find_path(argument);
    if (path != argument && !(input->name = strndup(argument, (size_t)(path - 1 - argument)))) {
        return fail_no_memory();
    }
    return check(weir_data_open(path, &input->data));
}

static bool apply_shape(train_data *data, const char *argument) {
    const char *equals = strrchr(argument, '=');
    size_t length = equals ? (size_t)(equals - argument) : 0, count = data->dataset.input_count;
    for (size_t i = 0; i < count; i++) {
        const char *name = data->inputs[i].name;
        if (equals && name ? strlen(name) == length && !memcmp(name, argument, length)
                           : count == 1) {
            data->inputs[i].shape = &data->shapes[i];
            return parse_sizes(argument, &data->shapes[i]);
        }
    }
    return fail_usage("--shape %s names none of the inputs that have files", argument);
}

bool train_data_open(train_data *data, const string_list *inputs, const char *labels,
                     const string_list *shapes) {
    *data = (train_data){0};
    if (!labels) return true;
    data->dataset.inputs = data->inputs = calloc(inputs->count, sizeof *data->inputs);
    data->shapes = calloc(inputs->count, sizeof *data->shapes);
    if (!data->inputs || !data->shapes) return fail_no_memory();
    data->dataset.input_count = inputs->count;
    for (size_t i = 0; i < inputs->count; i++) {
        if (!open_input(&data->inputs[i], inputs->items[i])) return false;
    }
    for (size_t i = 0; i < shapes->count; i++) {
        if (!apply_shape(data, shapes->items[i])) return false;
    }
    return check(weir_data_open(labels, &data->dataset.labels));
}

void train_data_close(train_data *data) {
    for (size_t i = 0; i < data->dataset.input_count; i++) {
        free((void *)data->inputs[i].name);
        weir_data_release(data->inputs[i].data);
    }
    weir_data_release(data->dataset.labels);
    free(data->inputs);
    free(data->shapes);
}
