#include "engine/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A plain array needs no allocation to report a lack of memory, and no destructor. */
static _Thread_local char message[ERROR_MESSAGE_CAPACITY];

__attribute__((format(printf, 1, 0))) static void compose(const char *format, va_list arguments,
                                                          const char *cause) {
    char text[ERROR_MESSAGE_CAPACITY];
    int written = vsnprintf(text, sizeof text, format, arguments);
    size_t length = written < 0 ? 0 : (size_t)written;
    if (cause && length < sizeof text) {
        length += (size_t)snprintf(text + length, sizeof text - length, ": %s", cause);
    }
    if (length >= sizeof text) {
        length = sizeof text - 1;
        memset(text + length - 3, '.', 3);
    }
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        message[i] = byte < 0x20 || byte == 0x7f ? '?' : text[i];
    }
    message[length] = '\0';
}

void error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, NULL);
    va_end(arguments);
}

void error_prefix(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, message);
    va_end(arguments);
}

void error_clear(void) {
    message[0] = '\0';
}

void error_set_errno(int code, const char *format, ...) {
    char buffer[128];
    const char *cause = strerror_r(code, buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    compose(format, arguments, cause);
    va_end(arguments);
}

const char *weir_last_error(void) {
    return message;
}

weir_status weir_set_error(weir_status status, const char *text) {
    return fail(status, "%s", text ? text : weir_status_name(status));
}

const char *weir_status_name(weir_status status) {
    switch (status) {
    case WEIR_OK: return "ok";
    case WEIR_FAILED: return "failed";
    case WEIR_INVALID_ARGUMENT: return "invalid argument";
    case WEIR_NO_MEMORY: return "out of memory";
    case WEIR_IO_ERROR: return "input or output error";
    case WEIR_CORRUPT: return "corrupt file";
    case WEIR_UNSUPPORTED: return "unsupported";
    case WEIR_UNAVAILABLE: return "unavailable";
    case WEIR_CLOSED: return "engine closed";
    case WEIR_CANCELLED: return "cancelled";
    case WEIR_DEVICE_FAULT: return "device fault";
    case WEIR_TIMED_OUT: return "timed out";
    case WEIR_BUSY: return "busy";
    }
    return "unknown status";
}
