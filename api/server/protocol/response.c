#include "api/server/protocol/response.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/server/protocol/json.h"

typedef struct score {
    long double value;
    size_t index;
} score;

static void write_text(buffer *to, const char *before, const char *text) {
    buffer_print(to, before);
    write_string(to, text, strlen(text));
}

static void write_elements(buffer *to, const weir_host_data *output) {
    size_t width = weir_dtype_size(output->shape.dtype);
    for (size_t at = 0; at < output->bytes; at += width) {
        char *end = buffer_room(to, NUMBER_TEXT_BYTES + 1);
        if (!end) return;
        if (at) *end++ = ',';
        end = element_print(end, output->shape.dtype, (const char *)output->data + at);
        to->size = (size_t)(end - to->data);
    }
}

/* The highest first, NaN last, and equal ones in order. */
static int compare_scores(const void *first, const void *second) {
    const score *a = first, *b = second;
    if (isnan(a->value) != isnan(b->value)) return isnan(a->value) ? 1 : -1;
    if (a->value > b->value || a->value < b->value) return a->value > b->value ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* Appends a BYTES element: its length in four bytes, then "value:index" or "value:index:label". */
static void write_class(buffer *to, const score *score, const served_port *port) {
    weir_dtype dtype = port->shape.dtype;
    bool real = dtype == WEIR_FLOAT32 || dtype == WEIR_FLOAT64 || dtype == WEIR_FLOAT16 ||
                dtype == WEIR_BFLOAT16;
    const char *label = score->index < port->label_count ? port->labels[score->index] : "";
    char text[384]; /* The largest double has 309 digits. */
    snprintf(text, sizeof text, "%.*Lf:%zu%s", real ? 6 : 0, score->value, score->index,
             *label ? ":" : "");
    uint32_t length = (uint32_t)(strlen(text) + strlen(label));
    buffer_append(to, &length, sizeof length);
    buffer_print(to, text);
    buffer_print(to, label);
}

/* Appends the best `wanted` of each row, and changes `shape` to theirs. */
static void classify(const served_info *model, const weir_host_data *output, uint64_t wanted,
                     weir_shape *shape, buffer *to) {
    const served_port *port = model->outputs;
    while (strcmp(port->name, output->name) != 0) port++;
    size_t width = weir_dtype_size(shape->dtype);
    size_t rows = model->max_batch_size ? (size_t)shape->dims[0] : 1;
    size_t count = rows ? output->bytes / width / rows : 0, kept = wanted < count ? wanted : count;
    shape->rank = model->max_batch_size ? 2 : 1;
    shape->dims[shape->rank - 1] = (int64_t)kept;

    buffer scratch = {.budget = to->budget};
    score *scores = (void *)buffer_room(&scratch, count * sizeof *scores);
    to->failed |= !scores;
    const char *element = output->data;
    for (size_t row = 0; scores && row < rows; row++) {
        for (size_t i = 0; i < count; i++, element += width) {
            scores[i] = (score){element_value(shape->dtype, element), i};
        }
        qsort(scores, count, sizeof *scores, compare_scores);
        for (size_t i = 0; i < kept; i++) write_class(to, &scores[i], port);
    }
    buffer_free(&scratch);
}

static void write_classes(buffer *to, const buffer *classes) {
    for (size_t at = 0; !classes->failed && at < classes->size;) {
        uint32_t length;
        memcpy(&length, classes->data + at, sizeof length);
        if (at) buffer_print(to, ",");
        write_string(to, classes->data + at + sizeof length, length);
        at += sizeof length + length;
    }
}

/* `classes` receives those of an output that is classified. */
static void write_output(const served_model *model, const weir_host_data *output,
                         output_format format, buffer *classes, buffer *to) {
    weir_shape shape = served_output_shape(model, output);
    if (format.classes) classify(served_get_info(model), output, format.classes, &shape, classes);
    to->failed |= classes->failed;
    write_text(to, "{\"name\":", output->name);
    write_text(to, ",\"datatype\":", format.classes ? "BYTES" : datatype_name(shape.dtype));
    buffer_print(to, ",\"shape\":[");
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axis) buffer_print(to, ",");
        write_unsigned(to, (uint64_t)shape.dims[axis]);
    }
    if (format.binary) {
        buffer_print(to, "],\"parameters\":{\"binary_data_size\":");
        write_unsigned(to, format.classes ? classes->size : output->bytes);
        buffer_print(to, "}}");
        return;
    }
    buffer_print(to, "],\"data\":[");
    if (format.classes) {
        write_classes(to, classes);
    } else {
        write_elements(to, output);
    }
    buffer_print(to, "]}");
}

bool infer_response_write(const served_model *model, const infer_request *request,
                          const weir_response *response, buffer *to, size_t *json_size,
                          problem *problem) {
    buffer *classes = calloc(response->output_count + 1, sizeof *classes);
    if (!classes) return refuse_no_memory(problem);
    buffer_print(to, "{");
    if (request->id) {
        write_text(to, "\"id\":", request->id);
        buffer_print(to, ",");
    }
    write_text(to, "\"model_name\":", served_get_info(model)->name);
    write_text(to, ",\"model_version\":", served_get_info(model)->version);
    buffer_print(to, ",\"outputs\":[");
    for (size_t i = 0; i < response->output_count; i++) {
        if (i) buffer_print(to, ",");
        classes[i].budget = to->budget;
        write_output(model, &response->outputs[i], infer_request_format(request, i), &classes[i],
                     to);
    }
    buffer_print(to, "]}");

    size_t text_size = to->size;
    *json_size = 0;
    for (size_t i = 0; i < response->output_count; i++) {
        output_format format = infer_request_format(request, i);
        const weir_host_data *output = &response->outputs[i];
        if (format.binary) {
            *json_size = text_size;
            buffer_append(to, format.classes ? classes[i].data : output->data,
                          format.classes ? classes[i].size : output->bytes);
        }
        buffer_free(&classes[i]);
    }
    free(classes);
    return !to->failed || refuse_no_memory(problem);
}
