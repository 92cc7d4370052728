/* `weir train`: gives weir_fit a trainer, the data and a way to be stopped. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include <weir/weir.h>

#include "api/cli/commands.h"
#include "api/cli/failure.h"
#include "api/cli/mxnet.h"
#include "api/cli/runner.h"
#include "api/cli/text.h"
#include "api/cli/train_data.h"
#include "api/cli/train_report.h"

typedef struct training {
    const settings *settings;
    weir_job job;
    train_data data, validation;
    weir_fit_options options;
    runner runner;
    weir_communicator *communicator;
    weir_trainer *trainer;
    train_report report;
    bool was_stopped;
} training;

static atomic_int caught;

static void on_signal(int number) {
    caught = number;
}

/* Launchers may pass SIGTERM on twice, so only a second Ctrl-C ends the process at once. A signal
 * that the parent set to be ignored, as nohup does, stays ignored. */
static void catch_signals(void) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGXCPU};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction current, wanted = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        if (signals[i] == SIGINT) wanted.sa_flags |= (int)SA_RESETHAND;
        if (sigaction(signals[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN) {
            sigaction(signals[i], &wanted, NULL);
        }
    }
    signal(SIGPIPE, SIG_IGN); /* The job outlives whoever reads its progress. */
}

static int on_progress(void *user, const weir_fit_report *news) {
    training *t = user;
    if (t->job.process == 0) train_report_show(&t->report, news);
    return caught != 0;
}

static bool check_usage(const train_settings *train) {
    if (!train->validation_labels != !train->validation_inputs.count) {
        return fail_usage("--validation-input and --validation-labels go together");
    }
    if (train->resumes && train->restarts)
        return fail_usage("give --resume or --restart, not both");
    if (train->allows_changes && !train->resumes)
        return fail_usage("--allow-changes needs --resume");
    bool is_adamw = train->optimizer == WEIR_OPTIMIZER_ADAMW;
    if (is_adamw && train->momentum > 0) return fail_usage("AdamW takes --beta1, not --momentum");
    if (!is_adamw && train->beta1 + train->beta2 + train->epsilon > 0) {
        return fail_usage("--beta1, --beta2 and --eps need --optimizer adamw");
    }
    if (train->schedule == WEIR_SCHEDULE_STEP ? !train->decay_steps
                                              : train->decay_steps || train->decay_factor > 0) {
        return fail_usage("--schedule step and --decay-steps go together, and --decay-factor needs "
                          "them");
    }
    return true;
}

static weir_fit_options fit_options(training *t) {
    const train_settings *train = &t->settings->train;
    return (weir_fit_options){
        .struct_size = sizeof(weir_fit_options),
        .training = t->data.dataset,
        .validation = t->validation.dataset,
        .epochs = (uint64_t)train->epochs,
        .batch_size = (uint64_t)train->batch_size,
        .accumulation = (uint64_t)train->accumulation,
        .keeps_order = train->keeps_order,
        .drops_last = train->drops_last,
        .keeps_bytes = train->keeps_bytes,
        .folder = t->settings->output,
        .start = train->allows_changes ? WEIR_FIT_RESUME_CHANGED
                 : train->resumes      ? WEIR_FIT_RESUME
                 : train->restarts     ? WEIR_FIT_RESTART
                                       : WEIR_FIT_NEW,
        .checkpoint_steps = (uint64_t)train->checkpoint_steps,
        .progress = on_progress,
        .user = t,
    };
}

static weir_trainer_options trainer_options(const train_settings *train) {
    return (weir_trainer_options){
        .struct_size = sizeof(weir_trainer_options),
        .loss = (weir_loss)train->loss,
        .output = train->output,
        .optimizer = (weir_optimizer)train->optimizer,
        .learning_rate = train->rate,
        .momentum = train->momentum,
        .beta1 = train->beta1,
        .beta2 = train->beta2,
        .epsilon = train->epsilon,
        .weight_decay = train->weight_decay,
        .clip_norm = train->clip_norm,
        .schedule = (weir_schedule)train->schedule,
        .warmup_steps = (uint64_t)train->warmup_steps,
        .decay_steps = (uint64_t)train->decay_steps,
        .decay_factor = train->decay_factor,
        .frozen = train->frozen.items,
        .frozen_count = train->frozen.count,
        .undecayed = train->undecayed.items,
        .undecayed_count = train->undecayed.count,
        .precision = (weir_precision)train->precision,
        .seed = (uint64_t)train->seed,
        .bucket_bytes = (size_t)train->bucket_bytes,
    };
}

/* A launcher that binds each process to a GPU shows it only that one, as number 0. */
static weir_device gpu_of_process(const training *t) {
    weir_device second = {WEIR_CUDA, 1}, own = {WEIR_CUDA, t->job.local_process};
    if (weir_engine_check_device(t->runner.engine, own) == WEIR_OK ||
        weir_engine_check_device(t->runner.engine, second) == WEIR_OK) {
        return own;
    }
    return (weir_device){WEIR_CUDA, 0};
}

/* This comes first, so that the other processes learn of any failure that follows. */
static bool join_ranks(training *t) {
    const settings *settings = t->settings;
    if (t->job.process_count == 1 && settings->device_count == 1) return true;
    weir_device own = settings->train.picks_gpu ? gpu_of_process(t) : settings->devices[0];
    weir_communicator_options options = {
        .struct_size = sizeof options,
        .devices = settings->device_count > 1 ? settings->devices : &own,
        .device_count = settings->device_count,
        .joins_job = t->job.process_count > 1,
        .timeout_seconds = settings->train.timeout,
    };
    return check(weir_communicator_create(t->runner.engine, &options, &t->communicator));
}

/* An input with no name is for the first variable that has no stored value. */
static bool declare_inputs(mxnet_files *files, const weir_dataset *dataset) {
    const weir_mxnet_symbol_info *info = weir_mxnet_symbol_get_info(files->symbol);
    if (dataset->input_count > info->variable_count) return fail("the model has fewer inputs");
    for (size_t i = 0; i < dataset->input_count; i++) {
        const weir_fit_input *given = &dataset->inputs[i];
        if (!given->name && !files->unbound_count) return fail("write --input NAME=FILE");
        weir_mxnet_input *input = &files->inputs[files->input_count++];
        input->name = given->name ? given->name : files->unbound[0]->name;
        input->shape = given->shape ? *given->shape : *weir_data_shape(given->data);
        input->shape.dims[0] = 2; /* Batch norm needs more than one. */
        input->shape.dtype = WEIR_FLOAT32;
        for (size_t index = 0; index < info->variable_count; index++) {
            const weir_mxnet_variable *variable = info->variables[index];
            if (!strcmp(variable->name, input->name)) input->shape.dtype = variable->shape.dtype;
        }
    }
    return true;
}

static bool load_mxnet(training *t, const weir_trainer_options *options) {
    settings files_only = {.model = t->settings->model, .params = t->settings->params};
    if (!files_only.params) return fail_usage("an MXNet model needs --params FILE to start from");
    mxnet_files files;
    bool ok = mxnet_files_open(&files, &files_only) && declare_inputs(&files, &t->data.dataset);
    weir_mxnet_options model = {sizeof model, files.inputs, files.input_count,
                                .pooling = t->settings->pooling};
    ok = ok && check(weir_trainer_load_mxnet(t->runner.engine, files_only.model, files_only.params,
                                             &model, options, &t->trainer));
    mxnet_files_close(&files);
    return ok;
}

static bool load_trainer(training *t) {
    const settings *settings = t->settings;
    weir_trainer_options options = trainer_options(&settings->train);
    options.communicator = t->communicator;
    options.devices = settings->devices;
    options.device_count = t->communicator ? 0 : 1;
    /* A schedule that ignores the job's length leaves a resume free to add epochs. */
    bool ends_with_job =
        options.schedule == WEIR_SCHEDULE_LINEAR || options.schedule == WEIR_SCHEDULE_COSINE;
    if (ends_with_job && !check(weir_fit_count_steps(&t->options, &options.total_steps))) {
        return false;
    }
    if (is_mxnet_model(settings)) return load_mxnet(t, &options);
    return check(weir_trainer_load(t->runner.engine, settings->model, &options, &t->trainer));
}

static bool train(training *t) {
    const settings *settings = t->settings;
    const train_settings *train = &settings->train;
    if (!check(weir_job_detect(&t->job)) || !runner_start(&t->runner, settings) || !join_ranks(t) ||
        !train_data_open(&t->data, &settings->inputs, train->labels, &settings->shapes) ||
        !train_data_open(&t->validation, &train->validation_inputs, train->validation_labels,
                         &settings->shapes)) {
        return false;
    }
    t->options = fit_options(t);
    if (!load_trainer(t)) return false;
    t->report = (train_report){&t->options, .trainer = weir_trainer_get_info(t->trainer)};
    catch_signals();
    weir_fit_report last = {.struct_size = sizeof last};
    bool ok = check(weir_fit(t->trainer, &t->options, &last));
    progress_end(&t->report.line);
    t->was_stopped = ok && last.event == WEIR_FIT_STOPPED;
    if (!t->was_stopped) return ok;
    return fail("stopped after step %" PRIu64 " of %" PRIu64 ", which is saved; --resume goes on",
                last.step, last.total_steps);
}

bool train_command(const settings *settings) {
    if (!check_usage(&settings->train)) return false;
    training t = {settings, .job.struct_size = sizeof(weir_job)};
    bool ok = train(&t);
    if (!ok && !t.was_stopped && t.communicator) {
        weir_communicator_abort(t.communicator, failure_cause());
    }
    weir_trainer_release(t.trainer);
    weir_communicator_release(t.communicator);
    train_data_close(&t.data);
    train_data_close(&t.validation);
    ok &= runner_close(&t.runner, NULL);
    if (t.was_stopped) failure_end_with_signal(caught);
    return ok;
}
