/* Making, polling and ending communicators. */
#include <sys/random.h>

#include "tests/simgpu/nccl/rank.h"

static const char id_mark[] = "simgpu";
static VECTOR(rank *) living;

rank *rank_at(size_t index) {
    return index < living.count ? living.items[index] : NULL;
}

ncclResult_t find_rank(ncclComm_t comm, const char *function, rank **found) {
    rank **state = comm ? simgpu_handle_state(comm) : NULL;
    if (!state) return refuse(ncclInvalidArgument, "%s: not a live communicator", function);
    *found = *state;
    if ((*found)->grouped_by && (*found)->grouped_by != own_group())
        return misuse(
            "shared communicator: %s is called while another thread's group holds rank %d",
            function, (*found)->index);
    return ncclSuccess;
}

void rank_drop(rank *self) {
    if (--self->holds > 0) return;
    meeting_close(self);
    free(self);
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    ENTER();
    if (!id) return refuse(ncclInvalidArgument, "nowhere to put the id");
    /* The mark comes last, so that an id which was cut short is noticed. */
    if (getrandom(id, sizeof *id, 0) != sizeof *id) return refuse(ncclSystemError, "no randomness");
    memcpy(id->internal + sizeof *id - sizeof id_mark, id_mark, sizeof id_mark);
    return ncclSuccess;
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

static ncclResult_t check_joining(const rank *wanted, const ncclUniqueId *id) {
    if (wanted->count < 1 || wanted->index < 0 || wanted->index >= wanted->count)
        return refuse(ncclInvalidArgument, "there is no rank %d of %d", wanted->index,
                      wanted->count);
    if (wanted->count > MAX_RANKS) return misuse("not simulated: more than %d ranks", MAX_RANKS);
    if (memcmp(id->internal + sizeof *id - sizeof id_mark, id_mark, sizeof id_mark) != 0)
        return misuse("mismatched ranks: the id is not from ncclGetUniqueId");
    if (!wanted->context) return misuse("wrong device: none is current when a rank joins");
    for (size_t i = 0; i < living.count; i++)
        if (living.items[i]->clique == wanted->clique &&
            living.items[i]->context == wanted->context)
            return misuse("wrong device: ranks %d and %d are on the same one",
                          living.items[i]->index, wanted->index);
    return ncclSuccess;
}

static ncclResult_t join(ncclComm_t *comm, int count, const ncclUniqueId *id, int index,
                         bool blocking) {
    if (!comm) return refuse(ncclInvalidArgument, "nowhere to put the communicator");
    *comm = NULL;
    rank made = {.index = index, .count = count, .blocking = blocking, .holds = 1};
    memcpy(&made.clique, id->internal, sizeof made.clique);
    cuCtxGetCurrent(&made.context);
    TRY(check_joining(&made, id));
    if (cuCtxGetDevice(&made.device) != CUDA_SUCCESS || !(made.handle = simgpu_open_handle()))
        return refuse(ncclUnhandledCudaError, "the current context is not usable");
    ncclResult_t result = meeting_open(&made);
    if (result != ncclSuccess) {
        simgpu_close_handle(made.handle);
        return result;
    }
    bool dies = setting("SIMGPU_NCCL_DEAD_RANK", MAX_RANKS) == (uint64_t)index;
    made.dead_from = dies ? setting("SIMGPU_NCCL_DEAD_FROM", 1) : UINT64_MAX;
    made.abort_ms = setting("SIMGPU_NCCL_ABORT_MS", 0);
    made.abort_is_stuck = setting("SIMGPU_NCCL_ABORT_STUCK", 0);
    rank *self = copy_of(&made, sizeof made);
    *(rank **)simgpu_handle_state(self->handle) = self;
    PUSH(living, self);
    *comm = self->handle;
    return submit((request){JOIN, .rank = self});
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int count, ncclUniqueId id, int index,
                                    ncclConfig_t *config) {
    ENTER();
    const ncclConfig_t fresh = NCCL_CONFIG_INITIALIZER;
    if (config && config->magic != fresh.magic)
        return refuse(ncclInvalidArgument, "the config lacks NCCL_CONFIG_INITIALIZER");
    return join(comm, count, &id, index, !config || config->blocking != 0);
}

static bool has_work(const rank *self) {
    return self->holds > 1;
}

/* As over a network. A rank that stalls, or is in this process, gives no sign. */
static ncclResult_t check_peers(const rank *self) {
    const seat *seats = self->meeting->seats;
    for (int other = 0; has_work(self) && other < self->count; other++) {
        uint64_t needed = seats[self->index].issued;
        if (seats[other].posted < needed && meeting_has_lost(self, other) &&
            seats[other].posted < needed)
            return refuse(ncclRemoteError, "rank %d has closed its connection", other);
    }
    return ncclSuccess;
}

ncclResult_t rank_state(rank *self) {
    if (!self->joined && !(self->joined = meeting_is_complete(self))) return ncclInProgress;
    if (self->meeting->mismatched)
        return refuse(ncclInvalidUsage, "the ranks' collectives do not match");
    if (self->launch_failed) return refuse(ncclUnhandledCudaError, "a launch has failed");
    TRY(check_peers(self));
    if (self->finalizing && has_work(self)) cuStreamQuery(self->last_stream);
    return self->finalizing && has_work(self) ? ncclInProgress : ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    ENTER();
    rank *self;
    TRY(find_rank(comm, __func__, &self));
    if (!state) return refuse(ncclInvalidArgument, "nowhere to put the state");
    if (self->polls_left) advance(self);
    *state = self->polls_left ? ncclInProgress : rank_state(self);
    return ncclSuccess;
}

static ncclResult_t check_quiet(const rank *self, const char *function) {
    if (self->joined && !self->polls_left) return ncclSuccess;
    return misuse("call in progress: %s comes before rank %d has been polled to success", function,
                  self->index);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    ENTER();
    rank *self;
    TRY(find_rank(comm, __func__, &self));
    TRY(check_quiet(self, __func__));
    if (self->finalizing) return refuse(ncclInvalidArgument, "it has been finalized already");
    self->finalizing = true;
    return submit((request){FINALIZE, .rank = self});
}

static void end_rank(rank *self) {
    size_t place = 0;
    while (living.items[place] != self) place++;
    living.items[place] = living.items[--living.count];
    self->aborted = true;
    meeting_leave(self);
    simgpu_close_handle(self->handle);
    rank_drop(self);
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    ENTER();
    rank *self;
    if (!comm) return ncclSuccess;
    TRY(find_rank(comm, __func__, &self));
    TRY(check_quiet(self, __func__));
    self->finalizing = true;
    ncclResult_t result;
    while ((result = rank_state(self)) == ncclInProgress) pause_for(POLL_US);
    if (result != ncclSuccess && has_work(self))
        result = misuse("deadlock: ncclCommDestroy waits for a failed collective; abort instead");
    end_rank(self);
    return result;
}

void abort_ranks(rank *const *ranks, size_t count) {
    uint64_t blocked_ms = 0;
    for (size_t i = 0; i < count; i++) {
        drop_deferred(ranks[i]);
        ranks[i]->aborted = !ranks[i]->abort_is_stuck;
        blocked_ms = larger(blocked_ms, ranks[i]->abort_ms);
    }
    simgpu_count_blocked_calls(1);
    for (; blocked_ms > 0; blocked_ms -= smaller(blocked_ms, 1000))
        pause_for(1000 * smaller(blocked_ms, 1000));
    simgpu_count_blocked_calls(-1);
    for (size_t i = 0; i < count; i++) end_rank(ranks[i]);
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    ENTER();
    rank *self;
    if (!comm) return ncclSuccess;
    TRY(find_rank(comm, __func__, &self));
    return submit((request){ABORT, .rank = self});
}
