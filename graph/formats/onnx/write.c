/* Fills a skeleton's gaps. It is gone over twice: first to measure the files, then to write. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/onnx/skeleton.h"
#include "graph/formats/onnx/wire_writer.h"
#include "graph/formats/staged_file.h"

/* Protobuf's readers count in an int. */
#define LARGEST_MODEL_FILE ((size_t)INT32_MAX)
#define SMALLEST_EXTERNAL_TENSOR 1024
#define EXTERNAL_ALIGNMENT 4096

enum { MODEL_FILE, DATA_FILE, FILE_COUNT };

typedef struct writer {
    const char *bytes; /* The skeleton's. */
    wire_file *skeleton;
    const weight_lookup *weights;
    const skeleton_gap *next_gap;
    const char *location;           /* Of the external data, or NULL if there is to be none. */
    staged_file *files[FILE_COUNT]; /* NULL while it only measures. */
    size_t sizes[FILE_COUNT];
    byte_buffer *scratch;
} writer;

static weir_status put(writer *w, int file, const void *bytes, size_t size) {
    if (w->files[file]) TRY(staged_file_write(w->files[file], bytes, size, w->sizes[file]));
    w->sizes[file] += size;
    return WEIR_OK;
}

static weir_status put_span(writer *w, wire_span span) {
    return put(w, MODEL_FILE, w->bytes + span.begin, span_size(span));
}

static weir_status put_scratch(writer *w) {
    TRY(buffer_status(w->scratch));
    size_t size = w->scratch->size;
    w->scratch->size = 0;
    return put(w, MODEL_FILE, w->scratch->bytes, size);
}

static weir_status put_gap(writer *w, int file, const skeleton_gap *gap, size_t size) {
    if (!w->files[file]) return put(w, file, NULL, size);
    const void *elements;
    void *made;
    TRY(weight_lookup_as(w->weights, gap->name, &gap->shape, &elements, &made));
    weir_status status = put(w, file, elements, size);
    free(made);
    return status;
}

static void add_entry(byte_buffer *out, const char *key, const char *value) {
    size_t start = out->size;
    wire_put_text(out, 1, key);
    wire_put_text(out, 2, value);
    wire_enclose(out, TENSOR_EXTERNAL_DATA, start);
}

static void refer_to_data_file(writer *w, size_t size) {
    char number[24];
    w->sizes[DATA_FILE] = round_up(w->sizes[DATA_FILE], EXTERNAL_ALIGNMENT);
    add_entry(w->scratch, "location", w->location);
    snprintf(number, sizeof number, "%zu", w->sizes[DATA_FILE]);
    add_entry(w->scratch, "offset", number);
    snprintf(number, sizeof number, "%zu", size);
    add_entry(w->scratch, "length", number);
    wire_put_number(w->scratch, TENSOR_LOCATION, 1);
}

/* An initializer whose elements go elsewhere, or come from elsewhere. */
typedef struct moved_tensor {
    wire_span message, raw_data;
    const skeleton_gap *gap;
} moved_tensor;

static bool is_moved(const writer *w, wire_span message, moved_tensor *out) {
    *out = (moved_tensor){.message = message};
    for (wire_field field; wire_next(w->skeleton, &message, &field);) {
        if (field.tag == BYTES_FIELD(TENSOR_RAW_DATA)) out->raw_data = field.span;
        if (field.tag != BYTES_FIELD(TENSOR_NAME) || !w->next_gap) continue;
        size_t length = strlen(w->next_gap->name);
        if (span_size(field.span) == length &&
            memcmp(w->bytes + field.span.begin, w->next_gap->name, length) == 0) {
            out->gap = w->next_gap;
        }
    }
    return out->gap || (w->location && span_size(out->raw_data) >= SMALLEST_EXTERNAL_TENSOR);
}

static weir_status put_moved(writer *w, const moved_tensor *tensor) {
    size_t size = span_size(tensor->raw_data);
    if (tensor->gap) {
        TRY(weir_shape_bytes(&tensor->gap->shape, &size));
        w->next_gap = tensor->gap->next;
    }
    wire_span rest = tensor->message;
    wire_field field;
    for (uint64_t at = rest.begin; wire_next(w->skeleton, &rest, &field); at = rest.begin) {
        if (field.tag == BYTES_FIELD(TENSOR_RAW_DATA)) continue;
        buffer_add(w->scratch, w->bytes + at, rest.begin - at);
    }
    int file = w->location && size >= SMALLEST_EXTERNAL_TENSOR ? DATA_FILE : MODEL_FILE;
    if (file == DATA_FILE) {
        refer_to_data_file(w, size);
    } else {
        wire_put_length(w->scratch, TENSOR_RAW_DATA, size);
    }
    size_t head_size = w->scratch->size;
    wire_put_length(w->scratch, GRAPH_INITIALIZER, head_size + (file == MODEL_FILE ? size : 0));
    TRY(buffer_status(w->scratch));
    TRY(put(w, MODEL_FILE, w->scratch->bytes + head_size, w->scratch->size - head_size));
    w->scratch->size = head_size;
    TRY(put_scratch(w));
    return tensor->gap ? put_gap(w, file, tensor->gap, size)
                       : put(w, file, w->bytes + tensor->raw_data.begin, size);
}

static weir_status put_graph(writer *w, wire_span rest) {
    uint64_t unwritten = rest.begin;
    wire_field field;
    for (uint64_t at = rest.begin; wire_next(w->skeleton, &rest, &field); at = rest.begin) {
        moved_tensor tensor;
        if (field.tag != BYTES_FIELD(GRAPH_INITIALIZER) || !is_moved(w, field.span, &tensor))
            continue;
        TRY(put_span(w, (wire_span){unwritten, at}));
        TRY(put_moved(w, &tensor));
        unwritten = rest.begin;
    }
    return put_span(w, (wire_span){unwritten, rest.end});
}

/* `ended` receives the writer as it is afterwards. */
static weir_status put_model(writer w, writer *ended) {
    wire_span rest = {0, w.skeleton->size};
    wire_field field;
    for (uint64_t at = 0; wire_next(w.skeleton, &rest, &field); at = rest.begin) {
        if (field.tag != BYTES_FIELD(MODEL_GRAPH)) {
            TRY(put_span(&w, (wire_span){at, rest.begin}));
            continue;
        }
        writer measured = w;
        memset(measured.files, 0, sizeof measured.files);
        TRY(put_graph(&measured, field.span));
        wire_put_length(w.scratch, MODEL_GRAPH, measured.sizes[MODEL_FILE] - w.sizes[MODEL_FILE]);
        TRY(put_scratch(&w));
        TRY(put_graph(&w, field.span));
    }
    *ended = w;
    return w.skeleton->status;
}

static weir_status write_files(writer *w, char *const paths[FILE_COUNT]) {
    writer ended;
    TRY(put_model(*w, &ended));
    if (ended.sizes[MODEL_FILE] > LARGEST_MODEL_FILE) {
        const char *slash = strrchr(paths[DATA_FILE], '/');
        w->location = slash ? slash + 1 : paths[DATA_FILE];
        TRY(put_model(*w, &ended));
    }
    if (ended.sizes[MODEL_FILE] > LARGEST_MODEL_FILE) {
        return fail(WEIR_UNSUPPORTED, "%s would be past 2 GiB even with external data",
                    paths[MODEL_FILE]);
    }
    size_t count = w->location ? FILE_COUNT : 1;
    for (size_t i = 0; i < count; i++)
        TRY(staged_file_create(paths[i], ended.sizes[i], &w->files[i]));
    TRY(put_model(*w, &ended));
    return staged_files_publish_durably(w->files, count);
}

weir_status onnx_write_trained(const trainable *model, const weight_lookup *weights,
                               const char *stem) {
    const onnx_skeleton *skeleton = model->source;
    wire_file file = {-1, (const void *)skeleton->file.bytes, .size = skeleton->file.size};
    byte_buffer scratch = {0}, names[FILE_COUNT] = {0};
    buffer_print(&names[MODEL_FILE], "%s.onnx", stem);
    buffer_print(&names[DATA_FILE], "%s.onnx.data", stem);
    char *const paths[] = {names[MODEL_FILE].bytes, names[DATA_FILE].bytes};
    writer w = {skeleton->file.bytes, &file, weights, skeleton->gaps, .scratch = &scratch};
    weir_status status =
        paths[MODEL_FILE] && paths[DATA_FILE] ? write_files(&w, paths) : fail_no_memory();
    for (int i = 0; i < FILE_COUNT; i++) {
        staged_file_free(w.files[i]);
        free(paths[i]);
    }
    free(scratch.bytes);
    return status;
}
