/* Making a batcher, its health, and its end. */
#include "api/batcher/batcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/batcher/options.h"
#include "api/batcher/runner.h"
#include "api/model/model.h"
#include "engine/wait.h"

static void destroy(weir_batcher *batcher) {
    pthread_cond_destroy(&batcher->stirred);
    pthread_cond_destroy(&batcher->emptied);
    pthread_mutex_destroy(&batcher->lock);
    region_free(&batcher->memory);
    free(batcher);
}

static void drop_owner(weir_batcher *batcher) {
    if (atomic_fetch_sub(&batcher->owners, 1) == 1) destroy(batcher);
}

static void release_instances(void *user) {
    weir_batcher *batcher = user;
    for (size_t i = 0; i < batcher->instance_count; i++) {
        weir_model_release(batcher->instances[i].model);
    }
    drop_owner(batcher);
}

void batcher_unlock_and_leave(weir_batcher *batcher) {
    bool last = --batcher->users == 0;
    pthread_mutex_unlock(&batcher->lock);
    if (!last) return;
    resource_release(batcher->resource);
    drop_owner(batcher);
}

static void begin_closing(weir_batcher *batcher, weir_close_mode mode) {
    batcher->closing = true;
    if (mode == WEIR_CLOSE_CANCEL) batcher->cancelling = true;
    (void)runners_stir(batcher);
}

void weir_batcher_release(weir_batcher *batcher) {
    if (!batcher || engine_is_inherited(batcher->engine)) return;
    pthread_mutex_lock(&batcher->lock);
    begin_closing(batcher, WEIR_CLOSE_DRAIN);
    batcher_unlock_and_leave(batcher);
}

static void release_handle(void *batcher) {
    weir_batcher_release(batcher);
}

static const resource_type batcher_type = {release_instances, release_handle};

weir_status weir_batcher_close(weir_batcher *batcher, weir_close_mode mode, double seconds) {
    if (!batcher) return fail_null_argument();
    if (mode != WEIR_CLOSE_DRAIN && mode != WEIR_CLOSE_CANCEL) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_close_mode", (int)mode);
    }
    instant deadline;
    TRY(deadline_after(seconds, &deadline));
    TRY(engine_refuse_inherited(batcher->engine));
    if (seconds > 0) TRY(engine_refuse_in_task(batcher->engine, "waiting for a batcher"));
    pthread_mutex_lock(&batcher->lock);
    begin_closing(batcher, mode);
    while (batcher->unanswered && cond_wait_until(&batcher->emptied, &batcher->lock, deadline)) {
    }
    size_t left = batcher->unanswered;
    pthread_mutex_unlock(&batcher->lock);
    return left ? fail(WEIR_TIMED_OUT, "%zu requests are not yet answered", left) : WEIR_OK;
}

weir_status batcher_check_open(const weir_batcher *batcher) {
    if (batcher->closing) return fail(WEIR_CLOSED, "the batcher has been closed");
    if (batcher->lost_count < batcher->instance_count) return WEIR_OK;
    return fail(WEIR_DEVICE_FAULT, "%s", batcher->fault);
}

bool batcher_finds_lost(weir_batcher *batcher, batcher_instance *instance) {
    if (!model_is_staged(instance->model)) return false;
    char before[ERROR_MESSAGE_CAPACITY]; /* A run's own failure, which must outlast the question. */
    snprintf(before, sizeof before, "%s", weir_last_error());
    weir_device device = instance->model->options.device;
    if (weir_engine_check_device(batcher->engine, device) != WEIR_DEVICE_FAULT) {
        error_set("%s", before);
        return false;
    }
    pthread_mutex_lock(&batcher->lock);
    if (!batcher->lost_count) snprintf(batcher->fault, FAULT_CAPACITY, "%s", weir_last_error());
    batcher->lost_count += !instance->lost;
    instance->lost = true;
    (void)runners_stir(batcher);
    pthread_mutex_unlock(&batcher->lock);
    return true;
}

weir_status weir_batcher_check(weir_batcher *batcher) {
    if (!batcher) return fail_null_argument();
    TRY(engine_enter(batcher->engine));
    for (size_t i = 0; i < batcher->instance_count; i++) {
        (void)batcher_finds_lost(batcher, &batcher->instances[i]);
    }
    pthread_mutex_lock(&batcher->lock);
    weir_status status = batcher_check_open(batcher);
    if (status == WEIR_OK && batcher->lost_count) {
        status = fail(WEIR_DEVICE_FAULT, "%s", batcher->fault);
    }
    pthread_mutex_unlock(&batcher->lock);
    engine_leave(batcher->engine);
    return status;
}

static bool are_same_ports(const weir_port *a, const weir_port *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const weir_shape *x = &a[i].shape, *y = &b[i].shape;
        if (strcmp(a[i].name, b[i].name) != 0 || x->dtype != y->dtype || x->rank != y->rank ||
            memcmp(x->dims, y->dims, (size_t)x->rank * sizeof *x->dims) != 0) {
            return false;
        }
    }
    return true;
}

static weir_status check_instances(weir_model *const *instances, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!instances[i]) return fail(WEIR_INVALID_ARGUMENT, "instance %zu is NULL", i);
        if (instances[i]->engine != instances[0]->engine) {
            return fail(WEIR_INVALID_ARGUMENT, "instance %zu belongs to another engine", i);
        }
        const weir_model_info *a = &instances[0]->info, *b = &instances[i]->info;
        if (a->input_count != b->input_count || a->output_count != b->output_count ||
            a->depends_on_data != b->depends_on_data ||
            !are_same_ports(a->inputs, b->inputs, a->input_count) ||
            !are_same_ports(a->outputs, b->outputs, a->output_count)) {
            return fail(WEIR_INVALID_ARGUMENT, "instance %zu is not the same model as the first",
                        i);
        }
    }
    return WEIR_OK;
}

static weir_status set_up(weir_batcher *batcher, weir_model *const *instances,
                          const weir_batcher_options *given) {
    region *memory = &batcher->memory;
    weir_batcher_options *options = &batcher->options;
    TRY(batcher_options_resolve(given, memory, options));
    TRY(layout_create(instances[0], options, memory, &batcher->layout));
    options->padding = NULL;
    request_queue_init(&batcher->queue, options, &batcher->layout);
    batcher->instances = REGION_NEW(memory, batcher_instance, batcher->instance_count);
    batcher->statistics.by_size =
        REGION_NEW(memory, weir_batch_stats, (size_t)MAX(options->max_batch_size, 1));
    if (!batcher->instances || !batcher->statistics.by_size) return fail_no_memory();
    TRY(resource_create(batcher->engine, (weir_device){WEIR_CPU, 0}, &batcher_type, batcher,
                        &batcher->resource));
    for (size_t i = 0; i < batcher->instance_count; i++) {
        model_retain(instances[i]);
        int seats = options->batches_in_flight;
        batcher->instances[i] = (batcher_instance){
            .model = instances[i], .seats = seats ? seats : instances[i]->options.slots};
    }
    return WEIR_OK;
}

static weir_status create(weir_model *const *instances, size_t count,
                          const weir_batcher_options *options, weir_batcher **out) {
    TRY(check_instances(instances, count));
    weir_batcher *batcher = malloc(sizeof *batcher);
    if (!batcher) return fail_no_memory();
    *batcher = (weir_batcher){.engine = instances[0]->engine,
                              .instance_count = count,
                              .owners = 2,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .stirred = PTHREAD_COND_INITIALIZER,
                              .emptied = PTHREAD_COND_INITIALIZER,
                              .users = 1};
    weir_status status = set_up(batcher, instances, options);
    if (status == WEIR_OK) {
        *out = batcher;
    } else {
        destroy(batcher);
    }
    return status;
}

weir_status weir_batcher_create(weir_model *const *instances, size_t instance_count,
                                const weir_batcher_options *options, weir_batcher **out) {
    if (out) *out = NULL;
    if (!instances || !out) return fail_null_argument();
    if (!instance_count) return fail(WEIR_INVALID_ARGUMENT, "a batcher needs an instance");
    if (!instances[0]) return fail(WEIR_INVALID_ARGUMENT, "instance 0 is NULL");
    weir_engine *engine = instances[0]->engine;
    TRY(engine_enter(engine));
    weir_status status = create(instances, instance_count, options, out);
    engine_leave(engine);
    return status;
}
