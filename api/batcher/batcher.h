/* A batcher's private state. It has no threads of its own: its runners are tasks of the blocking
 * lane that last while there is work, so shutdown, exit and fork treat them as any other task. */
#ifndef WEIR_API_BATCHER_BATCHER_H
#define WEIR_API_BATCHER_BATCHER_H

#include "api/batcher/layout.h"
#include "api/batcher/queue.h"
#include "api/batcher/statistics.h"
#include "engine/engine.h"

#define FAULT_CAPACITY 512

typedef struct batcher_instance {
    weir_model *model;
    int seats; /* The batches that it may have in flight. */
    int busy;
    bool lost;
} batcher_instance;

struct weir_batcher {
    /* Constant once made. The models, and `layout.info`, go when the engine closes. */
    weir_engine *engine;
    resource *resource;
    region memory;
    weir_batcher_options options;
    batch_layout layout;
    batcher_instance *instances; /* Their `busy` and `lost` are under the lock. */
    size_t instance_count;

    atomic_int owners;      /* The users together, and the task that lets the instances go. */
    atomic_bool cancelling; /* Set under the lock. */

    pthread_mutex_t lock; /* Guards the rest. Taken before the engine's. */
    pthread_cond_t stirred, emptied;
    size_t users;      /* The caller's handle, and each runner's task. */
    int runners;       /* Those that will look at the queue again. */
    int attendants;    /* Those of them that hold no request. */
    size_t unanswered; /* Accepted requests whose `done` has not returned. */
    size_t next_instance, lost_count;
    bool closing;
    char fault[FAULT_CAPACITY]; /* The cause of the first loss. */
    request_queue queue;
    statistics statistics;
};

/* Unlocks the batcher, and ends one use of it. */
void batcher_unlock_and_leave(weir_batcher *batcher);

/* Without the lock: asks whether the instance's device is lost, and remembers if it is. */
bool batcher_finds_lost(weir_batcher *batcher, batcher_instance *instance);

/* With the lock: fails once the batcher is closing, or has no instance left. */
weir_status batcher_check_open(const weir_batcher *batcher);

#endif
