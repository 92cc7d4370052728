/* The errors and warnings of a load. */
#ifndef WEIR_API_SERVER_REPOSITORY_MESSAGES_H
#define WEIR_API_SERVER_REPOSITORY_MESSAGES_H

#include <stdbool.h>

#include <jansson.h>

#include <weir/status.h>

#define RETURN_IF_FAILED(call)                                                                     \
    do {                                                                                           \
        weir_status failed_with = (call);                                                          \
        if (failed_with != WEIR_OK) return failed_with;                                            \
    } while (0)

/* Sets weir_last_error, which may be among the arguments. */
void cause_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Macros, so that compilers and analysers see the result. */
#define because(result, ...) (cause_set(__VA_ARGS__), (result))
#define invalid(...) because(WEIR_INVALID_ARGUMENT, __VA_ARGS__)
#define no_memory() because(WEIR_NO_MEMORY, "out of host memory")

/* Appends to an array of strings, unless it is there already. */
weir_status warning_add(json_t *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

bool is_utf8(const char *text);

/* A JSON string, with '?' for each byte that is not UTF-8. NULL is a lack of memory. */
json_t *string_from_bytes(const char *text);

#endif
