#include "api/server/protocol/buffer.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_ANSWER_BYTES = 512 };

static bool refuse_past_budget(const budget *budget, size_t bytes, problem *problem) {
    if (bytes > budget->limit) {
        return refuse_with(problem, HTTP_TOO_LARGE,
                           "the request needs %zu bytes, but all requests together may hold %zu "
                           "(--http-max-held-size)",
                           bytes, budget->limit);
    }
    return refuse_with(problem, HTTP_UNAVAILABLE,
                       "the server is busy: its requests may hold %zu bytes together "
                       "(--http-max-held-size); try again",
                       budget->limit);
}

bool budget_admits(budget *budget, size_t bytes, problem *problem) {
    return atomic_load(&budget->held) + bytes <= budget->limit ||
           refuse_past_budget(budget, bytes, problem);
}

/* The growth has been charged, and is refunded on failure. */
static bool resize(buffer *buffer, size_t capacity) {
    char *data = realloc(buffer->data, capacity);
    if (!data) {
        atomic_fetch_sub(&buffer->budget->held, capacity - buffer->capacity);
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_reserve(buffer *buffer, size_t more, size_t expected, problem *problem) {
    size_t needed = buffer->size + more;
    if (needed <= buffer->capacity) return true;
    budget *budget = buffer->budget;
    size_t capacity = MAX(needed, MIN(2 * buffer->capacity, MIN(expected, budget->limit)));
    size_t growth = capacity - buffer->capacity;
    if (atomic_fetch_add(&budget->held, growth) + growth > budget->limit) {
        atomic_fetch_sub(&budget->held, growth);
        return refuse_past_budget(budget, needed, problem);
    }
    return resize(buffer, capacity) || refuse_no_memory(problem);
}

bool buffer_overdraw(buffer *buffer, size_t more) {
    if (buffer->failed) return false;
    size_t capacity = MAX(buffer->size + more, buffer->capacity / 2 * 3 + FIRST_ANSWER_BYTES);
    atomic_fetch_add(&buffer->budget->held, capacity - buffer->capacity);
    buffer->failed = !resize(buffer, capacity);
    return !buffer->failed;
}

void buffer_free(buffer *buffer) {
    if (buffer->capacity) atomic_fetch_sub(&buffer->budget->held, buffer->capacity);
    free(buffer->data);
    *buffer = (struct buffer){.budget = buffer->budget};
}
