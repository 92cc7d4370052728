/* Checking a job before its first step, and ending it. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/data/data.h"
#include "api/fit/job.h"

enum { PAUSE_MICROSECONDS = 1000 };

static weir_status import_options(const weir_fit_options *given, weir_fit_options *out) {
    TRY(struct_import(out, sizeof *out, given, sizeof(size_t), "weir_fit_options"));
    if (!out->training.labels) return fail(WEIR_INVALID_ARGUMENT, "a job needs training labels");
    if (!out->epochs || !out->batch_size) {
        return fail(WEIR_INVALID_ARGUMENT, "the epochs and the batch size must be at least 1");
    }
    if ((unsigned)out->start > WEIR_FIT_RESTART) {
        return fail(WEIR_INVALID_ARGUMENT, "there is no way to start %d", (int)out->start);
    }
    bool resumes = out->start == WEIR_FIT_RESUME || out->start == WEIR_FIT_RESUME_CHANGED;
    if (out->folder ? !*out->folder : resumes || out->checkpoint_steps) {
        return fail(WEIR_INVALID_ARGUMENT, "checkpoints need the name of a folder");
    }
    if (!out->accumulation) out->accumulation = 1;
    return WEIR_OK;
}

static weir_status count_steps(const weir_fit_options *options, uint64_t *epoch_batches,
                               uint64_t *epoch_steps, uint64_t *total) {
    const weir_data *labels = options->training.labels;
    *epoch_batches = weir_loader_batch_count((uint64_t)labels->header.row_count,
                                             options->batch_size, options->drops_last);
    if (!*epoch_batches) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the rows of %s do not fill one batch, so all would be dropped", labels->name);
    }
    *epoch_steps = (*epoch_batches - 1) / options->accumulation + 1;
    if (options->epochs > INT64_MAX / *epoch_batches) {
        return fail(WEIR_UNSUPPORTED, "a job has fewer than 2^63 batches");
    }
    *total = *epoch_steps * options->epochs;
    return WEIR_OK;
}

weir_status weir_fit_count_steps(const weir_fit_options *options, uint64_t *out) {
    if (!options || !out) return fail_null_argument();
    weir_fit_options whole;
    uint64_t epoch_batches, epoch_steps;
    TRY(import_options(options, &whole));
    return count_steps(&whole, &epoch_batches, &epoch_steps, out);
}

static weir_status bind_dataset(fit_job *job, fit_feed *feed, const weir_dataset *dataset,
                                bool drops_last) {
    TRY(feed_bind(feed, job->trainer, dataset, !job->options.keeps_bytes, &job->memory));
    return feed_check_batches(feed, job->trainer, job->options.batch_size, drops_last);
}

static weir_status prepare(fit_job *job, const weir_fit_options *given) {
    const weir_fit_options *options = &job->options;
    TRY(import_options(given, &job->options));
    if (job->trainer->is_accumulating) {
        return fail(WEIR_INVALID_ARGUMENT, "the trainer has accumulated batches that no step took");
    }
    TRY(count_steps(options, &job->epoch_batches, &job->epoch_steps, &job->total_steps));
    TRY(bind_dataset(job, &job->training, &options->training, options->drops_last));
    if (options->validation.labels || options->validation.input_count) {
        weir_status status = bind_dataset(job, &job->validation, &options->validation, false);
        if (status != WEIR_OK) return fail_within(status, "the validation data");
    }
    TRY(fit_settings_describe(job->trainer, options, &job->training, &job->validation,
                              &job->settings));
    job->position.earlier_steps = job->trainer->info.steps;
    TRY(folder_inspect(job));
    fit_settings_add_count(&job->settings, "step of the checkpoint to resume", SETTING_FREE,
                           job->position.steps);
    TRY(peers_compare(&job->peers, &job->settings));
    return folder_take_over(job);
}

/* What was submitted may have failed first, and then that is the cause. */
static weir_status end_failed(fit_job *job, weir_status status) {
    char cause[ERROR_MESSAGE_CAPACITY];
    snprintf(cause, sizeof cause, "%s", weir_last_error());
    weir_status earlier = weir_trainer_wait(job->trainer, NULL);
    if (earlier != WEIR_OK) {
        snprintf(cause, sizeof cause, "%s", weir_last_error());
        status = earlier;
    }
    if (job->peers.process_count > 1)
        weir_communicator_abort(job->trainer->info.communicator, cause);
    /* A closing engine refuses that wait, but still runs the callbacks. */
    while (job->posted < job->expected) usleep(PAUSE_MICROSECONDS);
    fit_log_close(&job->log);
    return fail(status, "%s", cause);
}

weir_status weir_fit(weir_trainer *trainer, const weir_fit_options *options,
                     weir_fit_report *last) {
    if (!trainer || !options) return fail_null_argument();
    if (last) TRY(struct_export(last, &(weir_fit_report){0}, sizeof *last, "weir_fit_report"));
    TRY(weir_trainer_wait(trainer, NULL));
    fit_job job = {trainer, .peers = peers_of(trainer)};
    weir_status status = prepare(&job, options);
    if (status == WEIR_OK) status = fit_run(&job);
    if (status != WEIR_OK) status = end_failed(&job, status);
    fit_log_close(&job.log);
    weir_loader_release(job.training.loader);
    weir_loader_release(job.validation.loader);
    peers_release(&job.peers);
    region_free(&job.memory);
    if (last) (void)struct_export(last, &job.report, sizeof *last, "weir_fit_report");
    return status;
}
