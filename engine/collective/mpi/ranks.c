/* Collectives between CPU processes. MPI cannot cancel one, and goes on using its buffers, so it
 * never sees a tensor's memory: elements pass through two buffers that can be left to it.
 *
 * Each collective begins with an exchange of headers. And a rank that ends, in good order or not,
 * sends the next one a notice, which goes on round the ring as each of them fails in turn. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/collective/mpi/session.h"
#include "engine/collective/mpi/staging.h"

#define STAGING_BYTES ((size_t)2 << 20)
#define NOTICE_SECONDS 1

typedef struct notice {
    uint64_t completed; /* The collectives that its sender has finished. */
    char text[1024];
} notice;

typedef struct transfer {
    MPI_Request request;
    bool pending;
} transfer;

typedef struct cpu_rank {
    backend base;
    const membership *members;
    int rank, rank_count;
    mpi_seat seat;
    bool seated, aborted, forwards;
    uint64_t completed;
    transfer collective, incoming, outgoing;
    notice received, sent;
    struct cpu_rank *next_left;
    char *from, *to;
    call_header own, headers[];
} cpu_rank;

static weir_status test(transfer *self) {
    int done = 0;
    if (self->pending) TRY(MPI_CALL(MPI_Test, &self->request, &done, MPI_STATUS_IGNORE));
    if (done) self->pending = false;
    return WEIR_OK;
}

static weir_status check_notice(cpu_rank *self) {
    TRY(test(&self->incoming));
    if (self->incoming.pending || self->received.completed > self->completed) return WEIR_OK;
    self->received.text[sizeof self->received.text - 1] = '\0';
    self->forwards = true;
    return fail(WEIR_FAILED, "%s", self->received.text);
}

/* Of the collective request that has just been made. */
static weir_status await_request(cpu_rank *self, vigil *vigil) {
    self->collective.pending = true;
    for (vigil_begin(vigil);;) {
        TRY(test(&self->collective));
        if (!self->collective.pending) return WEIR_OK;
        TRY(check_notice(self));
        TRY(vigil_pause(vigil, OTHER_RANKS));
    }
}

typedef struct call_text {
    char text[192];
} call_text;

static call_text describe(const call_header *call) {
    static const char *const reductions[] = {"sum", "max", "min"};
    char detail[32] = "";
    if (call->kind == WEIR_BROADCAST) {
        snprintf(detail, sizeof detail, ", root %d", call->root);
    } else if (call->kind != WEIR_ALL_GATHER && (size_t)call->reduction < COUNT_OF(reductions)) {
        snprintf(detail, sizeof detail, ", %s", reductions[call->reduction]);
    }
    call_text described;
    snprintf(described.text, sizeof described.text, "\"%.*s\" (%s of %" PRIu64 " %s%s)",
             COLLECTIVE_NAME_CAPACITY - 1, call->name, collective_kind_name(call->kind),
             call->count, weir_dtype_name((weir_dtype)call->dtype), detail);
    return described;
}

static weir_status agree(cpu_rank *self, const call_header *call, vigil *vigil) {
    self->own = *call;
    TRY(MPI_CALL(MPI_Iallgather, &self->own, sizeof *call, mpi.ompi_mpi_byte, self->headers,
                 sizeof *call, mpi.ompi_mpi_byte, self->seat.comm, &self->collective.request));
    TRY(await_request(self, vigil));
    for (int rank = 1; rank < self->rank_count; rank++) {
        if (memcmp(&self->headers[rank], self->headers, offsetof(call_header, name)) == 0) continue;
        return fail(WEIR_FAILED,
                    "the ranks' calls do not match: rank 0 is in %s, but rank %d in %s",
                    describe(self->headers).text, rank, describe(&self->headers[rank]).text);
    }
    return WEIR_OK;
}

static MPI_Datatype type_of(weir_dtype staged) {
    switch (staged) {
    case WEIR_FLOAT32: return mpi.ompi_mpi_float;
    case WEIR_FLOAT64: return mpi.ompi_mpi_double;
    case WEIR_UINT32: return mpi.ompi_mpi_uint32_t;
    case WEIR_INT64: return mpi.ompi_mpi_int64_t;
    case WEIR_UINT64: return mpi.ompi_mpi_uint64_t;
    default: return mpi.ompi_mpi_int32_t;
    }
}

/* Some elements of each rank's part. */
typedef struct piece {
    const char *input;
    char *output;
    size_t count, bytes;
    size_t part_bytes; /* The distance between two ranks' parts. */
} piece;

static weir_status reduce(cpu_rank *self, const call_header *call, const piece *piece,
                          vigil *vigil) {
    const MPI_Op operations[] = {mpi.ompi_mpi_op_sum, mpi.ompi_mpi_op_max, mpi.ompi_mpi_op_min};
    weir_dtype dtype = (weir_dtype)call->dtype, staged = staged_type(dtype);
    bool scatters = call->kind == WEIR_REDUCE_SCATTER;
    for (size_t part = 0; part < (scatters ? (size_t)self->rank_count : 1); part++) {
        stage_elements(dtype, self->from + part * piece->count * weir_dtype_size(staged),
                       piece->input + part * piece->part_bytes, piece->count);
    }
    int result = (scatters ? mpi.MPI_Ireduce_scatter_block : mpi.MPI_Iallreduce)(
        self->from, self->to, (int)piece->count, type_of(staged), operations[call->reduction],
        self->seat.comm, &self->collective.request);
    TRY(mpi_check(result, scatters ? "MPI_Ireduce_scatter_block" : "MPI_Iallreduce"));
    TRY(await_request(self, vigil));
    unstage_elements(dtype, piece->output, self->to, piece->count);
    return WEIR_OK;
}

static weir_status broadcast(cpu_rank *self, int root, const piece *piece, vigil *vigil) {
    if (self->rank == root) memcpy(self->to, piece->input, piece->bytes);
    TRY(MPI_CALL(MPI_Ibcast, self->to, (int)piece->bytes, mpi.ompi_mpi_byte, root, self->seat.comm,
                 &self->collective.request));
    TRY(await_request(self, vigil));
    memcpy(piece->output, self->to, piece->bytes);
    return WEIR_OK;
}

static weir_status gather(cpu_rank *self, const piece *piece, vigil *vigil) {
    memcpy(self->from, piece->input, piece->bytes);
    TRY(MPI_CALL(MPI_Iallgather, self->from, (int)piece->bytes, mpi.ompi_mpi_byte, self->to,
                 (int)piece->bytes, mpi.ompi_mpi_byte, self->seat.comm, &self->collective.request));
    TRY(await_request(self, vigil));
    for (size_t part = 0; part < (size_t)self->rank_count; part++) {
        memcpy(piece->output + part * piece->part_bytes, self->to + part * piece->bytes,
               piece->bytes);
    }
    return WEIR_OK;
}

static weir_status run(backend *base, const call_header *call, const rank_part *part,
                       vigil *vigil) {
    cpu_rank *self = (cpu_rank *)base;
    TRY(mpi_session_check());
    TRY(agree(self, call, vigil));
    size_t size = weir_dtype_size((weir_dtype)call->dtype);
    size_t most = STAGING_BYTES / MAX(size, sizeof(int32_t));
    if (call->kind == WEIR_ALL_GATHER || call->kind == WEIR_REDUCE_SCATTER) {
        most /= (size_t)self->rank_count;
    }
    for (size_t first = 0; first < call->count; first += most) {
        size_t count = MIN(most, call->count - first);
        piece next = {(const char *)part->input + first * size, (char *)part->output + first * size,
                      count, count * size, call->count * size};
        TRY(call->kind == WEIR_BROADCAST    ? broadcast(self, call->root, &next, vigil)
            : call->kind == WEIR_ALL_GATHER ? gather(self, &next, vigil)
                                            : reduce(self, call, &next, vigil));
    }
    self->completed++;
    return WEIR_OK;
}

static void send_notice(cpu_rank *self) {
    self->sent.completed = self->completed;
    int size = (int)(offsetof(notice, text) + strlen(self->sent.text) + 1);
    self->outgoing.pending =
        mpi_session_check() == WEIR_OK &&
        mpi.MPI_Isend(&self->sent, size, mpi.ompi_mpi_byte, (self->rank + 1) % self->rank_count,
                      self->seat.tag, self->seat.shared, &self->outgoing.request) == MPI_SUCCESS;
}

static void abort_rank(backend *base, const char *reason) {
    cpu_rank *self = (cpu_rank *)base;
    self->aborted = true;
    if (self->forwards) {
        self->sent = self->received;
    } else {
        snprintf(self->sent.text, sizeof self->sent.text, "rank %d has aborted: %s", self->rank,
                 reason);
    }
    send_notice(self);
}

static weir_status await_outgoing(cpu_rank *self) {
    TRY(mpi_session_check());
    vigil vigil = {NOTICE_SECONDS, interrupt_at_close_deadline, .user = self->members->engine};
    for (vigil_begin(&vigil);;) {
        TRY(test(&self->outgoing));
        if (!self->outgoing.pending) return WEIR_OK;
        TRY(vigil_pause(&vigil, "the next rank"));
    }
}

static bool is_settled(cpu_rank *self) {
    if (mpi_session_check() == WEIR_OK && test(&self->incoming) == WEIR_OK) {
        (void)test(&self->outgoing);
    }
    return !self->collective.pending && !self->incoming.pending && !self->outgoing.pending;
}

/* Frees this rank, and earlier ones, once MPI has done with their buffers. A notice that has yet to
 * come is not cancelled: Open MPI 4.1 crashes if another thread's call receives it meanwhile. */
static void free_when_settled(cpu_rank *self) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cpu_rank *left_to_mpi;
    if (!self->collective.pending) {
        free(self->from);
        self->from = NULL;
    }
    pthread_mutex_lock(&lock);
    self->next_left = left_to_mpi;
    left_to_mpi = self;
    for (cpu_rank **link = &left_to_mpi, *each; (each = *link);) {
        if (is_settled(each)) {
            *link = each->next_left;
            free(each);
        } else {
            link = &each->next_left;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void destroy(backend *base) {
    cpu_rank *self = (cpu_rank *)base;
    if (!self->seated) {
        free(self->from);
        free(self);
        return;
    }
    if (!self->aborted) {
        snprintf(self->sent.text, sizeof self->sent.text,
                 "the ranks' calls do not match: rank %d has left after %" PRIu64 " collectives",
                 self->rank, self->completed);
        send_notice(self);
    }
    (void)await_outgoing(self);
    /* The seat goes last, as it keeps MPI from being finalized. */
    mpi_seat seat = self->seat;
    bool healthy = !self->aborted;
    free_when_settled(self);
    mpi_session_leave(&seat, healthy);
}

static weir_status join(const membership *members, vigil *vigil, backend **out) {
    int rank = members->info.first_rank, count = members->info.rank_count;
    cpu_rank *self = calloc(1, sizeof *self + (size_t)count * sizeof *self->headers);
    if (!self) return fail_no_memory();
    *self = (cpu_rank){{run, abort_rank, destroy}, members, rank, .rank_count = count};
    *out = &self->base;
    if (!(self->from = malloc(2 * STAGING_BYTES))) return fail_no_memory();
    self->to = self->from + STAGING_BYTES;
    TRY(mpi_session_join(&members->job, vigil, &self->seat));
    self->seated = true;
    TRY(MPI_CALL(MPI_Irecv, &self->received, sizeof self->received, mpi.ompi_mpi_byte,
                 (rank + count - 1) % count, self->seat.tag, self->seat.shared,
                 &self->incoming.request));
    self->incoming.pending = true;
    return WEIR_OK;
}

const backend_vendor mpi_vendor = {&mpi_library, join};
