/* Python runs a signal's handler only when it is asked to, so every wait is cut into slices. */
#include "api/python/native/binding.h"

#include <time.h>

#define SLICE_SECONDS 0.05
#define ROOM_PAUSE_MICROSECONDS 1000

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

vigil vigil_begin(double seconds) {
    double start = now();
    return (vigil){start + seconds, start + SLICE_SECONDS, NULL};
}

int vigil_is_interrupted(void *watch) {
    vigil *self = watch;
    visit visit;
    if (!self->raised && now() >= self->next_look && gate_enter(&visit)) {
        if (PyErr_CheckSignals() != 0) self->raised = take_exception();
        gate_leave(&visit);
        self->next_look = now() + SLICE_SECONDS;
    }
    return self->raised != NULL;
}

static weir_status await(vigil *watch, weir_status (*wait_for)(void *, double), void *awaited) {
    for (;;) {
        double start = now(), left = watch->deadline > start ? watch->deadline - start : 0;
        bool last = left <= SLICE_SECONDS;
        weir_status status = wait_for(awaited, last ? left : SLICE_SECONDS);
        /* A time-out that comes early is the failure of the awaited work itself. */
        if (status != WEIR_TIMED_OUT || last || now() < start + SLICE_SECONDS / 2) return status;
        if (vigil_is_interrupted(watch)) return WEIR_CANCELLED;
    }
}

static weir_status wait_for_var(void *var, double seconds) {
    return weir_var_wait_for(var, seconds);
}

static weir_status wait_for_engine(void *engine, double seconds) {
    return weir_engine_wait_for(engine, seconds);
}

weir_status vigil_await_var(vigil *watch, weir_var *var) {
    return await(watch, wait_for_var, var);
}

weir_status vigil_await_engine(vigil *watch, weir_engine *engine) {
    return await(watch, wait_for_engine, engine);
}

weir_status vigil_await_trainer(vigil *watch, weir_trainer *trainer, size_t pending) {
    while (weir_trainer_wait_until(trainer, pending, SLICE_SECONDS) == WEIR_TIMED_OUT) {
        if (vigil_is_interrupted(watch)) return WEIR_CANCELLED;
    }
    return WEIR_OK;
}

weir_status vigil_await_room(vigil *watch, const engine_object *engine) {
    weir_counters counters = {.struct_size = sizeof counters};
    while (!thread_is_in_callback() && weir_engine_counters(engine->handle, &counters) == WEIR_OK &&
           counters.pending >= engine->max_pending) {
        if (weir_engine_check_device(engine->handle, (weir_device){0}) != WEIR_OK) break;
        if (vigil_is_interrupted(watch)) return WEIR_CANCELLED;
        usleep(ROOM_PAUSE_MICROSECONDS);
    }
    return WEIR_OK;
}

bool vigil_end(vigil *watch, weir_status status) {
    if (!watch->raised) return succeeded(status);
    PyErr_SetObject((PyObject *)Py_TYPE(watch->raised), watch->raised);
    Py_CLEAR(watch->raised);
    return false;
}
