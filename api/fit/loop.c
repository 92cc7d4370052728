/* A job's steps. Results are taken as they come, so it waits only for a checkpoint, which must
 * follow its steps' lines in the log, and at the end of an epoch. */
#include <inttypes.h>
#include <math.h>

#include "api/fit/job.h"

static void post_result(void *user, const weir_batch_result *result) {
    fit_job *job = user;
    job->results[job->posted % RESULT_RING] = *result;
    job->posted++;
}

static void add_to(fit_tally *tally, const weir_batch_result *result) {
    tally->loss += result->loss * (double)result->labels;
    tally->labels += (double)result->labels;
    tally->correct += (double)result->correct;
}

static double share(double sum, const fit_tally *tally) {
    return tally->labels > 0 ? sum / tally->labels : NAN;
}

static void update_report(fit_job *job, weir_fit_event event) {
    fit_position *at = &job->position;
    bool classifies = job->trainer->info.loss == WEIR_LOSS_CROSS_ENTROPY;
    at->seconds = (double)(clock_now() - job->clock_zero) / NS_PER_SECOND;
    job->report = (weir_fit_report){
        .struct_size = sizeof job->report,
        .event = event,
        .step = at->steps,
        .total_steps = job->total_steps,
        .epoch = at->steps ? (at->steps - 1) / job->epoch_steps + 1 : 1,
        .step_loss = job->latest.labels ? job->latest.loss : NAN,
        .learning_rate = job->latest.labels ? job->latest.learning_rate : NAN,
        .loss = share(at->epoch.loss, &at->epoch),
        .accuracy = classifies ? share(at->epoch.correct, &at->epoch) : NAN,
        .validation_loss = share(at->validation.loss, &at->validation),
        .validation_accuracy = classifies ? share(at->validation.correct, &at->validation) : NAN,
        .seconds = at->seconds,
    };
}

static void announce(fit_job *job, weir_fit_event event) {
    update_report(job, event);
    const weir_fit_options *options = &job->options;
    if (options->progress && options->progress(options->user, &job->report)) {
        job->wants_to_stop = true;
    }
}

/* The line of an epoch's last step waits for the validation. */
static weir_status record_step(fit_job *job, const weir_batch_result *result) {
    if (job->position.steps++ % job->epoch_steps == 0) job->position.epoch = (fit_tally){0};
    add_to(&job->position.epoch, result);
    job->latest = *result;
    announce(job, WEIR_FIT_STEPPED);
    if (job->position.steps % job->epoch_steps == 0) return WEIR_OK;
    return fit_log_add(&job->log, &job->report, result);
}

/* `measured` is NULL unless the batches are the validation's. */
static weir_status take_results(fit_job *job, fit_tally *measured) {
    while (job->taken < job->posted) {
        const weir_batch_result *result = &job->results[job->taken++ % RESULT_RING];
        if (result->status != WEIR_OK) return weir_trainer_wait(job->trainer, NULL);
        if (measured) add_to(measured, result);
        if (!measured) TRY(record_step(job, result));
    }
    return WEIR_OK;
}

/* Unlike weir_trainer_wait, it lets a save go on. */
static weir_status take_all_results(fit_job *job, fit_tally *measured) {
    TRY(weir_trainer_wait_until(job->trainer, 0, INFINITY));
    return take_results(job, measured);
}

static weir_status submit(fit_job *job, fit_feed *feed, weir_batch_use use) {
    weir_batch batch = {sizeof batch, use, .user = job};
    if (use != WEIR_BATCH_ACCUMULATE) batch.done = post_result;
    TRY(feed_next(feed, &batch));
    weir_status status = weir_trainer_submit(job->trainer, &batch);
    if (status == WEIR_OK) job->expected += batch.done != NULL;
    if (status == WEIR_OK) return WEIR_OK;
    if (use == WEIR_BATCH_EVALUATE) return fail_within(status, "the validation");
    return fail_within(status, "step %" PRIu64, job->trainer->info.steps + 1);
}

static weir_loader_options loader_options(const fit_job *job) {
    return (weir_loader_options){.batch_size = job->options.batch_size,
                                 .process = job->peers.process,
                                 .process_count = job->peers.process_count};
}

static weir_status start_loaders(fit_job *job) {
    weir_loader_options options = loader_options(job);
    if (job->validation.rows) TRY(feed_start(&job->validation, job->trainer, options));
    uint64_t steps = job->position.steps;
    options.drops_last = job->options.drops_last;
    options.shuffles = !job->options.keeps_order;
    /* A second job of one trainer does not repeat the first one's orders. */
    options.seed = job->trainer->options.seed + job->position.earlier_steps;
    options.first_batch = steps / job->epoch_steps * job->epoch_batches +
                          steps % job->epoch_steps * job->options.accumulation;
    return feed_start(&job->training, job->trainer, options);
}

static weir_status submit_step(fit_job *job) {
    uint64_t gone = job->submitted_steps % job->epoch_steps * job->options.accumulation;
    for (uint64_t left = MIN(job->options.accumulation, job->epoch_batches - gone); left; left--) {
        TRY(submit(job, &job->training, left > 1 ? WEIR_BATCH_ACCUMULATE : WEIR_BATCH_UPDATE));
    }
    job->submitted_steps++;
    return WEIR_OK;
}

static weir_status end_epoch(fit_job *job) {
    TRY(take_all_results(job, NULL));
    fit_tally measured = {0};
    uint64_t batches = weir_loader_batch_count(job->validation.rows, job->options.batch_size, 0);
    for (uint64_t i = 0; i < batches; i++) {
        TRY(submit(job, &job->validation, WEIR_BATCH_EVALUATE));
        TRY(take_results(job, &measured));
    }
    TRY(take_all_results(job, &measured));
    job->position.validation = measured;
    announce(job, WEIR_FIT_ENDED_EPOCH);
    return fit_log_add(&job->log, &job->report, &job->latest);
}

static weir_status save(fit_job *job) {
    if (!job->writes_files || job->saved_steps == job->submitted_steps) return WEIR_OK;
    TRY(take_all_results(job, NULL));
    TRY(fit_log_flush(&job->log));
    fit_note note;
    fit_note_write(&job->settings, &job->position, &note);
    job->saved_steps = job->submitted_steps;
    return weir_trainer_save(job->trainer, job->checkpoint_path, note.text);
}

static weir_status take_step(fit_job *job, bool *stops) {
    TRY(submit_step(job));
    TRY(take_results(job, NULL));
    uint64_t step = job->submitted_steps, interval = job->options.checkpoint_steps;
    bool ends_epoch = step % job->epoch_steps == 0;
    if (ends_epoch) TRY(end_epoch(job));
    TRY(peers_vote(&job->peers, job->trainer->info.steps, job->wants_to_stop, stops));
    if (ends_epoch || (interval && step % interval == 0)) TRY(save(job));
    return job->writes_files ? weir_trainer_check_saves(job->trainer) : WEIR_OK;
}

weir_status fit_run(fit_job *job) {
    job->submitted_steps = job->saved_steps = job->position.steps;
    job->clock_zero = clock_now() - (instant)(job->position.seconds * NS_PER_SECOND);
    TRY(start_loaders(job));
    announce(job, WEIR_FIT_BEGAN);
    for (bool stops = false; !stops && job->submitted_steps < job->total_steps;) {
        TRY(take_step(job, &stops));
    }
    TRY(take_all_results(job, NULL));
    TRY(save(job));
    TRY(weir_trainer_wait(job->trainer, NULL));
    bool finished = job->position.steps == job->total_steps;
    if (finished && job->writes_files) TRY(weir_trainer_export(job->trainer, job->model_stem));
    /* A launcher ends the first process as soon as another exits with an error. */
    TRY(peers_meet(&job->peers, job->trainer->info.steps));
    announce(job, finished ? WEIR_FIT_FINISHED : WEIR_FIT_STOPPED);
    return WEIR_OK;
}
