#include "graph/formats/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *buffer_extend(byte_buffer *buffer, size_t size) {
    if (buffer->out_of_memory) return NULL;
    if (size >= buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + buffer->size / 2 + size + 256;
        char *larger = realloc(buffer->bytes, capacity);
        buffer->out_of_memory = !larger;
        if (!larger) return NULL;
        buffer->bytes = larger;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void buffer_add(byte_buffer *buffer, const void *bytes, size_t size) {
    void *place = buffer_extend(buffer, size);
    if (place && size) memcpy(place, bytes, size);
}

void buffer_print(byte_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *place = buffer_extend(buffer, length); /* There is always room for a terminator. */
    if (!place) return;
    va_start(arguments, format);
    vsnprintf(place, length + 1, format, arguments);
    va_end(arguments);
}
