/* The requests that wait, in groups that can share a batch. Under the batcher's lock. */
#ifndef WEIR_API_BATCHER_QUEUE_H
#define WEIR_API_BATCHER_QUEUE_H

#include "api/batcher/request.h"

typedef struct request_queue {
    const weir_batcher_options *options;
    const batch_layout *layout;
    list groups;
    list accepted;       /* Those that wait or run, oldest first. */
    size_t count, bytes; /* Of those that wait. */
    instant next_sweep;  /* None of those is cancelled or late before this. */
    weir_ticket last_ticket;
} request_queue;

void request_queue_init(request_queue *queue, const weir_batcher_options *options,
                        const batch_layout *layout);

/* Gives the request its ticket. WEIR_BUSY past the bounds. */
weir_status request_queue_add(request_queue *queue, request *added);

/* For one that was taken: it has its old place again. */
void request_queue_put_back(request_queue *queue, request *taken);

/* Forgets a request, whether it waits or was taken. */
void request_queue_remove(request_queue *queue, request *removed);

void request_queue_cancel(request_queue *queue, weir_ticket ticket);

/* These move requests to `taken`. */

/* Fails those that are cancelled or late, or sets the late ones back if the options say so. */
void request_queue_sweep(request_queue *queue, instant now, list *taken);

/* Fails all that wait, with the calling thread's message. */
void request_queue_fail_all(request_queue *queue, weir_status status, list *taken);

/* Takes the most urgent batch that is due at `now`, which may be NEVER. If there is none, it
 * returns when one will be. */
instant request_queue_take_batch(request_queue *queue, instant now, list *taken);

/* `time` and so many microseconds, or NEVER if that is past counting. */
instant instant_after(instant time, uint64_t microseconds);

#endif
