#include "api/train/options.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "engine/base/util.h"

static weir_status check_choice(int value, int last, const char *name) {
    if (value >= 0 && value <= last) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "there is no %s %d", name, value);
}

static weir_status check_amount(double value, const char *name) {
    if (value >= 0 && value <= FLT_MAX) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "the %s is %g, but must be finite and not negative", name,
                value);
}

static weir_status check_fraction(double value, const char *name) {
    if (value >= 0 && value < 1) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%s is %g, but must be at least 0 and below 1", name, value);
}

static weir_status check_patterns(const char *const *patterns, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (!patterns || !patterns[i])
            return fail(WEIR_INVALID_ARGUMENT, "%s[%zu] is NULL", name, i);
    }
    return WEIR_OK;
}

static weir_status check_optimizer(const weir_trainer_options *options) {
    TRY(check_choice((int)options->optimizer, WEIR_OPTIMIZER_ADAMW, "optimizer"));
    TRY(check_amount(options->learning_rate, "learning rate"));
    TRY(check_amount(options->weight_decay, "weight decay"));
    TRY(check_amount(options->clip_norm, "norm to clip to"));
    TRY(check_amount(options->epsilon, "epsilon"));
    TRY(check_fraction(options->momentum, "the momentum"));
    TRY(check_fraction(options->beta1, "beta1"));
    TRY(check_fraction(options->beta2, "beta2"));
    if (options->optimizer == WEIR_OPTIMIZER_ADAMW && options->momentum != 0) {
        return fail(WEIR_INVALID_ARGUMENT, "AdamW takes no momentum; set beta1 instead");
    }
    if (options->optimizer == WEIR_OPTIMIZER_SGD &&
        options->beta1 + options->beta2 + options->epsilon != 0) {
        return fail(WEIR_INVALID_ARGUMENT, "SGD takes no betas and no epsilon; they are AdamW's");
    }
    return WEIR_OK;
}

static weir_status check_schedule(const weir_trainer_options *options) {
    weir_schedule schedule = options->schedule;
    TRY(check_choice((int)schedule, WEIR_SCHEDULE_STEP, "schedule"));
    TRY(check_amount(options->decay_factor, "decay factor"));
    bool falls_to_zero = schedule == WEIR_SCHEDULE_LINEAR || schedule == WEIR_SCHEDULE_COSINE;
    if (falls_to_zero && options->total_steps <= options->warmup_steps) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the schedule needs more total steps (%" PRIu64 ") than warm-up steps (%" PRIu64
                    ")",
                    options->total_steps, options->warmup_steps);
    }
    if (schedule == WEIR_SCHEDULE_STEP && !options->decay_steps) {
        return fail(WEIR_INVALID_ARGUMENT, "the step schedule needs the steps between its decays");
    }
    return WEIR_OK;
}

static weir_status check_devices(const weir_trainer_options *options) {
    if (options->device_count && !options->devices) {
        return fail(WEIR_INVALID_ARGUMENT, "the list of devices is NULL");
    }
    if (options->device_count && options->communicator) {
        return fail(WEIR_INVALID_ARGUMENT, "give devices or a communicator, but not both");
    }
    if (options->device_count <= MAX_REPLICAS) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED, "a process trains on at most %d devices", MAX_REPLICAS);
}

weir_status trainer_options_resolve(const weir_trainer_options *given, weir_trainer_options *out) {
    TRY(struct_import(out, sizeof *out, given, sizeof(size_t), "weir_trainer_options"));
    TRY(check_devices(out));
    TRY(check_choice((int)out->loss, WEIR_LOSS_SQUARED_ERROR, "loss"));
    TRY(check_choice((int)out->precision, WEIR_PRECISION_BF16, "precision"));
    TRY(check_optimizer(out));
    TRY(check_schedule(out));
    TRY(check_patterns(out->frozen, out->frozen_count, "frozen"));
    TRY(check_patterns(out->undecayed, out->undecayed_count, "undecayed"));
    if (out->optimizer == WEIR_OPTIMIZER_ADAMW) {
        if (out->beta1 == 0) out->beta1 = 0.9;
        if (out->beta2 == 0) out->beta2 = 0.999;
        if (out->epsilon == 0) out->epsilon = 1e-8;
    }
    if (out->decay_factor == 0) out->decay_factor = 0.1;
    return WEIR_OK;
}

double learning_rate_at(const weir_trainer_options *options, uint64_t step) {
    double rate = options->learning_rate;
    if (step <= options->warmup_steps) return rate * (double)step / (double)options->warmup_steps;
    if (options->schedule == WEIR_SCHEDULE_CONSTANT) return rate;
    if (options->schedule == WEIR_SCHEDULE_STEP) {
        uint64_t decays = (step - 1) / options->decay_steps;
        return rate * pow(options->decay_factor, (double)decays);
    }
    double gone = fmin((double)(step - 1 - options->warmup_steps) /
                           (double)(options->total_steps - options->warmup_steps),
                       1);
    return rate *
           (options->schedule == WEIR_SCHEDULE_LINEAR ? 1 - gone : (1 + cos(M_PI * gone)) / 2);
}

int moment_count(const weir_trainer_options *options) {
    return options->optimizer == WEIR_OPTIMIZER_ADAMW ? 2 : options->momentum != 0;
}

uint64_t trainer_options_hash(const weir_trainer_options *options) {
    const double amounts[] = {options->learning_rate, options->momentum,    options->beta1,
                              options->beta2,         options->epsilon,     options->weight_decay,
                              options->clip_norm,     options->decay_factor};
    const uint64_t counts[] = {options->loss,        options->optimizer,    options->schedule,
                               options->precision,   options->warmup_steps, options->total_steps,
                               options->decay_steps, options->seed};
    return hash_bytes(hash_bytes(HASH_START, amounts, sizeof amounts), counts, sizeof counts);
}
