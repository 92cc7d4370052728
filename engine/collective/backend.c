/* The back end of one rank, and stand-ins for those that this build lacks. */
#include "engine/collective/backend.h"

#include <string.h>

#include "engine/state.h"

/* Lets a healthy ending finish even if closing has no time left. */
#define CLOSING_GRACE_NS 250000000

const char *collective_kind_name(int kind) {
    static const char *const names[] = {"all-reduce", "broadcast", "all-gather", "reduce-scatter"};
    return (size_t)kind < COUNT_OF(names) ? names[kind] : "unknown collective";
}

weir_status interrupt_at_close_deadline(void *user) {
    instant deadline = ((weir_engine *)user)->close_deadline;
    if (!deadline || clock_now() - CLOSING_GRACE_NS < deadline) return WEIR_OK;
    return fail(WEIR_TIMED_OUT, "the engine's time for closing is up");
}

static weir_status copy(backend *self, const call_header *call, const rank_part *part,
                        vigil *vigil) {
    (void)self, (void)vigil;
    size_t bytes = call->count * weir_dtype_size((weir_dtype)call->dtype);
    if (!bytes || part->input == part->output) return WEIR_OK;
    if (weir_task_stream(part->task)) {
        return task_queue_copy(part->task, part->output, part->input, task_device(part->task),
                               bytes);
    }
    memcpy(part->output, part->input, bytes);
    return WEIR_OK;
}

static void tell_nobody(backend *self, const char *reason) {
    (void)self, (void)reason;
}

static void destroy_nothing(backend *self) {
    (void)self;
}

backend lone_backend = {copy, tell_nobody, destroy_nothing};

#if !WEIR_WITH_NCCL
const backend_vendor nccl_vendor = {
    .library = &(library){.name = "NCCL",
                          .advice = "Collectives cannot join GPUs without it. Install NCCL 2 with "
                                    "its header, and build Weir again"}};
#endif

#if !WEIR_WITH_MPI
const backend_vendor mpi_vendor = {
    .library = &(library){.name = "Open MPI",
                          .advice = "Collectives cannot join CPU processes without it. Install "
                                    "Open MPI with its header, and build Weir again"}};
#endif
