/* MPI_Init_thread and MPI_Finalize wait for every rank without limit, and must be called by one
 * thread. So they have a thread of their own, and others wait for it with a time-out. */
#include "engine/collective/mpi/session.h"

#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/log.h"
#include "engine/base/thread.h"
#include "engine/base/util.h"
#include "engine/exit.h"

static struct {
    pthread_mutex_t lock; /* Held throughout a join. */
    pid_t process;
    bool owned, has_shared;
    pthread_t keeper;
    sem_t finalize;
    atomic_bool started, finalized, broken;
    atomic_int seats;
    uint64_t joins;
    _Atomic double timeout_seconds;
    MPI_Comm shared, newest;
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

weir_status mpi_session_check(void) {
    int finalized = 0;
    TRY(MPI_CALL(MPI_Finalized, &finalized));
    return finalized ? fail(WEIR_CLOSED, "MPI has been finalized") : WEIR_OK;
}

static void *keep(void *unused) {
    int level;
    mpi.MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    session.started = true;
    while (sem_wait(&session.finalize) != 0) continue;
    mpi.MPI_Finalize();
    session.finalized = true;
    return unused;
}

/* mpirun fails the job, and ends its other processes, when one exits without finalizing. */
static void finalize_at_exit(int status, void *unused) {
    (void)unused;
    if (session.process != getpid() || !session.started) return;
    if (status || session.broken || session.seats || mpi_session_check() != WEIR_OK) return;
    sem_post(&session.finalize);
    vigil vigil = {.seconds = session.timeout_seconds};
    vigil_begin(&vigil);
    while (!session.finalized && vigil_pause(&vigil, "the other processes") == WEIR_OK) continue;
    if (session.finalized) {
        pthread_join(session.keeper, NULL);
    } else {
        log_note("exit: %s", weir_last_error());
    }
}

static weir_status start_unless_started(const vigil *vigil) {
    int initialized = 0;
    if (!session.owned) TRY(MPI_CALL(MPI_Initialized, &initialized));
    if (initialized) return WEIR_OK;
    if (!session.owned) {
        sem_init(&session.finalize, 0, 0);
        exit_forbid_unloading();
        TRY(thread_start(&session.keeper, "weir-mpi", keep, NULL));
        session.owned = true;
    }
    while (!session.started) TRY(vigil_pause(vigil, "the other processes to start MPI"));
    /* After MPI's own handlers, so that it runs before them. */
    if (!session.has_shared && on_exit(finalize_at_exit, NULL) != 0) return fail_no_memory();
    exit_rearm();
    return WEIR_OK;
}

static weir_status check_world(const weir_job *job) {
    int level, rank, size;
    TRY(MPI_CALL(MPI_Query_thread, &level));
    if (level < MPI_THREAD_MULTIPLE) {
        return fail(WEIR_UNSUPPORTED, "Weir calls MPI from threads of its own, so it must be "
                                      "started by MPI_Init_thread with MPI_THREAD_MULTIPLE");
    }
    TRY(MPI_CALL(MPI_Comm_rank, mpi.ompi_mpi_comm_world, &rank));
    TRY(MPI_CALL(MPI_Comm_size, mpi.ompi_mpi_comm_world, &size));
    if (rank == job->process && size == job->process_count) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "the environment makes this process %d of %d, but MPI makes it %d of %d",
                job->process, job->process_count, rank, size);
}

/* A request that is given up may yet write to `out`, which is why that is static. */
static weir_status duplicate(MPI_Comm from, const vigil *vigil, MPI_Comm *out) {
    MPI_Request request;
    TRY(MPI_CALL(MPI_Comm_idup, from, out, &request));
    for (int done;;) {
        TRY(MPI_CALL(MPI_Test, &request, &done, MPI_STATUS_IGNORE));
        if (done) return MPI_CALL(MPI_Comm_set_errhandler, *out, mpi.ompi_mpi_errors_return);
        TRY(vigil_pause(vigil, "the other processes to join"));
    }
}

/* An old communicator may still be using its tag, so the tags go round as seldom as MPI allows. */
static weir_status take_tag(int *out) {
    static const int least_bound = 32767;
    const int *bound = NULL;
    int is_set = 0;
    TRY(MPI_CALL(MPI_Comm_get_attr, mpi.ompi_mpi_comm_world, MPI_TAG_UB, &bound, &is_set));
    *out = (int)(session.joins++ % ((uint64_t)(is_set ? *bound : least_bound) + 1));
    return WEIR_OK;
}

static weir_status join(const weir_job *job, const vigil *vigil, mpi_seat *out) {
    TRY(mpi_session_check());
    TRY(start_unless_started(vigil));
    TRY(check_world(job));
    if (!session.has_shared) TRY(duplicate(mpi.ompi_mpi_comm_world, vigil, &session.shared));
    session.has_shared = true;
    TRY(duplicate(session.shared, vigil, &session.newest));
    *out = (mpi_seat){session.newest, .shared = session.shared};
    TRY(take_tag(&out->tag));
    session.seats++;
    return WEIR_OK;
}

weir_status mpi_session_join(const weir_job *job, const vigil *vigil, mpi_seat *out) {
    static _Atomic pid_t first_caller;
    static bool has_failed;
    pid_t earlier = 0;
    if (!atomic_compare_exchange_strong(&first_caller, &earlier, getpid()) && earlier != getpid()) {
        return fail(WEIR_UNSUPPORTED,
                    "MPI does not work in the fork of a process that has used it");
    }
    pthread_mutex_lock(&session.lock);
    session.process = getpid();
    session.timeout_seconds = vigil->seconds;
    weir_status status = has_failed
                             ? fail(WEIR_FAILED, "an earlier attempt to join has failed, and "
                                                 "MPI cannot start again in this process")
                             : join(job, vigil, out);
    has_failed = status != WEIR_OK;
    if (has_failed) session.broken = true;
    pthread_mutex_unlock(&session.lock);
    return status;
}

void mpi_session_leave(mpi_seat *seat, bool healthy) {
    if (!healthy) session.broken = true;
    if (healthy && mpi_session_check() == WEIR_OK) mpi.MPI_Comm_free(&seat->comm);
    session.seats--;
}
