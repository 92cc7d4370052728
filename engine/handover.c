/* Ordering a tensor's tasks with a stream that is not the engine's, through one event. */
#include <weir/exchange.h>

#include <semaphore.h>
#include <stdlib.h>

#include "engine/context.h"
#include "engine/device/gpu.h"
#include "engine/devices.h"
#include "engine/tensor.h"
#include "engine/worker.h"

typedef struct handover {
    atomic_int owners; /* The caller and the task. Both end with the GPU's context current. */
    void *event;
    /* Posted once the task has recorded the event, or has failed. */
    sem_t settled;
    bool recorded;
    failure *failure;
} handover;

static void drop_owner(handover *shared) {
    if (atomic_fetch_sub(&shared->owners, 1) > 1) return;
    if (shared->event) gpu.destroy_event(shared->event);
    failure_release(shared->failure);
    sem_destroy(&shared->settled);
    free(shared);
}

static weir_status wait_for_event(weir_task_context *task, void *user) {
    task_allow_late_cleanup(task);
    void *event = ((handover *)user)->event;
    /* Failing would let the tensor's memory be freed under the other stream. */
    if (gpu.wait(weir_task_stream(task), event) == WEIR_OK) return WEIR_OK;
    return gpu.synchronize_event(event);
}

static weir_status record_event(weir_task_context *task, void *user) {
    handover *shared = user;
    task_allow_late_cleanup(task);
    TRY(gpu.record(weir_task_stream(task), shared->event));
    shared->recorded = true;
    sem_post(&shared->settled);
    return WEIR_OK;
}

static void end_task(void *user, weir_status status) {
    handover *shared = user;
    if (status != WEIR_OK && !shared->recorded) {
        shared->failure = failure_capture(status);
        sem_post(&shared->settled);
    }
    drop_owner(shared);
}

static weir_status push(weir_tensor *tensor, weir_status (*run)(weir_task_context *, void *),
                        handover *shared) {
    weir_task task = {.run = run,
                      .user = shared,
                      .writes = &tensor->var,
                      .write_count = 1,
                      .name = "handing a tensor over",
                      .device = tensor->device,
                      .cleanup = end_task};
    shared->owners++;
    /* Whatever happens to the tensor, its memory must not be freed under the other stream. */
    weir_status status = run == wait_for_event ? engine_push_unskippable(tensor->engine, &task)
                                               : engine_push_all(tensor->engine, &task, 1);
    if (status != WEIR_OK) shared->owners--;
    return status;
}

static weir_status follow(weir_tensor *tensor, void *stream, handover *shared) {
    TRY(gpu.record(stream, shared->event));
    return push(tensor, wait_for_event, shared);
}

static weir_status precede(weir_tensor *tensor, void *stream, handover *shared) {
    TRY(push(tensor, record_event, shared));
    while (sem_wait(&shared->settled) != 0) continue; /* A signal woke it. */
    TRY(failure_report(shared->failure));
    return gpu.wait(stream, shared->event);
}

typedef weir_status direction(weir_tensor *tensor, void *stream, handover *shared);

static weir_status with_event(weir_tensor *tensor, void *stream, direction *order) {
    handover *shared = calloc(1, sizeof *shared);
    if (!shared) return fail_no_memory();
    atomic_init(&shared->owners, 1);
    sem_init(&shared->settled, 0, 0);
    weir_status status = gpu.create_event(&shared->event);
    if (status == WEIR_OK) status = order(tensor, stream, shared);
    drop_owner(shared);
    return status;
}

static weir_status hand_over(weir_tensor *tensor, void *stream, direction *order) {
    TRY(engine_enter(tensor->engine));
    weir_status status = gpu.enter(device_context(tensor->engine, tensor->device));
    if (status == WEIR_OK) {
        status = with_event(tensor, stream, order);
        gpu.leave();
    }
    engine_leave(tensor->engine);
    return status;
}

weir_status weir_tensor_follow_stream(weir_tensor *tensor, void *stream) {
    if (!tensor) return fail_null_argument();
    return tensor->device.kind == WEIR_CPU ? WEIR_OK : hand_over(tensor, stream, follow);
}

weir_status weir_tensor_precede_stream(weir_tensor *tensor, void *stream) {
    if (!tensor) return fail_null_argument();
    if (tensor->device.kind == WEIR_CPU) {
        const weir_task_context *task = thread_task();
        return task && task_names(task, tensor->var) ? WEIR_OK : weir_var_wait(tensor->var);
    }
    TRY(engine_refuse_in_task(tensor->engine, "handing a tensor to a stream"));
    return hand_over(tensor, stream, precede);
}
