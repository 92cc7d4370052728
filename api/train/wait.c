/* Waiting for a trainer, and what may be done while it is idle. */
#include <stdio.h>

#include <weir/checkpoint.h>

#include "api/train/batch.h"

weir_status trainer_enter(weir_trainer *trainer, const char *call) {
    TRY(engine_enter(trainer->engine));
    weir_status status = engine_refuse_in_task(trainer->engine, call);
    if (status != WEIR_OK) engine_leave(trainer->engine);
    return status;
}

void trainer_set_position(weir_trainer *trainer, uint64_t steps, uint64_t batches) {
    trainer->info.steps = trainer->good_steps = steps;
    trainer->info.batches = trainer->good_batches = batches;
    trainer->is_accumulating = false;
    trainer->gradient_labels = 0;
}

static weir_status recover(weir_trainer *trainer) {
    trainer_set_position(trainer, trainer->good_steps, trainer->good_batches);
    TRY(weir_var_wait(trainer->saving));
    for (int i = 0; i < trainer->replica_count; i++) {
        TRY(replica_recover(&trainer->replicas[i]));
        for (int slot = 0; !trainer_is_on_cpu(trainer) && slot < MAX_PENDING_BATCHES; slot++) {
            TRY(weir_var_clear(trainer->pending[slot].shards[i].report->var));
        }
    }
    return weir_var_clear(trainer->health);
}

/* If it cannot recover, `health` stays poisoned, and the next wait tries again. */
weir_status trainer_settle(weir_trainer *trainer) {
    weir_status status = weir_var_wait(trainer->health);
    if (status == WEIR_OK) {
        TRY(weir_var_wait(trainer->saving));
        status = weir_trainer_check_saves(trainer);
        trainer->save_status = WEIR_OK;
        return status;
    }
    char cause[ERROR_MESSAGE_CAPACITY];
    snprintf(cause, sizeof cause, "%s", weir_last_error());
    (void)recover(trainer);
    return fail(status, "%s", cause);
}

weir_status weir_trainer_wait(weir_trainer *trainer, const weir_batch_result **last) {
    if (!trainer) return fail_null_argument();
    if (last) *last = &trainer->last;
    TRY(trainer_enter(trainer, __func__));
    weir_status status = trainer_settle(trainer);
    engine_leave(trainer->engine);
    return status;
}

weir_status weir_trainer_wait_until(weir_trainer *trainer, size_t pending, double seconds) {
    if (!trainer) return fail_null_argument();
    TRY(trainer_enter(trainer, __func__));
    weir_status status = WEIR_OK;
    if (pending < MAX_PENDING_BATCHES && pending < trainer->submitted) {
        uint64_t awaited = trainer->submitted - pending - 1;
        status = weir_var_wait_for(trainer->pending[awaited % MAX_PENDING_BATCHES].turn, seconds);
    }
    engine_leave(trainer->engine);
    return status;
}

typedef weir_status weight_action(const weir_trainer *trainer, int weight, void *data);

static weir_status act_when_idle(weir_trainer *trainer, const char *name, void *data, size_t bytes,
                                 weight_action *act) {
    int weight;
    TRY(layout_find(&trainer->layout, name, &weight));
    size_t size = trainer->layout.places[weight].bytes;
    if (bytes != size) {
        return fail(WEIR_INVALID_ARGUMENT, "the weight \"%.200s\" has %zu bytes, not %zu", name,
                    size, bytes);
    }
    TRY(trainer_settle(trainer));
    return act(trainer, weight, data);
}

static weir_status act_on_weight(weir_trainer *trainer, const char *name, void *data, size_t bytes,
                                 weight_action *act) {
    if (!trainer || !name || (bytes && !data)) return fail_null_argument();
    TRY(trainer_enter(trainer, "using a trainer's weights"));
    weir_status status = act_when_idle(trainer, name, data, bytes, act);
    engine_leave(trainer->engine);
    return status;
}

static weir_status read_value(const weir_trainer *trainer, int weight, void *data) {
    return replica_read(trainer->replicas, weight, PART_VALUE, data);
}

static weir_status write_value(const weir_trainer *trainer, int weight, void *data) {
    for (int i = 0; i < trainer->replica_count; i++) {
        TRY(replica_write(&trainer->replicas[i], weight, PART_VALUE, data));
    }
    return WEIR_OK;
}

static weir_status read_gradient(const weir_trainer *trainer, int weight, void *data) {
    if (trainer->layout.weights[weight].role != WEIR_WEIGHT_TRAINED) {
        return fail(WEIR_INVALID_ARGUMENT, "\"%.200s\" is not trained, so it has no gradient",
                    trainer->layout.weights[weight].name);
    }
    if (!trainer->gradient_labels) {
        return fail(WEIR_INVALID_ARGUMENT, "there is a gradient only after a step that succeeded");
    }
    TRY(replica_read(trainer->replicas, weight, PART_GRADIENT, data));
    float *elements = data;
    for (size_t i = 0; i < trainer->layout.places[weight].bytes / sizeof *elements; i++) {
        elements[i] /= (float)trainer->gradient_labels;
    }
    return WEIR_OK;
}

weir_status weir_trainer_read_weight(weir_trainer *trainer, const char *name, void *data,
                                     size_t bytes) {
    return act_on_weight(trainer, name, data, bytes, read_value);
}

weir_status weir_trainer_write_weight(weir_trainer *trainer, const char *name, const void *data,
                                      size_t bytes) {
    return act_on_weight(trainer, name, (void *)data, bytes, write_value);
}

weir_status weir_trainer_read_gradient(weir_trainer *trainer, const char *name, float *data,
                                       size_t bytes) {
    return act_on_weight(trainer, name, data, bytes, read_gradient);
}
