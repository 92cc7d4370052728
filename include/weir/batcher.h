/* The dynamic batcher: it joins requests along axis 0, runs them on one or more instances of a
 * model, and gives each its own rows of the outputs. See docs/batching.md. */
#ifndef WEIR_BATCHER_H
#define WEIR_BATCHER_H

#include <weir/model.h>

#define WEIR_MAX_BATCH_SIZE 65536
#define WEIR_MAX_PRIORITY_LEVELS 1024

typedef struct weir_batcher weir_batcher;

/* Names one request of one batcher, for ever. Never 0. */
typedef uint64_t weir_ticket;

/* An axis that holds a request's length. Axis 0 is the batch, so `axis` is at least 1. */
typedef struct weir_padded_axis {
    const char *name; /* Of an input or an output. */
    int axis;
    double value; /* What fills an input, converted to its type. */
} weir_padded_axis;

typedef enum weir_timeout_action {
    WEIR_TIMEOUT_REJECT = 0, /* The request is answered with WEIR_TIMED_OUT. */
    WEIR_TIMEOUT_DELAY = 1   /* It goes behind all the requests that are still in time. */
} weir_timeout_action;

/* Read only during weir_batcher_create. Sizes count rows, and a request is never split. */
typedef struct weir_batcher_options {
    size_t struct_size;
    /* 0: no batching. Each request runs whole, and its shapes need have no batch axis. */
    int max_batch_size;
    /* A batch leaves at once on reaching one of these sizes, or the largest. */
    const int *preferred_sizes;
    size_t preferred_size_count;
    /* Otherwise it leaves when its oldest request has waited this long. */
    uint64_t queue_delay_us;

    /* Levels run from 1, the most urgent, to this. 0: priorities are ignored. */
    int priority_levels;
    int default_priority; /* 0: the least urgent level. */
    /* For requests that give none. 0: none. */
    uint64_t default_timeout_us;
    weir_timeout_action timeout_action;

    /* Bounds on the requests that wait, and on their input bytes. A request that finds the queue
     * empty is within the latter, whatever its size. 0: 1,024 requests, and 256 MiB. */
    size_t max_queue_size;
    size_t max_queue_bytes;
    /* Batches in flight on each instance, at most 64. 0: the instance's slots. */
    int batches_in_flight;

    /* Lets requests of different lengths share a batch, which is right only if the model masks
     * the padding. All of a request's padded axes must have one length. Outputs are trimmed back
     * along the axes that are listed for them, or that the model names as it does a padded one. */
    const weir_padded_axis *padding;
    size_t padding_count;
    /* The longest length of each bucket, rising. Requests share a batch within a bucket, and those
     * past the last are not padded. None: Weir's own buckets. */
    const int64_t *buckets;
    size_t bucket_count;
} weir_batcher_options;

/* Row-major elements in host memory. As an input they need no alignment. */
typedef struct weir_host_data {
    const char *name;
    weir_shape shape;
    const void *data;
    size_t bytes; /* Exactly what the shape takes. */
} weir_host_data;

/* Filled by Weir, and only ever extended at its end. All that it points to lasts until
 * weir_response_release, even if the batcher or the engine has gone. */
typedef struct weir_response {
    weir_status status;
    const char *message; /* The cause of a failure, or "". */
    /* Those that were asked for, in that order, aligned to their type. None on failure. */
    size_t output_count;
    const weir_host_data *outputs;
    size_t batch_size; /* The rows of the batch that it ran in; 0 if it did not run. */
} weir_response;

typedef struct weir_request {
    size_t struct_size;
    /* Each of the model's inputs, once. Their `data` is lent until `done` is called; all else is
     * read only during the submit. */
    const weir_host_data *inputs;
    size_t input_count;
    /* The names of the outputs that are wanted. None: all of them, in the model's order. */
    const char *const *outputs;
    size_t output_count;
    /* 0, or a level that the batcher lacks: its default. */
    uint64_t priority;
    /* For the wait in the queue and, if the model depends on data, the run. 0: the default. */
    uint64_t timeout_us;
    /* Called exactly once, on an engine thread, perhaps before the submit has returned. It owns
     * `response`. It may submit, cancel and release, but must not wait. */
    void (*done)(void *user, weir_response *response);
    void *user;
} weir_request;

typedef struct weir_duration {
    uint64_t count;
    uint64_t ns;
} weir_duration;

/* Counts since the batcher was made, but for the last three. Warm-ups are left out. A request is
 * counted before its `done` is called. */
typedef struct weir_batcher_stats {
    size_t struct_size;
    weir_duration success, failure; /* Requests, from submit to answer. */
    /* The failures by reason. Rejected: the queue was full or closed, or the request timed out.
     * Invalid: refused at submit for what it held. Backend: its run failed. */
    uint64_t rejected, cancelled, invalid, backend_failures;
    /* The parts of `success`. Each request counts the whole of its batch's times. */
    weir_duration queue, compute_input, compute_infer, compute_output;
    uint64_t rows;              /* Of the successes. Without batching a request is one row. */
    uint64_t executions;        /* Batches that succeeded. */
    uint64_t last_inference_ms; /* Since the Unix epoch. 0: none yet. */
    uint64_t pending;           /* Requests that wait now. */
    uint64_t pending_bytes;
} weir_batcher_stats;

/* The batches of one size that succeeded. */
typedef struct weir_batch_stats {
    uint64_t batch_size;
    uint64_t count;
    uint64_t compute_input_ns, compute_infer_ns, compute_output_ns;
} weir_batch_stats;

/* `instances` are loads of one model, on any devices of one engine. The batcher keeps them, so the
 * caller may release its own handles. With batching, a model whose inputs and outputs do not all
 * follow axis 0 is refused, by the name of one, and so is one that is seen to compute across rows.
 * `options` may be NULL. Any thread. */
WEIR_API weir_status weir_batcher_create(weir_model *const *instances, size_t instance_count,
                                         const weir_batcher_options *options, weir_batcher **out);

/* Queues a request, and never waits for model work. On any result but WEIR_OK `done` is never
 * called. WEIR_BUSY: the queue is full. WEIR_CLOSED: the batcher or its engine is closing.
 * WEIR_DEVICE_FAULT: every instance is lost. WEIR_INVALID_ARGUMENT: a bad name, type or shape, or
 * too many rows. `ticket` may be NULL, and is set before `done` can be called. Any thread. */
WEIR_API weir_status weir_batcher_submit(weir_batcher *batcher, const weir_request *request,
                                         weir_ticket *ticket);

/* The request is answered with WEIR_CANCELLED: soon if it waits, else when its batch ends. Does
 * nothing to one whose answer is under way or past. Never waits. Any thread. */
WEIR_API void weir_batcher_cancel(weir_batcher *batcher, weir_ticket ticket);

/* Never blocks. Any thread. */
WEIR_API void weir_response_release(weir_response *response);

/* Runs `inputs` once for each batch in flight of every instance, and waits, so that the first
 * requests of that shape find plans, kernels and memory ready. An input whose `data` is NULL is
 * zeros. Any thread; inside a task it waits as weir_var_wait does. */
WEIR_API weir_status weir_batcher_warm_up(weir_batcher *batcher, const weir_host_data *inputs,
                                          size_t input_count);

/* WEIR_OK while every instance can take work. WEIR_DEVICE_FAULT, with the cause, once the device
 * of one is lost: the others go on, and when none is left the requests that wait fail.
 * WEIR_CLOSED once closing has begun. It waits for no work. Any thread. */
WEIR_API weir_status weir_batcher_check(weir_batcher *batcher);

/* Any thread, after a close too. */
WEIR_API weir_status weir_batcher_get_stats(weir_batcher *batcher, weir_batcher_stats *out);

/* Fills at most `capacity` entries of `out`, one for each size that has run, rising, and sets
 * `count` to how many it filled. There are at most max_batch_size, or 1. Any thread. */
WEIR_API weir_status weir_batcher_get_batch_stats(weir_batcher *batcher, weir_batch_stats *out,
                                                  size_t capacity, size_t *count);

/* Refuses new requests, and waits until every accepted one has been answered. A drain runs those
 * that wait, with no queue delay; a cancel answers them with WEIR_CANCELLED and interrupts loops.
 * After `seconds`, which may be 0 or INFINITY, it returns WEIR_TIMED_OUT, and the closing goes on.
 * It may be called again, and a cancel may follow a drain. Any thread, but inside one of the
 * engine's tasks or in `done` only with 0 seconds. */
WEIR_API weir_status weir_batcher_close(weir_batcher *batcher, weir_close_mode mode,
                                        double seconds);

/* Never blocks: accepted requests drain first, and then the instances are let go. No other call on
 * `batcher` may be under way. Any thread. */
WEIR_API void weir_batcher_release(weir_batcher *batcher);

#endif
