/* A trainer's private state. Unless a field says otherwise it is the caller's thread's, or constant
 * once the trainer is made. */
#ifndef WEIR_API_TRAIN_TRAINER_H
#define WEIR_API_TRAIN_TRAINER_H

#include <stdatomic.h>

#include <weir/trainer.h>

#include "api/train/layout.h"
#include "api/train/replica.h"
#include "engine/base/util.h"
#include "graph/trainable.h"

#define MAX_PENDING_BATCHES 4
#define MAX_PENDING_SAVES 2

struct weir_trainer {
    weir_engine *engine;
    region memory;
    weir_trainer_options options; /* With the defaults filled in, and no lists. */
    weir_trainer_info info;
    weir_model_info ports; /* Only its inputs and outputs. */
    trainable *model;
    int output; /* The index of the one that the loss is on. */
    weight_layout layout;
    replica *replicas;
    int replica_count;

    /* Each batch's last task writes this, so it carries the first failure. */
    weir_var *health;
    /* Each save writes this and its turn. No failure poisons them, so later saves are still tried.
     * The first one's is kept below until a wait reports it; the status is set last. */
    weir_var *saving, *save_turns[MAX_PENDING_SAVES];
    uint64_t saves;
    _Atomic weir_status save_status;
    char save_failure[ERROR_MESSAGE_CAPACITY];
    struct pending_batch *pending; /* A ring. */
    uint64_t submitted;
    bool is_accumulating;

    /* Written as each batch ends, and read after a wait for `health`. */
    weir_batch_result last;
    uint64_t good_steps, good_batches;
    uint64_t gradient_labels; /* What the summed gradient is of. 0: it is not a whole step's. */

    atomic_int users;  /* The caller's handle, and each piece of work that is queued. */
    atomic_int living; /* The replicas that have not been destroyed. */
    atomic_int owners; /* The users, and the replicas. Either may end first. */
};

/* Gives a model, which the trainer takes over. */
typedef weir_status (*trainable_source)(void *user, const frozen_names *frozen, trainable **out);

/* Checks the options, then calls `load`. `label` names the model in messages. */
weir_status trainer_create(weir_engine *engine, const weir_trainer_options *options,
                           const char *label, trainable_source load, void *user,
                           weir_trainer **out);

/* Part of that: checks that all processes have the same model and options, and gives them the first
 * one's weights. */
weir_status trainer_join_ranks(const weir_trainer *trainer);

/* Begins a public call, which ends with engine_leave. */
weir_status trainer_enter(weir_trainer *trainer, const char *call);

/* weir_trainer_wait, inside such a call. */
weir_status trainer_settle(weir_trainer *trainer);

/* After trainer_settle: makes the trainer stand after so many steps, with nothing accumulated. */
void trainer_set_position(weir_trainer *trainer, uint64_t steps, uint64_t batches);

/* Around queued work that uses the trainer. The second never blocks, and is for any thread. */
void trainer_retain(weir_trainer *trainer);
void trainer_drop(weir_trainer *trainer);

static inline bool trainer_is_on_cpu(const weir_trainer *trainer) {
    return trainer->replicas[0].device.kind == WEIR_CPU;
}

#endif
