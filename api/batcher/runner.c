#include "api/batcher/runner.h"

#include <stdlib.h>

#include "api/batcher/batch.h"

/* How soon a runner that sleeps notices that its engine is closing. */
#define POLL_NS ((instant)50000000)

typedef struct runner {
    weir_batcher *batcher;
    weir_task_context *task;
    batch batch;  /* Its requests are also those that it is answering. */
    bool attends; /* It counts among the attendants. */
    bool retired;
    size_t answering; /* Callbacks begun, which the batcher still counts as unanswered. */
} runner;

static void set_attending(runner *self, bool attends) {
    self->batcher->attendants += attends - self->attends;
    self->attends = attends;
}

/* The least busy, and among equals each in its turn. */
static batcher_instance *find_seat(const weir_batcher *batcher) {
    batcher_instance *best = NULL;
    for (size_t i = 0; i < batcher->instance_count; i++) {
        batcher_instance *each =
            &batcher->instances[(batcher->next_instance + i) % batcher->instance_count];
        if (!each->lost && each->busy < each->seats && (!best || each->busy < best->busy)) {
            best = each;
        }
    }
    return best;
}

static bool is_giving_up(const weir_batcher *batcher) {
    return batcher->cancelling || batcher->lost_count == batcher->instance_count;
}

/* Otherwise the queue can wait for a batch to end. */
static bool needs_attendant(const weir_batcher *batcher) {
    return batcher->queue.count &&
           (batcher->queue.next_sweep != NEVER || is_giving_up(batcher) || find_seat(batcher));
}

/* Answers the requests that the runner holds. Entered and left with the lock. */
static void answer(runner *self) {
    weir_batcher *batcher = self->batcher;
    list *requests = &self->batch.requests;
    instant now = clock_now();
    LIST_FOR_EACH (link, requests) {
        request *each = REQUEST_OF(link);
        if (!each->group) continue; /* An earlier one's `done` called exit(). */
        if (each->response.status == WEIR_OK) {
            statistics_add_success(&batcher->statistics, each, &self->batch.times);
        } else {
            statistics_add_failure(&batcher->statistics, each->response.status,
                                   now - each->arrival);
        }
        request_queue_remove(&batcher->queue, each);
    }
    pthread_mutex_unlock(&batcher->lock);
    LIST_FOR_EACH (link, requests) {
        request *each = REQUEST_OF(link);
        list_remove(link);
        self->answering++;
        each->done(each->user, &each->response);
    }
    pthread_mutex_lock(&batcher->lock);
    batcher->unanswered -= self->answering;
    self->answering = 0;
    if (!batcher->unanswered) pthread_cond_broadcast(&batcher->emptied);
}

static weir_status check_not_cancelled(const runner *self) {
    if (!self->batcher->cancelling && !weir_task_cancelled(self->task)) return WEIR_OK;
    return fail(WEIR_CANCELLED, "the request was cancelled, as the %s closed",
                self->batcher->cancelling ? "batcher" : "engine");
}

/* A deadline ends a run only if the model depends on data, since no other can go on for ever. */
static weir_status check_wanted(const runner *self, const request *request) {
    const weir_batcher *batcher = self->batcher;
    bool has_deadline = batcher->layout.info->depends_on_data &&
                        batcher->options.timeout_action == WEIR_TIMEOUT_REJECT;
    TRY(check_not_cancelled(self));
    return request_check_wanted(request, has_deadline ? clock_now() : 0);
}

static int is_interrupted(void *user) {
    const runner *self = user;
    LIST_FOR_EACH (link, &self->batch.requests) {
        if (check_wanted(self, REQUEST_OF(link)) != WEIR_OK) return 1;
    }
    return 0;
}

/* With the lock. After a failure the requests go back in batches of half the size, until the one
 * that is to blame fails alone. A fault is not tried again, lest it take the next device too. */
static void settle(runner *self, weir_status status) {
    batch *batch = &self->batch;
    bool retries = batch->count > 1 && status != WEIR_DEVICE_FAULT;
    if (status == WEIR_OK) {
        statistics_add_batch(&self->batcher->statistics, batch->rows, &batch->times);
    } else if (!retries) {
        LIST_FOR_EACH (link, &batch->requests) request_fail(REQUEST_OF(link), status);
    }
    LIST_FOR_EACH (link, &batch->requests) {
        request *each = REQUEST_OF(link);
        weir_status wanted =
            status == WEIR_OK ? request_check_wanted(each, 0) : check_wanted(self, each);
        if (wanted != WEIR_OK) {
            request_fail(each, wanted);
        } else if (status != WEIR_OK && retries) {
            list_remove(link);
            each->most_in_batch = (batch->count + 1) / 2;
            each->response.batch_size = 0;
            request_queue_put_back(&self->batcher->queue, each);
        }
    }
}

/* Entered and left with the lock. */
static void run_batch(runner *self, batcher_instance *instance) {
    weir_batcher *batcher = self->batcher;
    batch *batch = &self->batch;
    pthread_mutex_unlock(&batcher->lock);
    /* If another's work has killed this device, the batch can still go elsewhere. */
    bool is_lost = batcher->instance_count > 1 && batcher_finds_lost(batcher, instance);
    weir_status status = WEIR_OK;
    if (!is_lost) {
        weir_run_options options = {sizeof options, .interrupted = is_interrupted, .user = self};
        status = batch_submit(batch, instance->model, &options);
        if (status == WEIR_OK) status = batch_finish(batch);
        if (status != WEIR_OK && batcher_finds_lost(batcher, instance)) status = WEIR_DEVICE_FAULT;
        batch_clear(batch);
    }
    pthread_mutex_lock(&batcher->lock);
    if (!is_lost) {
        settle(self, status);
        return;
    }
    LIST_FOR_EACH (link, &batch->requests) {
        list_remove(link);
        request_queue_put_back(&batcher->queue, REQUEST_OF(link));
    }
}

/* Takes the requests that are not to run. */
static void take_failures(runner *self, instant now) {
    weir_batcher *batcher = self->batcher;
    weir_status status = check_not_cancelled(self);
    if (status == WEIR_OK && is_giving_up(batcher)) {
        status = fail(WEIR_DEVICE_FAULT, "%s", batcher->fault);
    }
    if (status == WEIR_OK) {
        request_queue_sweep(&batcher->queue, now, &self->batch.requests);
    } else {
        request_queue_fail_all(&batcher->queue, status, &self->batch.requests);
    }
}

/* With the lock. Runs a batch, answers failures or sleeps. False once the runner is not needed. */
static bool take_turn(runner *self) {
    weir_batcher *batcher = self->batcher;
    if (!needs_attendant(batcher)) return false;
    list *requests = &self->batch.requests;
    instant now = clock_now(), due = NEVER;
    take_failures(self, now);
    batcher_instance *instance = list_is_empty(requests) ? find_seat(batcher) : NULL;
    if (instance) {
        bool is_delayed = batcher->options.queue_delay_us && !batcher->closing &&
                          !engine_is_closing(batcher->engine);
        due = request_queue_take_batch(&batcher->queue, is_delayed ? now : NEVER, requests);
    }
    if (list_is_empty(requests)) {
        if (batcher->attendants > 1) {
            pthread_cond_signal(&batcher->stirred); /* The one that stays may sleep too long. */
            return false;
        }
        instant end = MIN(MIN(due, batcher->queue.next_sweep), now + POLL_NS);
        cond_wait_until(&batcher->stirred, &batcher->lock, end);
        return true;
    }

    set_attending(self, false);
    if (instance) {
        instance->busy++;
        batcher->next_instance = (size_t)(instance - batcher->instances) + 1;
        (void)runners_stir(batcher);
        run_batch(self, instance);
    }
    answer(self);
    /* The seat is held through the answers, which bounds the runners if callbacks are slow. */
    if (instance) instance->busy--;
    set_attending(self, true);
    return true;
}

static void retire(runner *self) {
    set_attending(self, false);
    self->batcher->runners--;
    self->retired = true;
}

static weir_status run(weir_task_context *task, void *user) {
    runner *self = user;
    self->task = task;
    pthread_mutex_lock(&self->batcher->lock);
    while (take_turn(self)) {
    }
    retire(self);
    pthread_mutex_unlock(&self->batcher->lock);
    return WEIR_OK;
}

/* The engine may have skipped the task, or ended it because a callback called exit(). */
static void clean_up(void *user, weir_status status) {
    runner *self = user;
    weir_batcher *batcher = self->batcher;
    batch_clear(&self->batch);
    pthread_mutex_lock(&batcher->lock);
    if (!self->retired) {
        retire(self);
        request_queue_fail_all(&batcher->queue, status, &self->batch.requests);
        answer(self);
    }
    free(self);
    batcher_unlock_and_leave(batcher);
}

static weir_status start_runner(weir_batcher *batcher) {
    runner *added = calloc(1, sizeof *added);
    if (!added) return fail_no_memory();
    added->batcher = batcher;
    batch_init(&added->batch, batcher->engine, &batcher->layout);
    weir_task task = {.run = run,
                      .user = added,
                      .name = "batching requests",
                      .lane = WEIR_LANE_BLOCKING,
                      .cleanup = clean_up};
    weir_status status = engine_push_at_once(batcher->engine, &task);
    if (status != WEIR_OK) {
        free(added);
        return status;
    }
    batcher->users++;
    batcher->runners++;
    set_attending(added, true);
    return WEIR_OK;
}

weir_status runners_stir(weir_batcher *batcher) {
    if (batcher->attendants) {
        if (needs_attendant(batcher) || !batcher->queue.count) {
            pthread_cond_signal(&batcher->stirred);
        }
        return WEIR_OK;
    }
    if (!needs_attendant(batcher)) return WEIR_OK;
    weir_status status = start_runner(batcher);
    return batcher->runners ? WEIR_OK : status;
}
