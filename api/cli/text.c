#include "api/cli/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

enum { LINE_CAPACITY = 8192, WIDEST_COLUMN = 48 };

/* Returns the length that was written. `capacity` is at least 4. */
__attribute__((format(printf, 3, 0))) static size_t
format_or_cut(char *text, size_t capacity, const char *format, va_list arguments) {
    int length = vsnprintf(text, capacity, format, arguments);
    if (length >= 0 && (size_t)length < capacity) return (size_t)length;
    memcpy(text + capacity - sizeof "...", "...", sizeof "...");
    return capacity - 1;
}

void phrase_add(phrase *phrase, const char *format, ...) {
    size_t room = sizeof phrase->text - phrase->length;
    if (room < sizeof "...") return;
    va_list arguments;
    va_start(arguments, format);
    phrase->length += format_or_cut(phrase->text + phrase->length, room, format, arguments);
    va_end(arguments);
}

phrase port_phrase(const weir_port *port) {
    phrase result = {0};
    phrase_add(&result, "%s [", weir_dtype_name(port->shape.dtype));
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = port->dim_names[axis];
        if (axis) phrase_add(&result, ", ");
        if (port->shape.dims[axis] >= 0) {
            phrase_add(&result, "%" PRId64, port->shape.dims[axis]);
        } else {
            phrase_add(&result, "%s", name && *name ? name : "?");
        }
    }
    phrase_add(&result, "]");
    return result;
}

phrase shape_phrase(const weir_shape *shape) {
    return port_phrase(&(weir_port){.shape = *shape});
}

phrase bytes_phrase(size_t bytes) {
    phrase result = {0};
    const char *unit = "KMGT";
    double amount = (double)bytes / 1024;
    for (; amount >= 1024 && unit[1]; unit++) amount /= 1024;
    if (bytes < 1024) {
        phrase_add(&result, "%zu B", bytes);
    } else {
        phrase_add(&result, "%.1f %ciB", amount, *unit);
    }
    return result;
}

phrase duration_phrase(double seconds) {
    int64_t whole = (int64_t)(seconds + 0.5);
    phrase result = {0};
    phrase_add(&result, "%" PRId64 ":%02d:%02d", whole / 3600, (int)(whole / 60 % 60),
               (int)(whole % 60));
    return result;
}

phrase devices_phrase(const weir_device *devices, size_t count) {
    phrase result = {0};
    for (size_t i = 0; i < count; i++) {
        if (i) phrase_add(&result, ",");
        if (devices[i].kind == WEIR_CPU) {
            phrase_add(&result, "cpu");
        } else {
            phrase_add(&result, "cuda:%d", devices[i].index);
        }
    }
    return result;
}

static size_t utf8_decode(const char *text, uint32_t *out) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *out = bytes[0];
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    *out = code;
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_length(const char *text) {
    uint32_t code;
    return utf8_decode(text, &code);
}

/* Controls, line separators, and the marks that reverse the direction of what follows. */
static bool acts_on_terminal(uint32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void print_line(FILE *stream, const char *format, ...) {
    char text[LINE_CAPACITY] = "", escaped[4 * LINE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    format_or_cut(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t end = 0;
    for (const char *at = text; *at;) {
        uint32_t code;
        size_t length = utf8_decode(at, &code);
        if (length && !acts_on_terminal(code)) {
            memcpy(escaped + end, at, length);
            end += length;
            at += length;
        } else {
            end += snprintf(escaped + end, sizeof escaped - end, "\\x%02x", (unsigned char)*at++);
        }
    }
    escaped[end++] = '\n';
    fwrite(escaped, 1, end, stream);
}

int column_width(int width, const char *text) {
    int length = (int)strnlen(text, WIDEST_COLUMN);
    return length > width ? length : width;
}
