/* The calls that give a batcher work, and take it back. */
#include <stdlib.h>

#include "api/batcher/batch.h"
#include "api/batcher/runner.h"

static void schedule(const weir_batcher_options *options, const weir_request *given,
                     request *request) {
    bool is_level = given->priority >= 1 && given->priority <= (uint64_t)options->priority_levels;
    request->level = is_level ? (int)given->priority : options->default_priority;
    request->arrival = clock_now();
    uint64_t timeout = given->timeout_us ? given->timeout_us : options->default_timeout_us;
    if (timeout) request->deadline = instant_after(request->arrival, timeout);
}

/* With the lock. */
static weir_status enqueue(weir_batcher *batcher, request *request, weir_ticket *ticket) {
    TRY(batcher_check_open(batcher));
    TRY(request_queue_add(&batcher->queue, request));
    weir_status status = runners_stir(batcher);
    if (status != WEIR_OK) {
        request_queue_remove(&batcher->queue, request);
        return status;
    }
    batcher->unanswered++;
    if (ticket) *ticket = request->ticket;
    return WEIR_OK;
}

weir_status weir_batcher_submit(weir_batcher *batcher, const weir_request *given,
                                weir_ticket *ticket) {
    if (ticket) *ticket = 0;
    if (!batcher || !given) return fail_null_argument();
    weir_request whole;
    TRY(struct_import(&whole, sizeof whole, given, offsetof(weir_request, user) + sizeof whole.user,
                      "weir_request"));
    if (!whole.done) return fail(WEIR_INVALID_ARGUMENT, "the request's done function is NULL");
    weir_engine *engine = batcher->engine;
    TRY(engine_enter(engine));
    request *made = NULL;
    weir_status status = request_create(&batcher->layout, &whole, false, &made);
    if (made) schedule(&batcher->options, &whole, made);
    pthread_mutex_lock(&batcher->lock);
    if (made) status = enqueue(batcher, made, ticket);
    if (status != WEIR_OK) statistics_add_refusal(&batcher->statistics, status);
    pthread_mutex_unlock(&batcher->lock);
    if (made && status != WEIR_OK) weir_response_release(&made->response);
    engine_leave(engine);
    return status;
}

void weir_batcher_cancel(weir_batcher *batcher, weir_ticket ticket) {
    if (!batcher || engine_is_inherited(batcher->engine)) return;
    pthread_mutex_lock(&batcher->lock);
    request_queue_cancel(&batcher->queue, ticket);
    (void)runners_stir(batcher);
    pthread_mutex_unlock(&batcher->lock);
}

static int is_cancelling(void *user) {
    const weir_batcher *batcher = user;
    return batcher->cancelling;
}

/* The runs are in flight together, so that each takes a slot of its own. */
static weir_status warm_instance(weir_batcher *batcher, const batcher_instance *instance,
                                 const weir_request *given) {
    batch *batches = calloc((size_t)instance->seats, sizeof *batches);
    if (!batches) return fail_no_memory();
    weir_run_options options = {sizeof options, .interrupted = is_cancelling, .user = batcher};
    weir_status status = WEIR_OK;
    int count = 0;
    while (status == WEIR_OK && count < instance->seats) {
        request *made;
        status = request_create(&batcher->layout, given, true, &made);
        if (status != WEIR_OK) break;
        batch *next = &batches[count++];
        batch_init(next, batcher->engine, &batcher->layout);
        list_append(&next->requests, &made->link);
        status = batch_submit(next, instance->model, &options);
    }
    for (batch *each = batches; each < batches + count; each++) {
        if (status == WEIR_OK) status = batch_finish(each);
        batch_clear(each);
        weir_response_release(&REQUEST_OF(each->requests.next)->response);
    }
    free(batches);
    return status;
}

weir_status weir_batcher_warm_up(weir_batcher *batcher, const weir_host_data *inputs,
                                 size_t input_count) {
    if (!batcher) return fail_null_argument();
    TRY(engine_enter(batcher->engine));
    const weir_request given = {.inputs = inputs, .input_count = input_count};
    weir_status status = weir_batcher_check(batcher);
    for (size_t i = 0; status == WEIR_OK && i < batcher->instance_count; i++) {
        status = warm_instance(batcher, &batcher->instances[i], &given);
    }
    engine_leave(batcher->engine);
    return status;
}
