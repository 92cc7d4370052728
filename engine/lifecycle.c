#include "engine/lifecycle.h"

#include <stdlib.h>

#include "engine/allocator.h"
#include "engine/devices.h"
#include "engine/intake.h"
#include "engine/resource.h"
#include "engine/runtime.h"
#include "engine/settings.h"
#include "engine/shutdown.h"
#include "engine/tensor.h"
#include "engine/trace/trace.h"
#include "engine/var.h"
#include "engine/wait.h"
#include "engine/worker.h"

static void free_shell(weir_engine *engine) {
    runtime_remove(engine);
    allocators_free(engine);
    weir_memory_report_free(engine->leak_report);
    pthread_cond_destroy(&engine->parking.woken);
    object_pool_free(&engine->var_pool);
    object_pool_free(&engine->fence_pool);
    object_pool_free(&engine->tensor_pool);
    failure_release(engine->first_failure);
    failure_release(engine->trace_failure);
    pthread_cond_destroy(&engine->changed);
    pthread_cond_destroy(&engine->threads_freed);
    pthread_mutex_destroy(&engine->intake.lock);
    pthread_mutex_destroy(&engine->opening);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

weir_status weir_engine_create(const weir_engine_options *options, weir_engine **out) {
    if (!out) return fail_null_argument();
    *out = NULL;
    weir_engine_options settings;
    TRY(settings_resolve(options, &settings));
    TRY(runtime_start());
    weir_engine *engine = aligned_alloc(alignof(weir_engine), sizeof *engine);
    if (!engine) return fail_no_memory();
    *engine = (weir_engine){
        .options = settings,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .intake = {.lock = PTHREAD_MUTEX_INITIALIZER, .words = engine->intake.buffers[0]},
        .shuffle_state = settings.seed,
        .completion_pool = OBJECT_POOL_OF(weir_completion),
        .opening = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .threads_freed = PTHREAD_COND_INITIALIZER,
        .references = 1,
        .free_threads = settings.threads,
        .task_pool = OBJECT_POOL_OF(task),
        .waiter_pool = OBJECT_POOL_OF(waiter),
        .parking.woken = PTHREAD_COND_INITIALIZER,
        .access_pool = OBJECT_POOL_OF(var_access),
        .var_pool = OBJECT_POOL_OF(weir_var),
        .fence_pool = OBJECT_POOL_OF(var_fences),
        .tensor_pool = OBJECT_POOL_OF(weir_tensor),
    };
    list_init(&engine->vars);
    list_init(&engine->resources);
    list_init(&engine->detached);
    list_init(&engine->runtime_link);
    list_init(&engine->fenced);
    list_init(&engine->deferred);
    list_init(&engine->parking.tasks);

    weir_status status = cpu_open(engine);
    if (status == WEIR_OK) {
        engine->intake.queue = &engine->cpu->queues[WEIR_LANE_COMPUTE];
        status = trace_start(engine);
    }
    if (status != WEIR_OK) {
        if (engine->cpu) engine_shut_down(engine, WEIR_CLOSE_DRAIN);
        free_shell(engine);
        return status;
    }
    runtime_add(engine);
    *out = engine;
    return WEIR_OK;
}

void engine_unlock_or_free(weir_engine *engine) {
    bool last = engine->references == 0;
    engine_unlock(engine);
    if (last) free_shell(engine);
}

void engine_unreference(weir_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    engine->references--;
    engine_unlock_or_free(engine);
}

void engine_free_with_handles(weir_engine *engine) {
    if (!engine->closed) return;
    LIST_FOR_EACH (link, &engine->vars) {
        if (CONTAINER_OF(link, weir_var, link)->exported) return;
    }
    engine->references++;
    resources_release_detached(engine);
    LIST_FOR_EACH (link, &engine->vars) var_destroy(CONTAINER_OF(link, weir_var, link));
    free_shell(engine);
}

bool engine_is_inherited(const weir_engine *engine) {
    return engine->inherited;
}

weir_status engine_refuse_inherited(const weir_engine *engine) {
    if (!engine->inherited) return WEIR_OK;
    return fail(WEIR_CLOSED, "the engine belongs to the process that forked this one; create "
                             "another here");
}

weir_status engine_check_open(const weir_engine *engine) {
    if (engine->phase == PHASE_OPEN) return WEIR_OK;
    if (engine->phase == PHASE_DRAINING && !engine->cancelling && thread_engine() == engine) {
        return WEIR_OK;
    }
    TRY(engine_refuse_inherited(engine));
    return fail(WEIR_CLOSED, "the engine has been shut down");
}

weir_status engine_enter(weir_engine *engine) {
    engine_lock(engine);
    weir_status status = engine_check_open(engine);
    engine->calls += status == WEIR_OK;
    engine_unlock(engine);
    return status;
}

void engine_end_call(weir_engine *engine) {
    if (--engine->calls == 0 && engine->phase != PHASE_OPEN) {
        engine_signal_change(engine);
    }
}

void engine_leave(weir_engine *engine) {
    engine_lock(engine);
    engine_end_call(engine);
    engine_unlock(engine);
}

int engine_threads(const weir_engine *engine) {
    return engine->options.threads;
}

bool engine_is_closing(weir_engine *engine) {
    engine_lock(engine);
    bool closing = engine->phase != PHASE_OPEN;
    engine_unlock(engine);
    return closing;
}

bool engine_owns_thread(const weir_engine *engine) {
    return thread_engine() == engine;
}

weir_status engine_refuse_in_task(const weir_engine *engine, const char *call) {
    if (!engine_owns_thread(engine)) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "%s inside one of the engine's own tasks or callbacks could wait for ever; push a "
                "task that depends on the result instead",
                call);
}

weir_status weir_engine_counters(weir_engine *engine, weir_counters *out) {
    if (!engine || !out) return fail_null_argument();
    engine_lock(engine);
    weir_counters counters = engine->counters;
    counters.pending = engine->pending_work + engine->pending_frees;
    engine_unlock(engine);
    return struct_export(out, &counters, sizeof counters, "weir_counters");
}

static weir_status check_closable(const weir_engine *engine, weir_leaks *leaks) {
    if (!engine) return fail_null_argument();
    TRY(engine_refuse_inherited(engine));
    TRY(engine_refuse_in_task(engine, "closing the engine"));
    /* Tried first, so that a wrong struct_size leaves the engine as it was. */
    return leaks ? struct_export(leaks, &(weir_leaks){0}, sizeof *leaks, "weir_leaks") : WEIR_OK;
}

weir_status weir_engine_close(weir_engine *engine, weir_close_mode mode, weir_leaks *leaks) {
    if (mode != WEIR_CLOSE_DRAIN && mode != WEIR_CLOSE_CANCEL) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_close_mode", (int)mode);
    }
    TRY(check_closable(engine, leaks));
    if (!engine_shut_down(engine, mode)) {
        return fail(WEIR_TIMED_OUT, "the process is exiting, and a task or a call has not ended");
    }
    if (leaks) TRY(struct_export(leaks, &engine->leaks, sizeof *leaks, "weir_leaks"));
    return failure_report(engine->trace_failure);
}

weir_status weir_engine_close_within(weir_engine *engine, double seconds, weir_leaks *leaks) {
    instant deadline;
    TRY(deadline_after(seconds, &deadline));
    TRY(check_closable(engine, leaks));
    TRY(engine_drain_until(engine, deadline));
    return weir_engine_close(engine, WEIR_CLOSE_DRAIN, leaks);
}

void weir_engine_destroy(weir_engine *engine) {
    if (!engine || engine->inherited) return;
    if (thread_engine() == engine) {
        runtime_destroy_later(engine);
    } else if (engine_shut_down(engine, WEIR_CLOSE_DRAIN)) {
        engine_unreference(engine);
    }
}
