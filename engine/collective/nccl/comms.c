#include "engine/collective/nccl/comms.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/log.h"
#include "engine/base/thread.h"
#include "engine/collective/rendezvous.h"
#include "engine/device/gpu.h"
#include "engine/exit.h"

typedef struct member {
    int index;
    void *context; /* Retained, since the closer may outlast the engine. */
    ncclComm_t comm;
} member;

typedef enum ending { ENDING_NONE, ENDING_FINALIZE, ENDING_ABORT } ending;

struct comms {
    pthread_t closer;
    pthread_mutex_t lock;
    pthread_cond_t asked;
    _Atomic ending ending; /* Set under the lock. */
    atomic_bool ended;
    atomic_int owners; /* The creator and the closer. */
    size_t count;
    member members[];
};

ncclComm_t comms_at(const comms *self, size_t index) {
    return self->members[index].comm;
}

weir_status comms_poll(const comms *self, bool *settled) {
    *settled = true;
    for (size_t i = 0; i < self->count; i++) {
        ncclResult_t state = ncclSuccess;
        TRY(NCCL_CALL(ncclCommGetAsyncError, self->members[i].comm, &state));
        TRY(nccl_check(state, "NCCL"));
        *settled &= state == ncclSuccess;
    }
    return WEIR_OK;
}

static weir_status await_settled(const comms *self, const vigil *vigil) {
    for (bool settled;;) {
        TRY(comms_poll(self, &settled));
        if (settled) return WEIR_OK;
        TRY(vigil_pause(vigil, OTHER_RANKS));
    }
}

static weir_status interrupt_if_aborted(void *self) {
    return ((comms *)self)->ending == ENDING_ABORT ? fail(WEIR_CANCELLED, "aborted") : WEIR_OK;
}

static weir_status finalize(comms *self) {
    TRY(nccl_check(nccl.ncclGroupStart(), "ncclGroupStart"));
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < self->count && status == WEIR_OK; i++) {
        status = NCCL_CALL(ncclCommFinalize, self->members[i].comm);
    }
    TRY(nccl_end_group(status));
    vigil vigil = {INFINITY, interrupt_if_aborted, .user = self};
    vigil_begin(&vigil);
    return await_settled(self, &vigil);
}

/* In a group, so that every rank's work is told to stop before any call can block. */
static void end_each(const comms *self, ncclResult_t (*end)(ncclComm_t comm)) {
    bool grouped = nccl.ncclGroupStart() == ncclSuccess;
    for (size_t i = 0; i < self->count; i++) {
        if (self->members[i].comm) end(self->members[i].comm);
    }
    if (grouped) nccl.ncclGroupEnd();
}

static void release_contexts(const comms *self) {
    for (size_t i = 0; i < self->count; i++) {
        if (self->members[i].context) gpu.release_context(self->members[i].index);
    }
}

static void drop_owner(comms *self) {
    if (atomic_fetch_sub(&self->owners, 1) > 1) return;
    pthread_cond_destroy(&self->asked);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void *close_when_asked(void *argument) {
    comms *self = argument;
    pthread_mutex_lock(&self->lock);
    while (self->ending == ENDING_NONE) pthread_cond_wait(&self->asked, &self->lock);
    pthread_mutex_unlock(&self->lock);

    void *context = self->members->context;
    bool entered = context && gpu.enter(context) == WEIR_OK;
    bool finalized = self->ending == ENDING_FINALIZE && finalize(self) == WEIR_OK;
    end_each(self, finalized ? nccl.ncclCommDestroy : nccl.ncclCommAbort);
    if (entered) gpu.leave();
    release_contexts(self);
    self->ended = true;
    drop_owner(self);
    return NULL;
}

static void ask_for(comms *self, ending wanted) {
    pthread_mutex_lock(&self->lock);
    if (self->ending != ENDING_ABORT) self->ending = wanted;
    pthread_cond_signal(&self->asked);
    pthread_mutex_unlock(&self->lock);
}

void comms_abort(comms *self) {
    ask_for(self, ENDING_ABORT);
}

bool comms_have_ended(const comms *self) {
    return self->ended;
}

void comms_release(comms *self, const vigil *vigil) {
    ask_for(self, ENDING_FINALIZE);
    while (!self->ended && vigil_pause(vigil, "NCCL to end a communicator") == WEIR_OK) continue;
    if (self->ended) {
        pthread_join(self->closer, NULL);
    } else {
        log_note("%s, so a thread is left behind in it", weir_last_error());
        comms_abort(self);
        exit_forbid_unloading();
        pthread_detach(self->closer);
    }
    drop_owner(self);
}

static weir_status share_id(const membership *members, const vigil *vigil, ncclUniqueId *id) {
    _Static_assert(sizeof *id == SHARED_ID_BYTES, "the rendezvous carries NCCL's id");
    const weir_job *job = &members->job;
    meeting_point point;
    if (job->process_count > 1) TRY(job_read_meeting_point(environ, job, &point));
    if (job->process == 0) TRY(NCCL_CALL(ncclGetUniqueId, id));
    if (job->process_count == 1) return WEIR_OK;
    greeting own = {point.run, job->process, job->process_count, (int)members->info.device_count};
    return rendezvous(&point, &own, vigil, (uint8_t *)id->internal);
}

static weir_status init_rank(member *own, int rank, int rank_count, const ncclUniqueId *id) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    TRY(gpu.enter(own->context));
    weir_status status =
        NCCL_CALL(ncclCommInitRankConfig, &own->comm, rank_count, *id, rank, &config);
    gpu.leave();
    return status;
}

static weir_status init_ranks(comms *self, const membership *members, vigil *vigil) {
    ncclUniqueId id;
    TRY(share_id(members, vigil, &id));
    TRY(nccl_check(nccl.ncclGroupStart(), "ncclGroupStart"));
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < self->count && status == WEIR_OK; i++) {
        status = init_rank(&self->members[i], members->info.first_rank + (int)i,
                           members->info.rank_count, &id);
    }
    TRY(nccl_end_group(status));
    return await_settled(self, vigil);
}

/* With no context current, NCCL's runtime would start one on the first GPU of the host. */
static weir_status start(comms *self, const membership *members, vigil *vigil) {
    for (size_t i = 0; i < self->count; i++) {
        self->members[i].index = members->info.devices[i].index;
        TRY(gpu.retain_context(self->members[i].index, &self->members[i].context));
    }
    TRY(gpu.enter(self->members->context));
    weir_status status = init_ranks(self, members, vigil);
    gpu.leave();
    exit_rearm();
    return status;
}

weir_status comms_create(const membership *members, vigil *vigil, comms **out) {
    size_t count = members->info.device_count;
    comms *self = calloc(1, sizeof *self + count * sizeof *self->members);
    *out = NULL;
    if (!self) return fail_no_memory();
    *self = (comms){.lock = PTHREAD_MUTEX_INITIALIZER,
                    .asked = PTHREAD_COND_INITIALIZER,
                    .owners = 2,
                    .count = count};
    weir_status status = thread_start(&self->closer, "weir-nccl", close_when_asked, self);
    if (status != WEIR_OK) {
        free(self);
        return status;
    }
    *out = self;
    status = start(self, members, vigil);
    if (status != WEIR_OK) comms_abort(self);
    return status;
}
