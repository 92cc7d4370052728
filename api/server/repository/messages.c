#include "api/server/repository/messages.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "api/cli/text.h"

enum { MESSAGE_CAPACITY = 1024 };

void cause_set(const char *format, ...) {
    char text[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    weir_set_error(WEIR_FAILED, text);
}

weir_status warning_add(json_t *warnings, const char *format, ...) {
    char text[MESSAGE_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_t *warning = string_from_bytes(text);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        if (!json_equal(warning, json_array_get(warnings, i))) continue;
        json_decref(warning);
        return WEIR_OK;
    }
    return json_array_append_new(warnings, warning) ? no_memory() : WEIR_OK;
}

static size_t utf8_span(const char *text) {
    size_t span = 0;
    while (text[span] && utf8_length(text + span)) span += utf8_length(text + span);
    return span;
}

bool is_utf8(const char *text) {
    return !text[utf8_span(text)];
}

json_t *string_from_bytes(const char *text) {
    char *copy = strdup(text);
    if (!copy) return NULL;
    for (char *bad = copy + utf8_span(copy); *bad; bad += utf8_span(bad)) *bad = '?';
    json_t *string = json_string(copy);
    free(copy);
    return string;
}
