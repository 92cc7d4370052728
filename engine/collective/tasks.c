/* A collective is one task for each local rank. They meet, and the last to come runs it for all.
 * It ends only when it has completed, so nothing is launched behind a collective that then fails.
 */
#include <stdlib.h>

#include "engine/collective/check.h"
#include "engine/collective/communicator.h"
#include "engine/push.h"
#include "engine/tensor.h"

#define LOOK_AGAIN_NS 10000000

typedef struct place {
    weir_var *var; /* NULL for an input that is not read. */
    int64_t offset;
} place;

typedef struct rank_task {
    struct pending_call *call;
    place input, output;
    bool ran;
} rank_task;

typedef struct pending_call {
    weir_communicator *communicator;
    call_header header;
    atomic_size_t tasks_left;
    /* Guarded by the communicator's lock. */
    size_t arrived;
    enum { GATHERING, RUNNING, ENDED } stage;
    failure *failure;
    rank_part parts[MAX_LOCAL_RANKS];
    rank_task tasks[];
} pending_call;

static size_t local_ranks(const pending_call *call) {
    return call->communicator->members.info.device_count;
}

static weir_status interrupt_if_cancelled(void *task) {
    return weir_task_cancelled(task) ? fail(WEIR_CANCELLED, "cancelled") : WEIR_OK;
}

static weir_status interrupt_call(void *user) {
    const pending_call *call = user;
    for (size_t i = 0; i < local_ranks(call); i++) TRY(interrupt_if_cancelled(call->parts[i].task));
    pthread_mutex_lock(&call->communicator->lock);
    weir_status status = communicator_check(call->communicator);
    pthread_mutex_unlock(&call->communicator->lock);
    return status;
}

/* The next three are entered and left with the communicator's lock. */

static void end_call(pending_call *call, weir_status status) {
    call->stage = ENDED;
    pthread_cond_broadcast(&call->communicator->changed);
    if (status == WEIR_OK) return;
    /* From a wait, WEIR_TIMED_OUT would mean that the work is still pending. */
    if (status == WEIR_TIMED_OUT) status = WEIR_FAILED;
    call->failure = failure_capture(status);
    communicator_fail(call->communicator, fail_within(status, "%s", call->header.name));
}

static void lead(pending_call *call) {
    weir_communicator *communicator = call->communicator;
    vigil vigil = {communicator->members.timeout_seconds, interrupt_call, .user = call};
    call->stage = RUNNING;
    communicator->busy = true;
    pthread_mutex_unlock(&communicator->lock);
    vigil_begin(&vigil);
    backend *carrier = communicator->backend;
    weir_status status = carrier->run(carrier, &call->header, call->parts, &vigil);
    pthread_mutex_lock(&communicator->lock);
    communicator->busy = false;
    end_call(call, status);
    /* An abort may have come meanwhile, of which the back end has yet to hear. */
    if (communicator->cause) communicator_fail(communicator, WEIR_FAILED);
}

static void take_part(pending_call *call, weir_task_context *task) {
    weir_communicator *communicator = call->communicator;
    vigil vigil = {communicator->members.timeout_seconds, interrupt_if_cancelled, .user = task};
    vigil_begin(&vigil);
    call->arrived++;
    while (call->stage == GATHERING) {
        weir_status status = communicator_check(communicator);
        if (status == WEIR_OK && call->arrived == local_ranks(call)) {
            lead(call);
            return;
        }
        if (status == WEIR_OK) status = vigil_check(&vigil, "this process's other ranks");
        if (status == WEIR_OK) {
            cond_wait_until(&communicator->changed, &communicator->lock,
                            clock_now() + LOOK_AGAIN_NS);
        } else {
            end_call(call, status);
        }
    }
    while (call->stage == RUNNING) pthread_cond_wait(&communicator->changed, &communicator->lock);
}

static weir_status run_rank(weir_task_context *task, void *user) {
    rank_task *own = user;
    pending_call *call = own->call;
    own->ran = true;
    void *input, *output;
    TRY(storage_address(own->output.var, own->output.offset, &output));
    input = output;
    if (own->input.var) TRY(storage_address(own->input.var, own->input.offset, &input));
    pthread_mutex_lock(&call->communicator->lock);
    call->parts[own - call->tasks] = (rank_part){task, input, output};
    take_part(call, task);
    weir_status status = failure_report(call->failure);
    pthread_mutex_unlock(&call->communicator->lock);
    return status;
}

static void end_rank(void *user, weir_status status) {
    const rank_task *own = user;
    pending_call *call = own->call;
    weir_communicator *communicator = call->communicator;
    if (status != WEIR_OK) {
        int rank = communicator->members.info.first_rank + (int)(own - call->tasks);
        if (!own->ran) error_prefix("rank %d could not start %s", rank, call->header.name);
        pthread_mutex_lock(&communicator->lock);
        communicator_fail(communicator, status);
        pthread_mutex_unlock(&communicator->lock);
    }
    if (atomic_fetch_sub(&call->tasks_left, 1) > 1) return;
    failure_release(call->failure);
    free(call);
    weir_communicator_release(communicator);
}

static place place_of(const weir_tensor *tensor) {
    return (place){tensor->var, tensor_byte_offset(tensor)};
}

static weir_status push_tasks(pending_call *call, const weir_collective *collective) {
    const weir_communicator *communicator = call->communicator;
    weir_task tasks[MAX_LOCAL_RANKS];
    weir_var *writes[MAX_LOCAL_RANKS][2];
    for (size_t i = 0; i < local_ranks(call); i++) {
        rank_task *own = &call->tasks[i];
        bool reads = collective->kind != WEIR_BROADCAST ||
                     collective->root == communicator->members.info.first_rank + (int)i;
        *own = (rank_task){call, .output = place_of(collective->outputs[i])};
        if (reads) own->input = place_of(collective->inputs[i]);
        writes[i][0] = own->output.var;
        writes[i][1] = communicator->orders[i];
        tasks[i] = (weir_task){.run = run_rank,
                               .user = own,
                               .reads = &own->input.var,
                               .read_count = reads,
                               .writes = writes[i],
                               .write_count = COUNT_OF(writes[i]),
                               .name = call->header.name,
                               .device = communicator->devices[i],
                               .lane = LANE_COLLECTIVE,
                               .cleanup = end_rank};
    }
    return push_collective_tasks(communicator->members.engine, tasks, local_ranks(call));
}

static weir_status push(weir_communicator *communicator, const weir_collective *given) {
    weir_collective collective;
    call_header header;
    TRY(collective_check(&communicator->members, given, &collective, &header));
    size_t count = communicator->members.info.device_count;
    pending_call *call = malloc(sizeof *call + count * sizeof *call->tasks);
    if (!call) return fail_no_memory();
    *call = (pending_call){weir_communicator_retain(communicator), header, .tasks_left = count};
    weir_status status = push_tasks(call, &collective);
    if (status != WEIR_OK) {
        free(call);
        weir_communicator_release(communicator);
    }
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the last task's cleanup frees it. */
}

weir_status weir_push_collective(weir_communicator *communicator,
                                 const weir_collective *collective) {
    if (!communicator || !collective) return fail_null_argument();
    weir_engine *engine = communicator->members.engine;
    TRY(engine_enter(engine));
    weir_status status = push(communicator, collective);
    engine_leave(engine);
    return status;
}
