/* Growing byte buffers, which draw on a budget that all requests share. */
#ifndef WEIR_API_SERVER_PROTOCOL_BUFFER_H
#define WEIR_API_SERVER_PROTOCOL_BUFFER_H

#include <stdatomic.h>
#include <string.h>

#include "api/server/protocol/problem.h"

typedef struct budget {
    size_t limit;
    atomic_size_t held;
} budget;

/* Whether `bytes` more would fit just now. Any thread. */
bool budget_admits(budget *budget, size_t bytes, problem *problem);

/* One thread at a time. Start with a zeroed one that names its budget. */
typedef struct buffer {
    budget *budget;
    char *data;
    size_t size, capacity;
    bool failed; /* An append found no memory. */
} buffer;

/* Makes room for `more` bytes, within the budget. It takes more than that, to grow less often,
 * but then no more than `expected` in all. */
bool buffer_reserve(buffer *buffer, size_t more, size_t expected, problem *problem);

/* Makes room even past the budget, since an accepted request must get its answer. */
bool buffer_overdraw(buffer *buffer, size_t more);

/* Where `more` bytes may be written, as by buffer_overdraw, or NULL. The caller adds to `size`. */
static inline char *buffer_room(buffer *buffer, size_t more) {
    bool fits = buffer->data && buffer->capacity - buffer->size >= more;
    return fits || buffer_overdraw(buffer, more) ? buffer->data + buffer->size : NULL;
}

static inline void buffer_append(buffer *buffer, const void *bytes, size_t size) {
    char *to = size ? buffer_room(buffer, size) : NULL;
    if (!to) return;
    memcpy(to, bytes, size);
    buffer->size += size;
}

static inline void buffer_print(buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

/* Leaves it empty and ready for use. */
void buffer_free(buffer *buffer);

#endif
