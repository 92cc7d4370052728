/* Bytes that grow at their end. A zeroed buffer is empty, and its owner frees `bytes`. */
#ifndef WEIR_GRAPH_FORMATS_BUFFER_H
#define WEIR_GRAPH_FORMATS_BUFFER_H

#include "engine/base/util.h"

typedef struct byte_buffer {
    char *bytes;
    size_t size, capacity;
    bool out_of_memory; /* Sticky: nothing more is added. */
} byte_buffer;

/* Adds `size` bytes for the caller to fill, or gives NULL. */
void *buffer_extend(byte_buffer *buffer, size_t size);
void buffer_add(byte_buffer *buffer, const void *bytes, size_t size);
void buffer_print(byte_buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

static inline weir_status buffer_status(const byte_buffer *buffer) {
    return buffer->out_of_memory ? fail_no_memory() : WEIR_OK;
}

#endif
