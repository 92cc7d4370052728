/* Collectives: tasks that combine tensors across the GPUs of a process, or across processes.
 * See docs/collectives.md. */
#ifndef WEIR_COLLECTIVE_H
#define WEIR_COLLECTIVE_H

#include <weir/tensor.h>

typedef enum weir_launcher {
    WEIR_LAUNCHER_NONE = 0,
    WEIR_LAUNCHER_TORCHRUN = 1,
    WEIR_LAUNCHER_MPIRUN = 2,
    WEIR_LAUNCHER_SRUN = 3
} weir_launcher;

/* This process's place among those that were started with it. Alone, it is 0 of 1. */
typedef struct weir_job {
    size_t struct_size;
    weir_launcher launcher;
    int process, process_count;
    int local_process; /* Among those of this host. */
} weir_job;

/* Reads the launcher's environment variables, and connects to nothing. Any thread. */
WEIR_API weir_status weir_job_detect(weir_job *out);

/* A set of ranks, each of which is one device of one process. */
typedef struct weir_communicator weir_communicator;

typedef struct weir_communicator_options {
    size_t struct_size;
    /* This process's ranks: different GPUs, or the CPU alone. None: the CPU. */
    const weir_device *devices;
    size_t device_count;
    /* Non-zero: joins the other processes of the job, which must all make this call, with as many
     * devices of the same kind. */
    int joins_job;
    /* How long joining, or a collective whose inputs are ready, may wait for the other ranks.
     * 0: WEIR_COLLECTIVE_TIMEOUT if it is set, else 300. */
    double timeout_seconds;
} weir_communicator_options;

/* Filled by Weir, and only ever extended at its end. */
typedef struct weir_communicator_info {
    int rank_count;
    /* This process has the ranks from `first_rank` on, one for each of its devices. */
    int first_rank;
    size_t device_count;
    const weir_device *devices;
} weir_communicator_info;

typedef enum weir_collective_kind {
    WEIR_ALL_REDUCE = 0,    /* Each output is the reduction of all inputs. */
    WEIR_BROADCAST = 1,     /* Each output is the input of `root`. */
    WEIR_ALL_GATHER = 2,    /* Each output is all inputs, in the order of the ranks. */
    WEIR_REDUCE_SCATTER = 3 /* Rank r's output is part r of the reduction of all inputs. */
} weir_collective_kind;

typedef enum weir_reduction { WEIR_SUM = 0, WEIR_MAX = 1, WEIR_MIN = 2 } weir_reduction;

typedef struct weir_collective {
    size_t struct_size;
    weir_collective_kind kind;
    weir_reduction reduction;
    int root;
    /* One row-major tensor for each of this process's ranks, on that rank's device. */
    weir_tensor *const *inputs;
    /* The same. NULL: an all-reduce or a broadcast works in place. */
    weir_tensor *const *outputs;
    /* For messages and traces. The first 47 bytes are copied. */
    const char *name;
} weir_collective;

/* Waits for the other processes, if it joins any. Any thread, but not inside a task. */
WEIR_API weir_status weir_communicator_create(weir_engine *engine,
                                              const weir_communicator_options *options,
                                              weir_communicator **out);

/* Lent until the communicator is released. NULL for NULL. Any thread. */
WEIR_API const weir_communicator_info *
weir_communicator_get_info(const weir_communicator *communicator);

/* Queues the collective for all of this process's ranks. Every process must push the same ones in
 * the same order, and they are issued in that order. One that fails, is skipped or is cancelled
 * poisons its outputs and aborts the communicator. The tensors may be released at once.
 * Any thread. */
WEIR_API weir_status weir_push_collective(weir_communicator *communicator,
                                          const weir_collective *collective);

/* Fails the collectives that are pending and all later ones, with `reason`, so that no other rank
 * waits for this one. Never waits. Any thread. */
WEIR_API void weir_communicator_abort(weir_communicator *communicator, const char *reason);

/* Another handle to the same communicator, which is released separately. Any thread. */
WEIR_API weir_communicator *weir_communicator_retain(weir_communicator *communicator);

/* Never blocks: collectives that have been pushed finish first. Any thread. */
WEIR_API void weir_communicator_release(weir_communicator *communicator);

#endif
