#include "graph/formats/onnx/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

weir_status wire_read_at(int descriptor, uint64_t offset, void *to, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            return fail(WEIR_IO_ERROR, "the file shrank while it was being read; load it again "
                                       "once nothing is writing to it");
        } else if (errno != EINTR) {
            return fail_errno(WEIR_IO_ERROR, errno, "cannot read the file");
        }
    }
    return WEIR_OK;
}

weir_status wire_read(const wire_file *file, uint64_t offset, void *to, size_t size) {
    if (!file->bytes) return wire_read_at(file->descriptor, offset, to, size);
    memcpy(to, file->bytes + offset, size);
    return WEIR_OK;
}

void wire_copy(wire_file *file, wire_span span, void *to) {
    size_t size = span_size(span);
    if (file->status != WEIR_OK || size == 0) return;
    if (file->bytes || size > sizeof file->window) {
        file->status = wire_read(file, span.begin, to, size);
        return;
    }
    if (span.begin < file->window_begin || span.end > file->window_begin + file->window_size) {
        file->window_begin = span.begin;
        file->window_size = MIN(sizeof file->window, file->size - span.begin);
        file->status = wire_read_at(file->descriptor, span.begin, file->window, file->window_size);
    }
    if (file->status == WEIR_OK) memcpy(to, file->window + (span.begin - file->window_begin), size);
}

/* Cuts `size` bytes off the front of `parent`. */
static wire_span take(wire_file *file, wire_span *parent, uint64_t size) {
    if (size <= span_size(*parent)) {
        parent->begin += size;
        return (wire_span){parent->begin - size, parent->begin};
    }
    if (parent->end == file->size) {
        wire_fail(file, WEIR_CORRUPT,
                  "the file is truncated: it ends after %" PRIu64 " bytes, at least %" PRIu64
                  " too soon",
                  file->size, size - span_size(*parent));
    } else {
        wire_fail(file, WEIR_CORRUPT,
                  "the file is corrupt: the field at byte %" PRIu64 " runs past what holds it",
                  parent->begin);
    }
    return (wire_span){0};
}

static uint64_t take_fixed(wire_file *file, wire_span *parent, size_t size) {
    uint64_t value = 0;
    wire_copy(file, take(file, parent, size), &value);
    return value;
}

static uint64_t take_varint(wire_file *file, wire_span *parent) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_fixed(file, parent, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    wire_fail(file, WEIR_CORRUPT,
              "the file is corrupt: the number before byte %" PRIu64 " is longer than 10 bytes",
              parent->begin);
    return 0;
}

static size_t fixed_size(wire_type type) {
    return type == WIRE_FIXED32 ? 4 : type == WIRE_FIXED64 ? 8 : 0;
}

static uint64_t take_number(wire_file *file, wire_span *parent, wire_type type) {
    if (type == WIRE_VARINT) return take_varint(file, parent);
    return take_fixed(file, parent, fixed_size(type));
}

bool wire_next_number(wire_file *file, wire_span *run, wire_type type, uint64_t *value) {
    if (file->status != WEIR_OK || span_size(*run) == 0) return false;
    *value = take_number(file, run, type);
    return file->status == WEIR_OK;
}

bool wire_next(wire_file *file, wire_span *message, wire_field *field) {
    uint64_t start = message->begin, tag;
    if (!wire_next_number(file, message, WIRE_VARINT, &tag)) return false;
    wire_type type = (wire_type)(tag & 7);
    bool known_type = type == WIRE_BYTES || type == WIRE_VARINT || fixed_size(type);
    if (!known_type || tag >> 3 == 0 || tag > UINT32_MAX) {
        wire_fail(file, WEIR_CORRUPT, "the file is corrupt: no field starts at byte %" PRIu64,
                  start);
        return false;
    }
    *field = (wire_field){.tag = (uint32_t)tag, .span.begin = message->begin};
    if (type == WIRE_BYTES) {
        field->span = take(file, message, take_varint(file, message));
    } else {
        field->value = take_number(file, message, type);
        field->span.end = message->begin;
    }
    return file->status == WEIR_OK;
}

size_t wire_numbers(wire_file *file, wire_span message, uint32_t tag, void *to, size_t width,
                    size_t capacity) {
    wire_type type = (wire_type)(tag & 7);
    size_t count = 0;
    for (wire_field field; wire_next(file, &message, &field);) {
        if (field.tag != tag && field.tag != BYTES_FIELD(tag >> 3)) continue;
        if (width && width == fixed_size(type) && count < capacity) {
            size_t whole = MIN(span_size(field.span) / width, capacity - count);
            wire_copy(file, take(file, &field.span, whole * width), (char *)to + count * width);
            count += whole;
        }
        for (uint64_t value; wire_next_number(file, &field.span, type, &value); count++) {
            if (count < capacity) memcpy((char *)to + count * width, &value, width);
        }
    }
    return count;
}
