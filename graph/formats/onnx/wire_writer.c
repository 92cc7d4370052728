#include "graph/formats/onnx/wire_writer.h"

#include <string.h>

#define MAX_VARINT_BYTES 10

static void put_varint(byte_buffer *out, uint64_t value) {
    unsigned char bytes[MAX_VARINT_BYTES];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) bytes[count++] = (unsigned char)(value | 0x80);
    bytes[count++] = (unsigned char)value;
    buffer_add(out, bytes, count);
}

void wire_put_number(byte_buffer *out, int field, uint64_t value) {
    put_varint(out, VARINT_FIELD((uint64_t)field));
    put_varint(out, value);
}

void wire_put_float(byte_buffer *out, int field, float value) {
    put_varint(out, FLOAT_FIELD((uint64_t)field));
    buffer_add(out, &value, sizeof value);
}

void wire_put_length(byte_buffer *out, int field, uint64_t size) {
    put_varint(out, BYTES_FIELD((uint64_t)field));
    put_varint(out, size);
}

void wire_put_bytes(byte_buffer *out, int field, const void *bytes, size_t size) {
    wire_put_length(out, field, size);
    buffer_add(out, bytes, size);
}

void wire_put_text(byte_buffer *out, int field, const char *text) {
    wire_put_bytes(out, field, text, strlen(text));
}

void wire_enclose(byte_buffer *out, int field, size_t start) {
    size_t end = out->size;
    wire_put_length(out, field, end - start);
    if (out->out_of_memory) return;
    char head[2 * MAX_VARINT_BYTES];
    size_t head_size = out->size - end;
    memcpy(head, out->bytes + end, head_size);
    memmove(out->bytes + start + head_size, out->bytes + start, end - start);
    memcpy(out->bytes + start, head, head_size);
}

void wire_put_span(byte_buffer *out, wire_file *file, wire_span span) {
    void *place = buffer_extend(out, span_size(span));
    if (place) wire_copy(file, span, place);
}

void wire_put_tensor_head(byte_buffer *out, const char *name, const weir_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        wire_put_number(out, TENSOR_DIMS, (uint64_t)shape->dims[axis]);
    wire_put_number(out, TENSOR_TYPE, shape->dtype);
    if (name) wire_put_text(out, TENSOR_NAME, name);
}
