/* Engines: their settings, their memory figures and their shutdown. */
#ifndef WEIR_ENGINE_H
#define WEIR_ENGINE_H

#include <stddef.h>
#include <stdint.h>

#include <weir/device.h>

typedef struct weir_engine weir_engine;

typedef enum weir_engine_mode {
    WEIR_MODE_DEFAULT = 0,  /* WEIR_ENGINE if it is set, else threaded. */
    WEIR_MODE_THREADED = 1, /* Each task runs as early as its variables allow. */
    /* For debugging: one CPU compute task at a time, and each push from outside a task waits until
     * nothing is pending. */
    WEIR_MODE_SERIAL = 2,
    /* For testing: one CPU compute task at a time, in a seeded legal order, which exposes a
     * dependency that was not declared. Tasks gather until something waits, or pushes pause for 20
     * ms. */
    WEIR_MODE_SHUFFLE = 3
} weir_engine_mode;

typedef enum weir_pool_mode {
    WEIR_POOL_DEFAULT = 0, /* WEIR_POOL if it is set, else on. */
    WEIR_POOL_ON = 1,
    /* For debugging: each block comes from malloc or the driver, and goes back there. */
    WEIR_POOL_OFF = 2
} weir_pool_mode;

/* Whether models and trainers replay repeated GPU work as CUDA graphs. See docs/gpu-speed.md. */
typedef enum weir_cuda_graphs {
    WEIR_CUDA_GRAPHS_DEFAULT = 0, /* WEIR_CUDA_GRAPHS if it is set, else on. */
    WEIR_CUDA_GRAPHS_ON = 1,
    WEIR_CUDA_GRAPHS_OFF = 2
} weir_cuda_graphs;

typedef struct weir_engine_options {
    size_t struct_size;
    weir_engine_mode mode;
    /* CPU threads for all compute work, at most 1024. 0: WEIR_THREADS if it is set, else what the
     * affinity mask and the cgroup's quota allow. */
    int threads;
    /* A push from outside a task waits while this many tasks are pending. 0: 16,384. */
    size_t max_pending;
    /* The most bytes that the pool of any one device may reserve. 0: no limit. */
    size_t memory_limit;
    /* For WEIR_MODE_SHUFFLE. 0: WEIR_SEED if it is set, else 1. */
    uint64_t seed;
    /* A file for a Chrome/Perfetto trace, which is whole once the engine has closed. NULL:
     * WEIR_TRACE if it is set. "": no trace. Read only during weir_engine_create. */
    const char *trace;
    /* How many seconds a task that is short of memory waits for work that may never return any:
     * deferred tasks, the blocking lane, and tasks pushed while it waits. 0: 10. */
    double memory_patience;
    weir_pool_mode pool;
    weir_cuda_graphs cuda_graphs;
} weir_engine_options;

typedef enum weir_close_mode {
    WEIR_CLOSE_DRAIN = 0, /* Run every pending task. */
    WEIR_CLOSE_CANCEL = 1 /* Skip those that have not started; their cleanups still run. */
} weir_close_mode;

/* What the caller still held when the engine closed. The engine has reclaimed the bytes, and
 * weir_engine_memory_report says whose they were. */
typedef struct weir_leaks {
    size_t struct_size;
    size_t handles; /* Those never released, and those that a leaked trainer or batcher holds. */
    size_t bytes;   /* Pool memory that was still in use. */
} weir_leaks;

typedef struct weir_memory_stats {
    size_t struct_size;
    size_t used_bytes;     /* In blocks that are handed out. */
    size_t reserved_bytes; /* Taken from the system or the driver. */
    size_t peak_used_bytes;
    size_t peak_reserved_bytes;
    uint64_t block_allocations;
    uint64_t system_allocations;
    size_t live_blocks;
    size_t limit_bytes; /* 0: none. */
} weir_memory_stats;

/* Counts since the engine began, but for `pending`. */
typedef struct weir_counters {
    size_t struct_size;
    uint64_t pushed;  /* Tasks, the engine's own among them. */
    uint64_t pending; /* Those not yet known to have ended. */
    uint64_t failed;  /* Those that failed, were skipped or were cancelled. */
    uint64_t pushes_held_back;
    uint64_t wake_ups; /* Of sleeping workers. */
    uint64_t events_recorded;
    uint64_t stream_waits;
    uint64_t parked; /* Times that a task has had to wait for memory. */
    uint64_t graphs_captured;
    uint64_t graph_launches;
} weir_counters;

/* Starts an engine. `options` may be NULL. The caller ends it with weir_engine_destroy.
 * Any thread. */
WEIR_API weir_status weir_engine_create(const weir_engine_options *options, weir_engine **out);

/* Waits until no task is pending, on the host or on any GPU. Returns the first failure since the
 * previous call. Any thread, but not from inside one of the engine's tasks. */
WEIR_API weir_status weir_engine_wait(weir_engine *engine);

/* The same, but after `seconds` it returns WEIR_TIMED_OUT with the name of a task that it is stuck
 * behind. 0 only asks. */
WEIR_API weir_status weir_engine_wait_for(weir_engine *engine, double seconds);

/* Any thread. */
WEIR_API weir_status weir_engine_counters(weir_engine *engine, weir_counters *out);

/* WEIR_OK if the device can take work, opening it if this is its first use. WEIR_DEVICE_FAULT, with
 * the cause, if it is lost to this process. It asks the driver, so it also finds a fault that no
 * task has met yet, and it waits for no work. Any thread. */
WEIR_API weir_status weir_engine_check_device(weir_engine *engine, weir_device device);

/* Runs the shutdown stages, after which calls on the engine and its handles return WEIR_CLOSED.
 * Fills `leaks` unless it is NULL. A trace that could not be written whole fails the call, but the
 * engine is closed all the same. Idempotent; weir_engine_destroy is still due.
 * Any thread, but not from inside one of the engine's tasks. */
WEIR_API weir_status weir_engine_close(weir_engine *engine, weir_close_mode mode,
                                       weir_leaks *leaks);

/* Drains for at most `seconds`, and then closes as above. If tasks remain at that time, it cancels
 * them and at once returns WEIR_TIMED_OUT, naming one. The engine then refuses work, and another
 * close or the destroy finishes the job. Any thread, but not from inside one of its tasks. */
WEIR_API weir_status weir_engine_close_within(weir_engine *engine, double seconds,
                                              weir_leaks *leaks);

/* Drains and closes the engine, then releases the handle. Any thread; from inside one of the
 * engine's tasks it returns at once, and another thread does the work. */
WEIR_API void weir_engine_destroy(weir_engine *engine);

/* The figures of the pool of `device`. Any thread. */
WEIR_API weir_status weir_engine_memory(weir_engine *engine, weir_device device,
                                        weir_memory_stats *out);

/* Gives the memory that the pools hold but do not use back to the system. Any thread. */
WEIR_API weir_status weir_engine_trim(weir_engine *engine);

/* Drains and closes every engine, then frees what the process shares. Handles stay the caller's to
 * release. Idempotent, and Weir may start again afterwards. Any thread, while no other is creating
 * an engine; from inside a task it does nothing. */
WEIR_API void weir_shutdown(void);

#endif
