/* The inside of the simulated NCCL. The driver's lock guards all of it but what processes share. */
#ifndef SIMGPU_NCCL_RANK_H
#define SIMGPU_NCCL_RANK_H

#include <inttypes.h>
#include <nccl.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/simgpu/driver/services.h"

enum { MAX_RANKS = 64, LOG_LENGTH = 1024, TEXT_SIZE = 400, POLL_US = 200 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        ncclResult_t tried = (call);                                                               \
        if (tried != ncclSuccess) return tried;                                                    \
    } while (0)

static inline void end_call(const int *unused) {
    (void)unused;
    simgpu_unlock();
}

/* Holds the lock until the enclosing function returns. */
#define LOCK() __attribute__((cleanup(end_call), unused)) const int held = (simgpu_lock(), 0)
#define ENTER()                                                                                    \
    LOCK();                                                                                        \
    TRY((ncclResult_t)simgpu_count_call(__func__))

/* ---- library.c ---- */

/* Both set the text of ncclGetLastError. A misuse is a finding too, and gives ncclInvalidUsage. */
#define refuse(result, ...) (explain(false, __VA_ARGS__), (result))
#define misuse(...) (explain(true, __VA_ARGS__), ncclInvalidUsage)
void explain(bool is_finding, const char *format, ...) PRINTF_LIKE(2, 3);
/* Sleeps without the lock, which the caller holds once. */
void pause_for(uint64_t microseconds);

/* ---- meeting.c: the file that a communicator's ranks share ---- */

typedef enum collective_kind { ALL_REDUCE, BROADCAST, ALL_GATHER, REDUCE_SCATTER } collective_kind;

/* What every rank must agree on. */
typedef struct signature {
    uint64_t count;
    int32_t kind, type, operation, root;
} signature;

/* A collective is known by its communicator and its number there, from 1. */
typedef struct call_name {
    uint64_t clique, number;
} call_name;

typedef struct log_entry {
    signature signature;
    call_name follows; /* the device's previous collective */
} log_entry;

typedef struct seat {
    atomic_int process;
    _Atomic uint64_t issued, posted;
    log_entry log[LOG_LENGTH];
} seat;

typedef struct meeting {
    atomic_int rank_count;
    atomic_bool mismatched;
    seat seats[MAX_RANKS];
} meeting;

typedef struct rank {
    void *handle; /* also its ncclComm_t */
    CUcontext context;
    int device, index, count, file;
    uint64_t clique;
    meeting *meeting;
    bool blocking, joined, finalizing, aborted, launch_failed;
    uint64_t collected;
    size_t holds; /* its handle, and each job in a stream */
    CUstream last_stream;
    /* The latest collective that was issued outside a group, and by whom. */
    uint64_t lone_number;
    pthread_t lone_thread;
    const void *grouped_by; /* the thread in whose open group it has a call */
    int polls_left;         /* until its deferred calls are launched */
    /* What it has been told to play. */
    uint64_t dead_from, abort_ms;
    bool abort_is_stuck;
} rank;

ncclResult_t meeting_open(rank *self);
void meeting_leave(const rank *self);
void meeting_close(const rank *self);
bool meeting_is_complete(const rank *self);
/* Whether that rank was in another process, and has ended or died. */
bool meeting_has_lost(const rank *self, int other);
void meeting_write(const rank *self, uint64_t number, const void *bytes, size_t size);
void meeting_read(const rank *self, int from, uint64_t number, size_t offset, void *bytes,
                  size_t size);

/* ---- ranks.c ---- */

/* Fails for a stale handle, and for one that another thread's open group holds. */
ncclResult_t find_rank(ncclComm_t comm, const char *function, rank **found);
/* This process's living ranks; NULL past the last. */
rank *rank_at(size_t index);
void rank_drop(rank *self);
/* What ncclCommGetAsyncError would say, leaving aside deferred calls. */
ncclResult_t rank_state(rank *self);
/* Stops their work, then blocks if one was told to, and ends them. */
void abort_ranks(rank *const *ranks, size_t count);

/* ---- groups.c ---- */

typedef enum request_kind { JOIN, COLLECTIVE, FINALIZE, ABORT } request_kind;

typedef struct request {
    request_kind kind;
    rank *rank;
    signature signature;
    const void *send;
    void *receive;
    CUstream stream;
    uint64_t number;
} request;

/* Stands for the calling thread. */
const void *own_group(void);
/* Adds it to the thread's group, or makes it a group of one. */
ncclResult_t submit(request wanted);
/* A poll of a rank with deferred calls. They are launched by the second. */
void advance(rank *self);
void drop_deferred(const rank *self);

/* ---- matching.c ---- */

const char *function_name(int kind);
/* Numbers the collective, and compares it with the other ranks'. */
ncclResult_t issue(request *collective, bool grouped);

/* ---- collectives.c, arithmetic.c ---- */

ncclResult_t launch(const request *collective);
/* 0 for a type that is not simulated. */
size_t type_size(int type);
void combine(const signature *call, void *into, const void *other);

#endif
