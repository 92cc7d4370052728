#include "kernels/cpu/team.h"

#include <dlfcn.h>
#include <stdalign.h>
#include <string.h>

#include "engine/base/log.h"
#include "engine/base/util.h"
#include "engine/context.h"

#if WEIR_WITH_ONEDNN
#include "kernels/cpu/onednn.h"
#endif

/* libgomp is not built with TSan, which must be told of a region's start and its end. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define HAPPENS_BEFORE(address) __tsan_release(address)
#define HAPPENS_AFTER(address) __tsan_acquire(address)
#else
#define HAPPENS_BEFORE(address) (void)(address)
#define HAPPENS_AFTER(address) (void)(address)
#endif

enum {
    MAX_TEAM_SIZE = 256,
    /* Below this much work for each thread, waking it costs more than it saves. */
    LEAST_CYCLES_PER_THREAD = 8000,
    /* A share is taken in this many pieces, so that a thread that falls behind can be helped. */
    PIECES_PER_SHARE = 16,
    OMP_PAUSE_SOFT = 1
};

/* GCC's interface, which LLVM's and Intel's runtimes also have. */
static struct {
    void (*GOMP_parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
    int (*omp_get_thread_num)(void);
    int (*omp_get_max_threads)(void);
    void (*omp_set_num_threads)(int threads);
    int (*omp_pause_resource_all)(int kind);
} openmp;

#define SYMBOL(name) LIBRARY_SYMBOL(openmp, name)
static const library_symbol symbols[] = {SYMBOL(GOMP_parallel) SYMBOL(omp_get_thread_num) SYMBOL(
    omp_get_max_threads) SYMBOL(omp_set_num_threads) SYMBOL(omp_pause_resource_all){0}};

library openmp_library = {
    .name = "OpenMP",
    .soname = "libgomp.so.1",
    .advice = "Without it, each CPU kernel runs on one thread. Install libgomp1.",
    .symbols = symbols,
};

bool team_is_shared_with(const library *other) {
    void *handle = dlopen(other->path, RTLD_NOW | RTLD_NOLOAD);
    if (!handle) return false;
    void *theirs = dlsym(handle, "omp_get_thread_num");
    dlclose(handle);
    return memcmp(&theirs, &openmp.omp_get_thread_num, sizeof theirs) == 0;
}

/* oneDNN goes first, so that the name libgomp.so.1 means the copy that it brings. */
static bool openmp_available(void) {
    static atomic_bool missing;
    if (atomic_load(&openmp_library.loaded)) return true;
    if (atomic_load(&missing)) return false;
#if WEIR_WITH_ONEDNN
    library_try_load(&onednn_library);
#endif
    if (library_load(&openmp_library) == WEIR_OK) return true;
    log_note("%s", weir_last_error());
    atomic_store(&missing, true);
    return false;
}

int team_size(const kernel_setup *setup, double cycles) {
    double useful = MIN(cycles / LEAST_CYCLES_PER_THREAD, MAX_TEAM_SIZE);
    int size = (int)MIN(useful, setup->threads);
    return size > 1 && openmp_available() ? size : 1;
}

static weir_status note_team(weir_task_context *task, void **out) {
    (void)task;
    *out = &openmp;
    return WEIR_OK;
}

/* Joins the threads of the calling worker's team. */
static void end_team(void *state) {
    (void)state;
    openmp.omp_pause_resource_all(OMP_PAUSE_SOFT);
}

static weir_status end_team_with_worker(weir_task_context *task) {
    static const local_key key = {note_team, end_team};
    void *state;
    return task_worker_local(task, &key, &state);
}

typedef struct region_work {
    team_body *body;
    const void *job;
    int size;
    int64_t piece;
    struct share {
        alignas(64) _Atomic int64_t next;
        int64_t end;
    } shares[MAX_TEAM_SIZE];
} region_work;

static void work_through_shares(void *data) {
    region_work *work = data;
    HAPPENS_AFTER(work);
    int member = openmp.omp_get_thread_num();
    for (int i = 0; member < work->size && i < work->size; i++) {
        struct share *share = &work->shares[(member + i) % work->size];
        while (atomic_load_explicit(&share->next, memory_order_relaxed) < share->end) {
            int64_t begin =
                atomic_fetch_add_explicit(&share->next, work->piece, memory_order_relaxed);
            if (begin >= share->end) break;
            work->body(work->job, begin, MIN(begin + work->piece, share->end), member);
        }
    }
    HAPPENS_BEFORE(work->shares);
}

weir_status team_run(const kernel_run *run, int size, int64_t count, team_body *body,
                     const void *job) {
    if (size == 1 || count <= 1) {
        body(job, 0, count, 0);
        return WEIR_OK;
    }
    TRY(end_team_with_worker(run->task));
    region_work work;
    work.body = body;
    work.job = job;
    work.size = size;
    work.piece = ceil_div(count, (int64_t)size * PIECES_PER_SHARE);
    for (int i = 0; i < size; i++) {
        atomic_init(&work.shares[i].next, count * i / size);
        work.shares[i].end = count * (i + 1) / size;
    }
    HAPPENS_BEFORE(&work);
    /* The region has all of the call's threads even if fewer work: libgomp would end the spare
     * ones, and start them again for the next kernel. */
    openmp.GOMP_parallel(work_through_shares, &work, (unsigned)run->threads, 0);
    HAPPENS_AFTER(work.shares);
    return WEIR_OK;
}

weir_status team_enter(weir_task_context *task, int size, int *previous) {
    TRY(end_team_with_worker(task));
    *previous = openmp.omp_get_max_threads();
    openmp.omp_set_num_threads(size);
    return WEIR_OK;
}

void team_leave(int previous) {
    openmp.omp_set_num_threads(previous);
}
