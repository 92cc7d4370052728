/* The stages of shutdown. Each destroys only what no later stage needs. */
#include "engine/shutdown.h"

#include "engine/base/log.h"
#include "engine/blame.h"
#include "engine/devices.h"
#include "engine/export.h"
#include "engine/intake.h"
#include "engine/memory_report.h"
#include "engine/parking.h"
#include "engine/resource.h"
#include "engine/runtime.h"
#include "engine/trace/trace.h"
#include "engine/var.h"
#include "engine/wait.h"

static void for_each_device(weir_engine *engine, void (*step)(device *device)) {
    pthread_mutex_unlock(&engine->lock);
    for (int i = 0; i < engine->gpu_count; i++) step(engine->gpus[i]);
    step(engine->cpu);
    pthread_mutex_lock(&engine->lock);
}

static void refuse_new_work(weir_engine *engine) {
    if (engine->phase != PHASE_OPEN) return;
    engine->phase = PHASE_DRAINING;
    intake_drain(engine, false);
    engine_begin_draining(engine);
    engine_signal_change(engine);
}

/* Reports its progress now and then, for an exiting thread that wonders whether to wait on. */
static bool await(weir_engine *engine, bool (*done)(const weir_engine *engine), instant deadline) {
    while (!done(engine) && !runtime.halted) {
        instant now = clock_now();
        if (now >= deadline) return false;
        size_t pending = engine->pending_work + engine->pending_frees;
        cond_wait_until(&engine->changed, &engine->lock, MIN(deadline, now + NS_PER_SECOND));
        if (engine->pending_work + engine->pending_frees != pending) runtime.progress++;
    }
    return done(engine);
}

static bool is_drained(const weir_engine *engine) {
    return !engine->pending_work && !engine->calls;
}

static bool is_idle(const weir_engine *engine) {
    return !engine->pending_work && !engine->pending_frees;
}

static bool is_closed(const weir_engine *engine) {
    return engine->closed;
}

static void drain_tasks(weir_engine *engine) {
    await(engine, is_drained, NEVER);
    engine->phase = PHASE_REFUSING;
}

static void wait_for_frees(weir_engine *engine) {
    await(engine, is_idle, NEVER);
    /* Neither the engine's own caches nor exports are the caller's leaks. */
    attachments_destroy_all(engine);
    await(engine, is_idle, NEVER);
    exports_detach(engine);
    /* Whatever is held now, the caller has leaked. Lent memory goes back all the same. */
    count_leaks(engine);
    LIST_FOR_EACH (link, &engine->vars) var_return_loan(CONTAINER_OF(link, weir_var, link));
    await(engine, is_idle, NEVER);
}

static void destroy_plans(weir_engine *engine) {
    resources_destroy_all(engine);
    await(engine, is_idle, NEVER);
}

/* After the plans, whose owners may hold communicators. */
static void destroy_communicators(weir_engine *engine) {
    communicators_destroy_all(engine);
    await(engine, is_idle, NEVER);
    for_each_device(engine, device_close_collective_lane);
}

/* Each worker destroys its own handles as it ends, and those may refer to what its device shares.
 */
static void join_workers(weir_engine *engine) {
    parking_stop(engine);
    for_each_device(engine, device_join_threads);
}

static void destroy_shared_handles(weir_engine *engine) {
    for_each_device(engine, device_destroy_locals);
}

static void destroy_pools(weir_engine *engine) {
    LIST_FOR_EACH (link, &engine->vars) CONTAINER_OF(link, weir_var, link)->block = NULL;
    for_each_device(engine, device_destroy_pools);
}

static void destroy_devices(weir_engine *engine) {
    device *gpus[MAX_GPUS], *cpu = engine->cpu;
    int count = engine->gpu_count;
    for (int i = 0; i < count; i++) gpus[i] = engine->gpus[i];
    engine->gpu_count = 0;
    engine->cpu = NULL;
    pthread_mutex_unlock(&engine->lock);
    while (count) device_destroy(gpus[--count]);
    device_destroy(cpu);
    pthread_mutex_lock(&engine->lock);
}

/* The pools behind variables and tensors last until the caller has released the last of those. */
static void destroy_object_pools(weir_engine *engine) {
    object_pool_free(&engine->task_pool);
    object_pool_free(&engine->access_pool);
    object_pool_free(&engine->completion_pool);
    object_pool_free(&engine->waiter_pool);
}

static const struct stage {
    const char *name;
    void (*run)(weir_engine *engine); /* Entered and left with the lock held. */
} stages[] = {
    {"refuse new work", refuse_new_work},
    {"drain or cancel tasks", drain_tasks},
    {"wait for pending frees", wait_for_frees},
    {"destroy plans", destroy_plans},
    {"destroy communicators", destroy_communicators},
    {"destroy workers' handles and join workers", join_workers},
    {"finish the trace", trace_finish},
    {"destroy devices' shared handles", destroy_shared_handles},
    {"destroy pools", destroy_pools},
    {"destroy events, streams and contexts", destroy_devices},
    {"destroy object pools", destroy_object_pools},
};

static void run_stages(weir_engine *engine) {
    engine->closing = true;
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        if (runtime.halted) return;
        log_note("shutdown: %s", stages[i].name);
        stages[i].run(engine);
        runtime.progress++;
    }
    engine->phase = PHASE_CLOSED;
    engine->closed = true;
    engine_signal_change(engine);
}

static void cancel(weir_engine *engine) {
    engine->cancelling = true;
}

bool engine_shut_down(weir_engine *engine, weir_close_mode mode) {
    if (runtime.halted) return false; /* Its lock may never come free. */
    pthread_mutex_lock(&engine->lock);
    if (mode == WEIR_CLOSE_CANCEL) cancel(engine);
    if (!engine->closing) run_stages(engine);
    bool closed = await(engine, is_closed, NEVER);
    pthread_mutex_unlock(&engine->lock);
    return closed;
}

weir_status engine_drain_until(weir_engine *engine, instant deadline) {
    pthread_mutex_lock(&engine->lock);
    engine->close_deadline = deadline;
    refuse_new_work(engine);
    weir_status status = WEIR_OK;
    if (!await(engine, is_drained, deadline) && engine->phase == PHASE_DRAINING) {
        status = blame_engine(engine);
        engine->close_deadline = 0;
        cancel(engine);
    }
    pthread_mutex_unlock(&engine->lock);
    return status;
}

void engine_cancel(weir_engine *engine) {
    pthread_mutex_lock(&engine->lock);
    cancel(engine);
    pthread_mutex_unlock(&engine->lock);
}
