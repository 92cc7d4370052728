/* A communicator, as its collectives see it. */
#ifndef WEIR_ENGINE_COLLECTIVE_COMMUNICATOR_H
#define WEIR_ENGINE_COLLECTIVE_COMMUNICATOR_H

#include "engine/collective/backend.h"
#include "engine/state.h"

#define MAX_LOCAL_RANKS MAX_GPUS_WITH_COLLECTIVES

struct weir_communicator {
    /* Constant. */
    membership members;
    weir_device devices[MAX_LOCAL_RANKS];
    weir_var *orders[MAX_LOCAL_RANKS]; /* Each device's collective_order, lent. */
    resource *resource;

    atomic_size_t users; /* Handles and pending collectives. */
    atomic_int owners;   /* The users as one, and the engine until it has destroyed the back end. */

    pthread_mutex_t lock; /* Guards the rest. Never held together with the engine's. */
    pthread_cond_t changed;
    backend *backend; /* NULL once destroyed. */
    bool busy;        /* A collective is using the back end, without the lock. */
    bool backend_knows;
    failure *cause; /* Of its abort. */
};

/* With the lock. Aborts it with `status` and the calling thread's message, unless something else
 * has. */
void communicator_fail(weir_communicator *self, weir_status status);

/* With the lock. Fails if it has been aborted. */
weir_status communicator_check(const weir_communicator *self);

#endif
