#include "engine/stream.h"

#include <sched.h>
#include <time.h>

#include "engine/device/gpu.h"
#include "engine/fault.h"
#include "engine/scheduler.h"
#include "engine/wait.h"
#include "engine/worker.h"

/* Short work is seen at once by spinning; long work should not cost a core. */
#define POLLS_BEFORE_SLEEPING 2000
#define POLL_SLEEP_NS 20000
/* Tasks retire only when an event has passed, so even an endless chain needs one now and then. */
#define MAX_UNWANTED_TASKS 4096

static uint64_t completed(const weir_engine *engine, const stream *stream) {
    return atomic_load(&engine->progress.completed[stream->timeline]);
}

/* Takes the lock back after a driver call on one of the device's own streams or events. */
static bool relock_after(device *device, weir_status status) {
    mutex_lock_spinning(&device->engine->lock);
    if (status == WEIR_DEVICE_FAULT) device_condemn(device);
    return status == WEIR_OK;
}

static void want(weir_engine *engine, int timeline, uint64_t tick) {
    stream *stream = timeline_stream(engine, timeline);
    if (tick <= stream->wanted) return;
    stream->wanted = tick;
    pthread_cond_signal(&timeline_device(engine, timeline)->poll_wanted);
}

void fences_want(weir_engine *engine, const fence_set *fences, int own) {
    for (uint64_t rest = fence_set_pending(fences, &engine->progress, own); rest;) {
        int timeline = take_timeline(&rest);
        want(engine, timeline, fences->ticks[timeline]);
    }
}

void streams_want_all(weir_engine *engine) {
    for (int i = 0; i < engine->gpu_count; i++) {
        const device *device = engine->gpus[i];
        for (int j = 0; j < device->queue_count; j++) {
            want(engine, device->streams[j].timeline, device->streams[j].launched);
        }
    }
}

/* The earliest event that covers a wanted tick, or NULL if that has passed or has none. */
static void *event_for(weir_engine *engine, const stream *stream, uint64_t tick) {
    while (stream->marked < tick && completed(engine, stream) < tick) {
        engine_await_change(engine, NULL, NEVER);
    }
    for (uint64_t i = stream->marks_passed; i < stream->marks_made; i++) {
        const mark *mark = &stream->marks[i % MAX_MARKS];
        if (mark->tick < tick) continue;
        return mark->recorded && completed(engine, stream) < tick ? mark->event : NULL;
    }
    return NULL;
}

/* If a mark passes just now and its event is recorded again, this waits for later work of the same
 * stream, which is needless but harmless. A failure condemns nothing: it may be the other GPU's. */
static bool wait_on_device(device *device, const stream *stream, int timeline, uint64_t tick) {
    weir_engine *engine = device->engine;
    void *event = event_for(engine, timeline_stream(engine, timeline), tick);
    const struct device *other = timeline_device(engine, timeline);
    if (!event || other->fault) return false;
    if (other != device) fence_set_add(&device->awaited, timeline, tick);
    engine->counters.stream_waits++;
    pthread_mutex_unlock(&engine->lock);
    weir_status status = gpu.wait(stream->handle, event);
    mutex_lock_spinning(&engine->lock);
    return status == WEIR_OK;
}

void stream_wait_for(device *device, const stream *stream, const fence_set *fences) {
    weir_engine *engine = device->engine;
    for (uint64_t rest = fence_set_pending(fences, &engine->progress, stream->timeline); rest;) {
        int timeline = take_timeline(&rest);
        if (wait_on_device(device, stream, timeline, fences->ticks[timeline])) continue;
        while (completed(engine, timeline_stream(engine, timeline)) < fences->ticks[timeline]) {
            engine_await_change(engine, NULL, NEVER);
        }
    }
}

uint64_t stream_publish(device *device, stream *stream, task *task) {
    task->state = TASK_LAUNCHED;
    list_append(&stream->in_flight, &task->link);
    stream->launched++;
    /* A collective's event must come before the next one, which may wait long for other ranks. */
    if ((task->cleanup && !task->cleanup_may_be_late) || task->failure ||
        task->lane == LANE_COLLECTIVE || stream->launched - stream->wanted >= MAX_UNWANTED_TASKS) {
        want(device->engine, stream->timeline, stream->launched);
    }
    return stream->launched;
}

static bool needs_mark(const device *device, const stream *stream) {
    return stream->wanted > stream->marked && !device->fault;
}

/* The launching worker tries first, so that the event usually comes before its next task. */
void stream_mark_if_wanted(device *device, stream *stream, bool going_idle) {
    weir_engine *engine = device->engine;
    if ((going_idle && engine->draining) || device->fault) {
        want(engine, stream->timeline, stream->launched);
    }
    if (!needs_mark(device, stream) || stream->marking) return;
    if (stream->marks_made - stream->marks_passed == MAX_MARKS) return;

    mark *mark = &stream->marks[stream->marks_made % MAX_MARKS];
    mark->tick = stream->launched;
    stream->marking = true;
    pthread_mutex_unlock(&engine->lock);
    mark->recorded = relock_after(device, gpu.record(stream->handle, mark->event));
    stream->marking = false;
    if (device->fault) return;
    stream->marked = mark->tick;
    stream->marks_made++;
    engine->counters.events_recorded += mark->recorded;
    engine_signal_change(engine);
}

/* Whether each of these has completed, or never will. */
static bool are_settled(const weir_engine *engine, const fence_set *fences) {
    for (uint64_t rest = fences->members; rest;) {
        int timeline = take_timeline(&rest);
        bool good = fences->ticks[timeline] <= timeline_stream(engine, timeline)->last_good;
        if (!good && !timeline_device(engine, timeline)->fault) return false;
    }
    return true;
}

/* Each cleanup runs before its fence passes, so whoever waited for the task finds it done. It stops
 * at a task whose sources are not settled, and returns whether it retired any. */
static bool retire_through(weir_engine *engine, stream *stream, uint64_t last) {
    const uint64_t first = completed(engine, stream) + 1;
    uint64_t tick = first;
    for (; tick <= last; tick++) {
        task *oldest = CONTAINER_OF(stream->in_flight.next, task, link);
        failure *fault = fence_fault(engine, stream->timeline, tick);
        if (oldest->sources) {
            if (!are_settled(engine, oldest->sources)) break;
            if (!fault) fault = fences_fault(engine, oldest->sources);
            object_pool_give(&engine->fence_pool, oldest->sources);
        }
        if (!oldest->failure) oldest->failure = failure_retain(fault);
        void (*cleanup)(void *, weir_status) = oldest->cleanup;
        if (cleanup) {
            oldest->cleanup = NULL; /* It may call exit(), and another thread then goes on here. */
            pthread_mutex_unlock(&engine->lock);
            cleanup(oldest->user, failure_report(oldest->failure));
            mutex_lock_spinning(&engine->lock);
        }
        list_remove(&oldest->link);
        atomic_store(&engine->progress.completed[stream->timeline], tick);
        task_retire(engine, oldest);
    }
    if (tick > first) scheduler_see_progress(engine);
    return tick > first;
}

/* After a fault no event says when memory is free, so nothing may be left running: neither here,
 * nor on another GPU whose work this stream's fences stand for. */
static bool abandon_work(device *device, stream *stream) {
    weir_engine *engine = device->engine;
    uint64_t last = stream->launched;
    if (last == completed(engine, stream) || !are_settled(engine, &device->awaited)) return false;
    if (!stream->stuck) {
        pthread_mutex_unlock(&engine->lock);
        relock_after(device, gpu.synchronize(stream->handle));
    }
    return retire_through(engine, stream, last);
}

static bool mark_has_passed(device *device, const stream *stream, mark mark) {
    bool done = false;
    pthread_mutex_unlock(&device->engine->lock);
    weir_status status = mark.recorded ? gpu.query(mark.event, &done) : WEIR_FAILED;
    if (status != WEIR_OK && status != WEIR_DEVICE_FAULT) {
        status = gpu.synchronize(stream->handle);
        done = true;
    }
    return relock_after(device, status) && done && !device->fault;
}

static bool poll_stream(device *device, stream *stream) {
    stream_mark_if_wanted(device, stream, false);
    if (device->fault) return abandon_work(device, stream);
    if (stream->marks_passed == stream->marks_made) return false;

    const mark oldest = stream->marks[stream->marks_passed % MAX_MARKS];
    if (stream->last_good < oldest.tick && !mark_has_passed(device, stream, oldest)) return false;
    stream->last_good = oldest.tick;
    bool progressed = retire_through(device->engine, stream, oldest.tick);
    stream->marks_passed += completed(device->engine, stream) == oldest.tick;
    return progressed;
}

static bool has_reason_to_poll(const device *device) {
    for (int i = 0; i < device->queue_count; i++) {
        const stream *each = &device->streams[i];
        uint64_t awaited = device->fault ? each->launched : MAX(each->wanted, each->marked);
        if (completed(device->engine, each) < awaited) return true;
    }
    return false;
}

static void back_off(weir_engine *engine, int fruitless_polls) {
    pthread_mutex_unlock(&engine->lock);
    if (fruitless_polls < POLLS_BEFORE_SLEEPING) {
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = POLL_SLEEP_NS}, NULL);
    }
    mutex_lock_spinning(&engine->lock);
}

void *poll_device(void *argument) {
    device *device = argument;
    weir_engine *engine = device->engine;
    thread_become_poller(device);
    bool entered = gpu.enter(device->context) == WEIR_OK;

    pthread_mutex_lock(&engine->lock);
    for (int fruitless_polls = 0; !device->stopping;) {
        if (!has_reason_to_poll(device)) {
            pthread_cond_wait(&device->poll_wanted, &engine->lock);
            continue;
        }
        bool progressed = false;
        for (int i = 0; i < device->queue_count; i++) {
            progressed |= poll_stream(device, &device->streams[i]);
        }
        fruitless_polls = progressed ? 0 : MIN(fruitless_polls + 1, POLLS_BEFORE_SLEEPING);
        if (!progressed) back_off(engine, fruitless_polls);
    }
    pthread_mutex_unlock(&engine->lock);
    if (entered) gpu.leave();
    return NULL;
}

void fences_wait(weir_engine *engine, const fence_set *fences) {
    fences_want(engine, fences, NO_TIMELINE);
    while (fence_set_pending(fences, &engine->progress, NO_TIMELINE)) {
        engine_await_change(engine, NULL, NEVER);
    }
}

failure *fence_fault(const weir_engine *engine, int timeline, uint64_t tick) {
    const device *device = timeline_device(engine, timeline);
    return tick > timeline_stream(engine, timeline)->last_good ? device->fault : NULL;
}

failure *fences_fault(const weir_engine *engine, const fence_set *fences) {
    failure *fault = NULL;
    for (uint64_t rest = fences->members; rest && !fault;) {
        int timeline = take_timeline(&rest);
        fault = fence_fault(engine, timeline, fences->ticks[timeline]);
    }
    return fault;
}
