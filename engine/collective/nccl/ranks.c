/* Collectives on GPUs. A failed one never completes, so its events, NCCL's errors and the time-out
 * are all polled, and no call waits for a stream. */
#include <stdlib.h>

#include "engine/collective/nccl/comms.h"
#include "engine/device/gpu.h"
#include "engine/devices.h"
#include "engine/fault.h"

/* Bounds on how long an ending of NCCL's is waited for. Exit gives up a little later. */
#define LEAST_PATIENCE_SECONDS 1
#define MOST_PATIENCE_SECONDS 4

typedef enum edge { BEFORE, AFTER, EDGE_COUNT } edge;

typedef struct local_rank {
    device *device;
    void *events[EDGE_COUNT];
} local_rank;

typedef struct gpu_ranks {
    backend base;
    const membership *members;
    comms *comms;
    vigil patience; /* It begins with their ending. */
    size_t count;
    local_rank ranks[];
} gpu_ranks;

static weir_status record_all(const gpu_ranks *self, edge which) {
    for (const local_rank *each = self->ranks; each < self->ranks + self->count; each++) {
        TRY(gpu.enter(each->device->context));
        weir_status status =
            gpu.record(each->device->streams[COLLECTIVE_STREAM].handle, each->events[which]);
        gpu.leave();
        TRY(status);
    }
    return WEIR_OK;
}

static weir_status query(const local_rank *rank, edge which, bool *passed) {
    TRY(gpu.enter(rank->device->context));
    weir_status status = gpu.query(rank->events[which], passed);
    gpu.leave();
    return status;
}

static weir_status query_all(const gpu_ranks *self, edge which, bool *passed) {
    *passed = true;
    for (size_t i = 0; i < self->count; i++) {
        bool own;
        TRY(query(&self->ranks[i], which, &own));
        *passed &= own;
    }
    return WEIR_OK;
}

/* Types that NCCL lacks are only moved, as bytes. */
static ncclDataType_t type_of(weir_dtype dtype, size_t *count) {
    switch (dtype) {
    case WEIR_FLOAT16: return ncclFloat16;
    case WEIR_BFLOAT16: return ncclBfloat16;
    case WEIR_FLOAT32: return ncclFloat32;
    case WEIR_FLOAT64: return ncclFloat64;
    case WEIR_INT8: return ncclInt8;
    case WEIR_INT32: return ncclInt32;
    case WEIR_UINT32: return ncclUint32;
    case WEIR_INT64: return ncclInt64;
    case WEIR_UINT64: return ncclUint64;
    default: *count *= weir_dtype_size(dtype); return ncclUint8;
    }
}

static weir_status issue(const call_header *call, const rank_part *part, ncclComm_t comm) {
    static const ncclRedOp_t operations[] = {ncclSum, ncclMax, ncclMin};
    size_t count = call->count;
    ncclDataType_t type = type_of((weir_dtype)call->dtype, &count);
    ncclRedOp_t operation = operations[call->reduction];
    cudaStream_t on = weir_task_stream(part->task);
    const void *from = part->input;
    void *to = part->output;
    switch (call->kind) {
    case WEIR_BROADCAST:
        return NCCL_CALL(ncclBroadcast, from, to, count, type, call->root, comm, on);
    case WEIR_ALL_GATHER: return NCCL_CALL(ncclAllGather, from, to, count, type, comm, on);
    case WEIR_REDUCE_SCATTER:
        return NCCL_CALL(ncclReduceScatter, from, to, count, type, operation, comm, on);
    default: return NCCL_CALL(ncclAllReduce, from, to, count, type, operation, comm, on);
    }
}

static weir_status issue_all(const gpu_ranks *self, const call_header *call,
                             const rank_part *parts) {
    TRY(nccl_check(nccl.ncclGroupStart(), "ncclGroupStart"));
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < self->count && status == WEIR_OK; i++) {
        status = issue(call, &parts[i], comms_at(self->comms, i));
    }
    return nccl_end_group(status);
}

/* NCCL has put nothing on the streams until it has settled. Only then are they `marked` behind it.
 */
static weir_status await_completion(const gpu_ranks *self, vigil *vigil, bool *marked) {
    for (bool has_inputs = false, complete = false, settled;;) {
        if (*marked) TRY(query_all(self, AFTER, &complete));
        TRY(comms_poll(self->comms, &settled));
        if (complete) return WEIR_OK;
        if (settled && !*marked) {
            TRY(record_all(self, AFTER));
            *marked = true;
        }
        if (!has_inputs) {
            TRY(query_all(self, BEFORE, &has_inputs));
            vigil_excuse(vigil);
        }
        TRY(vigil_pause(vigil, OTHER_RANKS));
    }
}

static void abort_ranks(backend *base, const char *reason) {
    gpu_ranks *self = (gpu_ranks *)base;
    (void)reason;
    if (!self->patience.began) vigil_begin(&self->patience);
    comms_abort(self->comms);
}

static bool has_stopped(const gpu_ranks *self, const local_rank *rank, bool marked) {
    bool passed = false;
    return comms_have_ended(self->comms) ||
           (marked && (query(rank, AFTER, &passed) == WEIR_DEVICE_FAULT || passed));
}

/* Earlier work of the stream is no fault of NCCL's, however long it takes. */
static void await_stop(gpu_ranks *self, const local_rank *rank, bool marked, const char *name) {
    while (!has_stopped(self, rank, marked)) {
        bool reached = true;
        if (query(rank, BEFORE, &reached) == WEIR_OK && !reached) vigil_excuse(&self->patience);
        if (vigil_pause(&self->patience, "NCCL to abort a collective") == WEIR_OK) continue;
        error_prefix("%s", name);
        device_condemn_as_stuck(rank->device);
        return;
    }
}

/* NCCL has errors of its own for a dead context. */
static failure *find_cause(const gpu_ranks *self, weir_status status) {
    failure *symptom = failure_capture(status);
    for (size_t i = 0; i < self->count && self->ranks[i].device; i++) {
        failure *fault = device_probe(self->ranks[i].device);
        if (!fault) continue;
        failure_release(symptom);
        return failure_retain(fault);
    }
    return symptom;
}

static weir_status report_and_release(failure *cause) {
    weir_status status = failure_report(cause);
    failure_release(cause);
    return status;
}

static weir_status run(backend *base, const call_header *call, const rank_part *parts,
                       vigil *vigil) {
    gpu_ranks *self = (gpu_ranks *)base;
    if (!call->count) return WEIR_OK;
    TRY(record_all(self, BEFORE));
    bool marked = false;
    weir_status status = issue_all(self, call, parts);
    if (status == WEIR_OK) status = await_completion(self, vigil, &marked);
    if (status == WEIR_OK) return WEIR_OK;

    failure *cause = find_cause(self, status);
    abort_ranks(base, NULL);
    for (size_t i = 0; i < self->count; i++) await_stop(self, &self->ranks[i], marked, call->name);
    return report_and_release(cause);
}

static void destroy(backend *base) {
    gpu_ranks *self = (gpu_ranks *)base;
    if (!self->patience.began) vigil_begin(&self->patience);
    if (self->comms) comms_release(self->comms, &self->patience);
    for (const local_rank *each = self->ranks; each < self->ranks + self->count; each++) {
        if (!each->events[BEFORE] || gpu.enter(each->device->context) != WEIR_OK) continue;
        for (int i = 0; i < EDGE_COUNT && each->events[i]; i++) gpu.destroy_event(each->events[i]);
        gpu.leave();
    }
    free(self);
}

static weir_status start(gpu_ranks *self, vigil *vigil) {
    for (size_t i = 0; i < self->count; i++) {
        local_rank *rank = &self->ranks[i];
        rank->device = device_lookup(self->members->engine, self->members->info.devices[i]);
        TRY(gpu.enter(rank->device->context));
        weir_status status = gpu.create_event(&rank->events[BEFORE]);
        if (status == WEIR_OK) status = gpu.create_event(&rank->events[AFTER]);
        gpu.leave();
        TRY(status);
    }
    return comms_create(self->members, vigil, &self->comms);
}

static weir_status join(const membership *members, vigil *vigil, backend **out) {
    size_t count = members->info.device_count;
    gpu_ranks *self = calloc(1, sizeof *self + count * sizeof *self->ranks);
    if (!self) return fail_no_memory();
    *self = (gpu_ranks){{run, abort_ranks, destroy}, members, .count = count};
    self->patience.seconds =
        MIN(MAX(members->timeout_seconds, LEAST_PATIENCE_SECONDS), MOST_PATIENCE_SECONDS);
    self->patience.interruption = interrupt_at_close_deadline;
    self->patience.user = members->engine;
    *out = &self->base;
    weir_status status = start(self, vigil);
    return status == WEIR_OK ? WEIR_OK : report_and_release(find_cause(self, status));
}

const backend_vendor nccl_vendor = {&nccl_library, join};
