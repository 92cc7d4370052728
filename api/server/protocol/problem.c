#include "api/server/protocol/problem.h"

#include <stdarg.h>
#include <stdio.h>

void problem_set(problem *problem, http_status status, const char *format, ...) {
    if (problem->status) return;
    problem->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}

http_status http_status_of(weir_status status) {
    switch (status) {
    case WEIR_INVALID_ARGUMENT:
    case WEIR_UNSUPPORTED:
    case WEIR_CORRUPT: return HTTP_BAD_REQUEST;
    case WEIR_BUSY:
    case WEIR_CLOSED:
    case WEIR_CANCELLED:
    case WEIR_TIMED_OUT: return HTTP_UNAVAILABLE;
    default: return HTTP_INTERNAL;
    }
}
