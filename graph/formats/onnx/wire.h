/* Protobuf's wire format, read from a file through a small window. Nothing is mapped, so weights go
 * straight to where they will stay, and a file that shrinks gives an error and not a signal. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_WIRE_H
#define WEIR_GRAPH_FORMATS_ONNX_WIRE_H

#include "engine/base/util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are stored");

typedef struct wire_file {
    int descriptor;
    const unsigned char *bytes; /* If not NULL, the whole file, and there is no descriptor. */
    uint64_t size;
    /* The first failure, whose message is the thread's. After it every read finds nothing. */
    weir_status status;
    uint64_t window_begin, window_size;
    unsigned char window[8192];
} wire_file;

#define wire_fail(file, failure, ...)                                                              \
    ((file)->status == WEIR_OK ? (void)((file)->status = fail(failure, __VA_ARGS__)) : (void)0)

/* Offsets in the file. Reading from a span moves `begin`. */
typedef struct wire_span {
    uint64_t begin, end;
} wire_span;

static inline uint64_t span_size(wire_span span) {
    return span.end - span.begin;
}

typedef enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
} wire_type;

/* A field with the wrong wire type matches no tag, and so is skipped as protobuf skips it. */
#define WIRE_TAG(number, type) ((number) << 3 | (type))
#define VARINT_FIELD(number) WIRE_TAG(number, WIRE_VARINT)
#define BYTES_FIELD(number) WIRE_TAG(number, WIRE_BYTES)
#define FLOAT_FIELD(number) WIRE_TAG(number, WIRE_FIXED32)

typedef struct wire_field {
    uint32_t tag;
    uint64_t value; /* Of a number. */
    wire_span span; /* A number's own bytes too, so it reads as a packed run of one. */
} wire_field;

/* Takes the next field of `message`. False at its end, or on failure. */
bool wire_next(wire_file *file, wire_span *message, wire_field *field);

/* Takes the next number of a packed run. False at its end, or on failure. */
bool wire_next_number(wire_file *file, wire_span *run, wire_type type, uint64_t *value);

/* Copies the span's bytes. */
void wire_copy(wire_file *file, wire_span span, void *to);

/* Counts the values of a repeated number, packed or not, and stores the low `width` bytes of each
 * of the first `capacity`. */
size_t wire_numbers(wire_file *file, wire_span message, uint32_t tag, void *to, size_t width,
                    size_t capacity);

/* Reads `size` bytes that are inside the file, past its window. */
weir_status wire_read(const wire_file *file, uint64_t offset, void *to, size_t size);

/* Reads exactly `size` bytes of any file. */
weir_status wire_read_at(int descriptor, uint64_t offset, void *to, size_t size);

#endif
