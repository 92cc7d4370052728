/* Why a request is refused. Functions of the server return false once they have filled one in. */
#ifndef WEIR_API_SERVER_PROTOCOL_PROBLEM_H
#define WEIR_API_SERVER_PROTOCOL_PROBLEM_H

#include <stdbool.h>

#include <weir/status.h>

typedef enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_UNKNOWN_ENCODING = 415,
    HTTP_INTERNAL = 500,
    HTTP_UNAVAILABLE = 503
} http_status;

typedef struct problem {
    http_status status; /* 0 while there is none. */
    char text[1024];
} problem;

/* Keeps the first problem. */
void problem_set(problem *problem, http_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The HTTP status for a failure of Weir's. */
http_status http_status_of(weir_status status);

/* Macros, so that compilers and analysers see the result. */
#define refuse_with(problem, ...) (problem_set(problem, __VA_ARGS__), false)
#define refuse(problem, ...) refuse_with(problem, HTTP_BAD_REQUEST, __VA_ARGS__)
#define refuse_no_memory(problem) refuse_with(problem, HTTP_UNAVAILABLE, "out of host memory")

/* Whether a call to Weir succeeded; if not, its message becomes the problem. */
static inline bool succeeded(weir_status status, problem *problem) {
    return status == WEIR_OK ||
           refuse_with(problem, http_status_of(status), "%s", weir_last_error());
}

#endif
