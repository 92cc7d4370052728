/* An accepted request. It becomes its own response, so that an answer needs no memory. */
#ifndef WEIR_API_BATCHER_REQUEST_H
#define WEIR_API_BATCHER_REQUEST_H

#include <stdatomic.h>

#include "api/batcher/layout.h"
#include "engine/base/clock.h"
#include "memory/list.h"

typedef struct batch_times {
    instant began, gathered, computed, scattered;
} batch_times;

typedef struct request {
    weir_response response;
    char *message;           /* The response's, unless that is static. */
    weir_host_data *outputs; /* One allocation, with their names and elements. */
    void (*done)(void *user, weir_response *response);
    void *user;

    /* These lie after the struct. Inputs are in the model's order. */
    weir_shape *shapes;
    const void **data;
    size_t *wanted, wanted_count;
    int64_t rows, length; /* 1 without batching, and 0 without padding. */
    size_t bytes;

    weir_ticket ticket;
    int level;
    instant arrival, deadline;
    atomic_bool cancelled;
    size_t most_in_batch; /* Requests. It shrinks each time that a batch with this one fails. */
    bool is_waiting;
    struct request_group *group;
    list link;          /* In its group, or else with whoever is to answer it. */
    list accepted_link; /* Until its answer is settled. */
} request;

#define REQUEST_OF(member) CONTAINER_OF(member, request, link)

/* Checks names, types and shapes. With `allow_zeros` an input needs no data. The result ends with
 * weir_response_release. */
weir_status request_create(const batch_layout *layout, const weir_request *given, bool allow_zeros,
                           request **out);

/* Makes the response a failure, with the calling thread's message. */
void request_fail(request *request, weir_status status);

/* Fails if it has been cancelled, or its deadline is before `now`. */
weir_status request_check_wanted(const request *request, instant now);

#endif
