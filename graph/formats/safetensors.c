#include "graph/formats/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/buffer.h"
#include "graph/formats/mxnet/json.h"
#include "graph/formats/staged_file.h"

#define METADATA_KEY "__metadata__"
#define WIDEST_ELEMENT 8

static const char *const type_names[] = {
    [WEIR_BOOL] = "BOOL",   [WEIR_UINT8] = "U8",      [WEIR_INT8] = "I8",
    [WEIR_UINT16] = "U16",  [WEIR_INT16] = "I16",     [WEIR_UINT32] = "U32",
    [WEIR_INT32] = "I32",   [WEIR_UINT64] = "U64",    [WEIR_INT64] = "I64",
    [WEIR_FLOAT16] = "F16", [WEIR_BFLOAT16] = "BF16", [WEIR_FLOAT32] = "F32",
    [WEIR_FLOAT64] = "F64",
};

int safetensors_by_name(const void *a, const void *b) {
    return strcmp(((const safetensor *)a)->name, ((const safetensor *)b)->name);
}

static int by_place(const void *a, const void *b) {
    const safetensor *first = a, *second = b;
    if (first->offset != second->offset) return first->offset < second->offset ? -1 : 1;
    return (first->bytes > second->bytes) - (first->bytes < second->bytes);
}

typedef struct header_reader {
    json_reader json;
    byte_buffer metadata, tensors;
    /* Of the tensor at hand. */
    safetensor tensor;
    int64_t bounds[2];
    int bound_count;
} header_reader;

static weir_status read_entry(void *user, const char *key) {
    header_reader *r = user;
    safetensors_entry entry = {.key = key};
    TRY(json_name(&r->json, &entry.value));
    buffer_add(&r->metadata, &entry, sizeof entry);
    return buffer_status(&r->metadata);
}

static weir_status read_size(void *user) {
    header_reader *r = user;
    weir_shape *shape = &r->tensor.shape;
    if (shape->rank == WEIR_MAX_RANK) {
        return fail(WEIR_UNSUPPORTED, "its rank is past the limit of %d", WEIR_MAX_RANK);
    }
    return json_whole_number(&r->json, INT64_MAX, &shape->dims[shape->rank++]);
}

static weir_status read_bound(void *user) {
    header_reader *r = user;
    if (r->bound_count == 2) return fail(WEIR_CORRUPT, "it has more than two offsets");
    return json_whole_number(&r->json, INT64_MAX, &r->bounds[r->bound_count++]);
}

static weir_status read_property(void *user, const char *key) {
    header_reader *r = user;
    if (strcmp(key, "shape") == 0) return json_read_array(&r->json, read_size, r);
    if (strcmp(key, "data_offsets") == 0) return json_read_array(&r->json, read_bound, r);
    if (strcmp(key, "dtype") != 0) return json_skip(&r->json);
    const char *name;
    TRY(json_name(&r->json, &name));
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (!type_names[i] || strcmp(name, type_names[i]) != 0) continue;
        r->tensor.shape.dtype = (weir_dtype)i;
        return WEIR_OK;
    }
    return fail(WEIR_UNSUPPORTED, "the type \"%.100s\" is not supported", name);
}

static weir_status read_tensor(header_reader *r, const char *name) {
    r->tensor = (safetensor){.name = name};
    r->bound_count = 0;
    TRY(json_read_object(&r->json, read_property, r));
    if (!r->tensor.shape.dtype || r->bound_count != 2) {
        return fail(WEIR_CORRUPT, "it lacks its type or its offsets");
    }
    if (weir_shape_bytes(&r->tensor.shape, &r->tensor.bytes) != WEIR_OK) return WEIR_CORRUPT;
    if (r->bounds[1] - r->bounds[0] != (int64_t)r->tensor.bytes) {
        return fail(WEIR_CORRUPT, "it has %" PRId64 " bytes, but its shape needs %zu",
                    r->bounds[1] - r->bounds[0], r->tensor.bytes);
    }
    r->tensor.offset = (size_t)r->bounds[0];
    buffer_add(&r->tensors, &r->tensor, sizeof r->tensor);
    return buffer_status(&r->tensors);
}

static weir_status read_member(void *user, const char *key) {
    header_reader *r = user;
    if (strcmp(key, METADATA_KEY) == 0) return json_read_object(&r->json, read_entry, r);
    weir_status status = read_tensor(r, key);
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "tensor \"%.200s\"", key);
}

static weir_status check_cover(safetensors_header *header, size_t data_bytes) {
    qsort(header->tensors, header->tensor_count, sizeof *header->tensors, by_place);
    size_t end = 0;
    for (size_t i = 0; i < header->tensor_count; end += header->tensors[i++].bytes) {
        if (header->tensors[i].offset == end) continue;
        return fail(WEIR_CORRUPT, "tensor \"%.200s\" does not begin where another ends",
                    header->tensors[i].name);
    }
    if (end > data_bytes) {
        return fail(WEIR_CORRUPT, "the file is truncated: it lacks its last %zu bytes",
                    end - data_bytes);
    }
    if (end < data_bytes) {
        return fail(WEIR_CORRUPT, "%zu bytes follow the last tensor", data_bytes - end);
    }
    qsort(header->tensors, header->tensor_count, sizeof *header->tensors, safetensors_by_name);
    for (size_t i = 1; i < header->tensor_count; i++) {
        if (safetensors_by_name(&header->tensors[i - 1], &header->tensors[i]) != 0) continue;
        return fail(WEIR_CORRUPT, "tensor \"%.200s\" is there twice", header->tensors[i].name);
    }
    return WEIR_OK;
}

static void *keep(region *memory, const byte_buffer *buffer) {
    void *copy = region_alloc(memory, buffer->size, 1);
    return copy && buffer->size ? memcpy(copy, buffer->bytes, buffer->size) : copy;
}

static weir_status parse_header(header_reader *r, safetensors_header *out) {
    weir_status status = json_read_object(&r->json, read_member, r);
    if (status == WEIR_OK) status = json_end(&r->json);
    if (status != WEIR_OK) return fail_within(status, "the header");
    *out = (safetensors_header){
        keep(r->json.memory, &r->metadata), r->metadata.size / sizeof *out->metadata,
        keep(r->json.memory, &r->tensors), r->tensors.size / sizeof *out->tensors};
    return out->metadata && out->tensors ? WEIR_OK : fail_no_memory();
}

static weir_status read_length(byte_source *source, uint64_t *length) {
    char start[sizeof *length + 1];
    if (source->size < sizeof start) {
        return fail(WEIR_CORRUPT, "the file is truncated: it has only %zu bytes", source->size);
    }
    TRY(source_take(source, start, sizeof start));
    source->position--;
    memcpy(length, start, sizeof *length);
    if (start[sizeof *length] != '{' || *length > SAFETENSORS_MAX_HEADER_BYTES) {
        return fail(WEIR_CORRUPT, "this is not a safetensors file");
    }
    if (*length <= source->size - source->position) return WEIR_OK;
    return fail(WEIR_CORRUPT, "the file is truncated: it ends inside its header");
}

weir_status safetensors_read_header(byte_source *source, region *memory, safetensors_header *out) {
    uint64_t length;
    TRY(read_length(source, &length));
    char *text = region_alloc(memory, length, 1);
    if (!text) return fail_no_memory();
    TRY(source_take(source, text, length));
    header_reader r = {.json = {memory, text, text, .end = text + length}};
    weir_status status = parse_header(&r, out);
    free(r.metadata.bytes);
    free(r.tensors.bytes);
    return status == WEIR_OK ? check_cover(out, source->size - source->position) : status;
}

static void put_string(byte_buffer *out, const char *text) {
    buffer_add(out, "\"", 1);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            buffer_print(out, "\\u%04x", *text);
        } else {
            buffer_add(out, text, 1);
        }
    }
    buffer_add(out, "\"", 1);
}

/* Wider elements come first, so that every tensor is aligned. */
static size_t place_tensors(const safetensors_header *header, size_t *offsets) {
    size_t end = 0;
    for (size_t width = WIDEST_ELEMENT; width; width /= 2) {
        for (size_t i = 0; i < header->tensor_count; i++) {
            if (weir_dtype_size(header->tensors[i].shape.dtype) != width) continue;
            offsets[i] = end;
            end += header->tensors[i].bytes;
        }
    }
    return end;
}

static weir_status put_header(byte_buffer *out, const safetensors_header *header,
                              const size_t *offsets) {
    uint64_t length = 0;
    buffer_add(out, &length, sizeof length);
    buffer_print(out, "{\"" METADATA_KEY "\":{");
    for (size_t i = 0; i < header->metadata_count; i++) {
        if (i) buffer_print(out, ",");
        put_string(out, header->metadata[i].key);
        buffer_print(out, ":");
        put_string(out, header->metadata[i].value);
    }
    buffer_print(out, "}");
    for (size_t i = 0; i < header->tensor_count; i++) {
        const safetensor *tensor = &header->tensors[i];
        buffer_print(out, ",");
        put_string(out, tensor->name);
        buffer_print(out, ":{\"dtype\":\"%s\",\"shape\":[", type_names[tensor->shape.dtype]);
        for (int axis = 0; axis < tensor->shape.rank; axis++) {
            buffer_print(out, "%s%" PRId64, axis ? "," : "", tensor->shape.dims[axis]);
        }
        buffer_print(out, "],\"data_offsets\":[%zu,%zu]}", offsets[i], offsets[i] + tensor->bytes);
    }
    buffer_print(out, "%-*s", (int)(round_up(out->size + 1, WIDEST_ELEMENT) - out->size), "}");
    TRY(buffer_status(out));
    length = out->size - sizeof length;
    memcpy(out->bytes, &length, sizeof length);
    if (length <= SAFETENSORS_MAX_HEADER_BYTES) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED, "the tensors' names are past the format's limit of 100 MB");
}

static weir_status write_all(staged_file *file, const byte_buffer *start,
                             const safetensors_header *header, const size_t *offsets) {
    TRY(staged_file_write(file, start->bytes, start->size, 0));
    for (size_t i = 0; i < header->tensor_count; i++) {
        const safetensor *tensor = &header->tensors[i];
        TRY(staged_file_write(file, tensor->data, tensor->bytes, start->size + offsets[i]));
    }
    return staged_files_publish_durably(&file, 1);
}

weir_status safetensors_write(const char *path, const safetensors_header *header) {
    size_t *offsets = calloc(header->tensor_count + 1, sizeof *offsets);
    if (!offsets) return fail_no_memory();
    size_t data_bytes = place_tensors(header, offsets);
    byte_buffer start = {0};
    staged_file *file = NULL;
    weir_status status = put_header(&start, header, offsets);
    staged_file_remove_leftovers(path);
    if (status == WEIR_OK) status = staged_file_create(path, start.size + data_bytes, &file);
    if (status == WEIR_OK) status = write_all(file, &start, header, offsets);
    staged_file_free(file);
    free(start.bytes);
    free(offsets);
    return status;
}
