/* What follows a batch's pass: the verdict, the update of the weights, and the report. */
#include <inttypes.h>
#include <math.h>

#include "api/train/batch.h"
#include "api/train/options.h"

static int64_t floats_in(size_t bytes) {
    return (int64_t)(bytes / sizeof(float));
}

/* The gradient is always looked at, as a ReLU can hide a NaN from the loss. */
weir_status shard_judge(weir_task_context *task, void *user) {
    const bucket_update *last = user;
    const replica *replica = last->shard->replica;
    const weight_layout *layout = &replica->trainer->layout;
    optimizer_task on = claim_team(task);
    double *parts = (void *)(replica->verdict.data + BLOCK_ALIGNMENT);
    for (int i = judges_each_bucket(replica->trainer) ? last->bucket : 0; i <= last->bucket; i++) {
        size_t start = layout->buckets[i].starts[GROUP_DECAYED];
        TRY(optimizer_sum_squares(on, (void *)(replica->gradients[i].data + start),
                                  floats_in(layout->buckets[i].bytes - start),
                                  parts + i * OPTIMIZER_PARTS));
    }
    return optimizer_judge(
        on, (void *)replica->gradients[0].data, parts, (last->bucket + 1) * OPTIMIZER_PARTS,
        (float)replica->trainer->options.clip_norm, (void *)replica->verdict.data);
}

static update_args describe_update(const weir_trainer_options *options, uint64_t step) {
    bool is_adam = options->optimizer == WEIR_OPTIMIZER_ADAMW;
    double beta1 = is_adam ? options->beta1 : options->momentum;
    return (update_args){
        .kind = is_adam ? UPDATE_ADAMW : UPDATE_SGD,
        .rate = (float)learning_rate_at(options, step),
        .decay = (float)options->weight_decay,
        .epsilon = (float)options->epsilon,
        .beta1 = (float)beta1,
        .beta2 = (float)options->beta2,
        .rest1 = (float)(1 - beta1),
        .rest2 = (float)(1 - options->beta2),
        .correction1 = (float)(1 - pow(beta1, (double)step)),
        .correction2 = (float)(1 - pow(options->beta2, (double)step)),
    };
}

weir_status shard_update(weir_task_context *task, void *user) {
    const bucket_update *update = user;
    const replica *replica = update->shard->replica;
    const weir_trainer_options *options = &replica->trainer->options;
    const bucket_layout *bucket = &replica->trainer->layout.buckets[update->bucket];
    for (weight_group group = 0; group < GROUP_COUNT; group++) {
        size_t start = bucket->starts[group];
        size_t end = group + 1 < GROUP_COUNT ? bucket->starts[group + 1] : bucket->bytes;
        if (start == end) continue;
        update_args args = describe_update(options, update->shard->batch->step);
        if (group == GROUP_AVERAGED) args.kind = UPDATE_AVERAGE;
        if (group == GROUP_UNDECAYED) args.decay = 0;
        args.weights = (void *)(replica->states[update->bucket].data + start);
        if (moment_count(options) > 0) args.first = args.weights + floats_in(bucket->bytes);
        if (moment_count(options) > 1) args.second = args.weights + 2 * floats_in(bucket->bytes);
        args.gradient = (void *)(replica->gradients[update->bucket].data + start);
        args.verdict = (void *)replica->verdict.data;
        args.count = floats_in(end - start);
        TRY(optimizer_update(claim_team(task), &args));
    }
    return WEIR_OK;
}

/* An evaluation has only the tally that a verdict begins with, and zeros after it. */
static const void *verdict_on_device(const shard *shard) {
    const replica *replica = shard->replica;
    return shard->batch->use == WEIR_BATCH_EVALUATE ? replica->tally.data : replica->verdict.data;
}

weir_status shard_download_report(weir_task_context *task, void *user) {
    const shard *own = user;
    return task_queue_download(task, var_data(own->report->var), verdict_on_device(own),
                               sizeof(step_verdict));
}

static weir_status explain(const pending_batch *batch, const step_verdict *verdict) {
    const step_tally *tally = &verdict->tally;
    if (tally->faults != 0) return status_word_report(&(int32_t){KERNEL_FAULT_INDEX});
    if (tally->bad_labels != 0) {
        return fail(
            WEIR_INVALID_ARGUMENT,
            "%.0f of the %.0f labels %s out of range: each must be the number of one of the "
            "output's classes, counted from 0",
            tally->bad_labels, tally->labels, tally->bad_labels == 1 ? "is" : "are");
    }
    if (!verdict->halted) return WEIR_OK;
    if (tally->labels == 0) return fail(WEIR_INVALID_ARGUMENT, "no rank had any rows");
    bool blames_loss = !isfinite(tally->loss);
    return fail(WEIR_FAILED,
                "the %s is not finite (%g); check the data, or lower the learning rate from %g",
                blames_loss ? "loss" : "gradient's norm",
                blames_loss ? (isnan(tally->loss) ? NAN : tally->loss) : fabsf(verdict->norm),
                learning_rate_at(&batch->trainer->options, batch->step));
}

weir_status batch_conclude(weir_task_context *task, void *user) {
    pending_batch *batch = user;
    const weir_trainer *trainer = batch->trainer;
    shard *first = batch->shards;
    bool updates = batch->use == WEIR_BATCH_UPDATE;
    if (batch->use == WEIR_BATCH_ACCUMULATE) return WEIR_OK;
    if (updates && trainer_is_on_cpu(trainer)) {
        TRY(shard_judge(task, &first->updates[trainer->layout.bucket_count - 1]));
        for (int i = 0; i < trainer->layout.bucket_count; i++)
            TRY(shard_update(task, &first->updates[i]));
    }
    const step_verdict *verdict =
        first->report ? var_data(first->report->var) : verdict_on_device(first);
    weir_status status = explain(batch, verdict);
    if (status != WEIR_OK) {
        return updates ? fail_within(status, "step %" PRIu64, batch->step)
                       : fail_within(status, "an evaluation");
    }
    const step_tally *tally = &verdict->tally;
    batch->result = (weir_batch_result){
        .loss = tally->labels != 0 ? (double)tally->loss / tally->labels : 0,
        .rows = (uint64_t)tally->rows,
        .labels = (uint64_t)tally->labels,
        .correct = (uint64_t)tally->correct,
        .learning_rate = updates ? learning_rate_at(&trainer->options, batch->step) : 0,
        .gradient_norm = verdict->norm,
    };
    return WEIR_OK;
}

void batch_end(void *user, weir_status status) {
    pending_batch *batch = user;
    weir_trainer *trainer = batch->trainer;
    batch->result.status = status;
    batch->result.step = batch->step;
    trainer->last = batch->result;
    if (batch->use != WEIR_BATCH_EVALUATE) trainer->gradient_labels = batch->result.labels;
    if (batch->use == WEIR_BATCH_UPDATE && status == WEIR_OK) {
        trainer->good_steps = batch->step;
        trainer->good_batches = batch->batches;
    }
    if (batch->done) batch->done(batch->user, &batch->result);
    trainer_drop(trainer);
}
