#include "engine/fault.h"

#include <stdio.h>

#include "engine/device/gpu.h"
#include "engine/device/name.h"
#include "engine/devices.h"
#include "engine/intake.h"
#include "engine/stream.h"

void device_condemn(device *device) {
    if (device->fault) return;
    error_prefix("%s has faulted, and this process cannot use it again",
                 device_name(device->id).text);
    device->fault = failure_capture(WEIR_DEVICE_FAULT);
    pthread_cond_signal(&device->poll_wanted);
}

void device_condemn_as_stuck(device *device) {
    engine_lock(device->engine);
    device->streams[COLLECTIVE_STREAM].stuck = true;
    device_condemn(device);
    engine_unlock(device->engine);
}

/* A dead context refuses every call, and making an event disturbs no stream. */
static bool is_dead(const device *device) {
    weir_status status = gpu.enter(device->context);
    if (status == WEIR_OK) {
        void *event;
        status = gpu.create_event(&event);
        if (status == WEIR_OK) gpu.destroy_event(event);
        gpu.leave();
    }
    return status == WEIR_DEVICE_FAULT;
}

failure *device_probe(device *device) {
    bool dead = device->context && is_dead(device);
    engine_lock(device->engine);
    if (dead) device_condemn(device);
    failure *fault = device->fault;
    engine_unlock(device->engine);
    return fault;
}

void task_look_for_fault(task *task) {
    const failure *fault = device_probe(task->device);
    if (!fault || failure_report(task->failure) == WEIR_DEVICE_FAULT) return;
    char symptom[ERROR_MESSAGE_CAPACITY];
    snprintf(symptom, sizeof symptom, "%s", weir_last_error());
    failure_report(fault);
    failure_release(task->failure);
    task->failure = failure_capture(fail_within(WEIR_DEVICE_FAULT, "%s", symptom));
}

static void add_unless_good(const weir_engine *engine, int timeline, uint64_t tick,
                            fence_set *sources) {
    if (tick > timeline_stream(engine, timeline)->last_good) fence_set_add(sources, timeline, tick);
}

void task_find_sources(weir_engine *engine, task *task) {
    fence_set sources;
    sources.members = 0;
    for (const var_access *access = task->accesses; access; access = access->next_of_task) {
        const var_fences *fences = access->var->fences;
        if (access->var->scratch || fences->write_timeline == NO_TIMELINE) continue;
        if (timeline_device(engine, fences->write_timeline) != task->device) {
            add_unless_good(engine, fences->write_timeline, fences->write_tick, &sources);
        }
        for (uint64_t rest = fences->sources.members; rest;) {
            int timeline = take_timeline(&rest);
            add_unless_good(engine, timeline, fences->sources.ticks[timeline], &sources);
        }
    }
    if (!sources.members) return;
    task->sources = object_pool_take(&engine->fence_pool);
    if (task->sources) {
        *task->sources = sources;
    } else {
        fences_wait(engine, &sources);
    }
}

weir_status weir_engine_check_device(weir_engine *engine, weir_device id) {
    if (!engine) return fail_null_argument();
    TRY(engine_open_device(engine, id));
    TRY(engine_enter(engine));
    weir_status status = failure_report(device_probe(device_lookup(engine, id)));
    engine_leave(engine);
    return status;
}
