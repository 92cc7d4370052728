/* What carries a communicator's collectives: NCCL, MPI, or for one rank a copy. */
#ifndef WEIR_ENGINE_COLLECTIVE_BACKEND_H
#define WEIR_ENGINE_COLLECTIVE_BACKEND_H

#include <weir/collective.h>

#include "engine/base/library.h"
#include "engine/collective/vigil.h"

#define COLLECTIVE_NAME_CAPACITY 48
#define OTHER_RANKS "the other ranks, one of which may be dead, stalled or in another collective"

/* Constant while its back end lasts. */
typedef struct membership {
    weir_engine *engine;
    weir_job job; /* 0 of 1 unless it joins others. */
    weir_communicator_info info;
    double timeout_seconds;
} membership;

/* All ranks must agree on all but the name. Fields that the kind does not use are 0. */
typedef struct call_header {
    int32_t kind, reduction, root, dtype;
    uint64_t count; /* The elements of the smaller of a rank's input and output. */
    char name[COLLECTIVE_NAME_CAPACITY];
} call_header;

/* One local rank's share. Its task is running, and lends its stream and memory. */
typedef struct rank_part {
    weir_task_context *task;
    const void *input; /* Of a broadcast, only the root's means anything. */
    void *output;
} rank_part;

/* One thread at a time uses a back end. */
typedef struct backend backend;
struct backend {
    /* Returns when the work has completed, or can no longer touch the memory. */
    weir_status (*run)(backend *self, const call_header *call, const rank_part *parts,
                       vigil *vigil);
    /* At most once, and with no `run` after it. It never waits. */
    void (*abort)(backend *self, const char *reason);
    /* Waits for a few seconds at most, and not past the engine's deadline for closing. */
    void (*destroy)(backend *self);
};

typedef struct backend_vendor {
    library *library;
    /* With the library loaded. What it puts in `out` is to be destroyed even if it fails. NULL if
     * this build lacks the vendor; the library's advice then says so. */
    weir_status (*join)(const membership *members, vigil *vigil, backend **out);
} backend_vendor;

extern const backend_vendor nccl_vendor, mpi_vendor;
extern backend lone_backend;

/* A vigil's interruption, for the engine `user`: fails once it is past its deadline for closing. */
weir_status interrupt_at_close_deadline(void *user);

/* Such as "all-reduce". */
const char *collective_kind_name(int kind);

#endif
