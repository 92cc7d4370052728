#include "api/fit/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/data/data.h"
#include "api/train/trainer.h"

static void add_text(fit_settings *settings, const char *name, setting_rule rule,
                     const char *value) {
    int index = settings->count++;
    settings->names[index] = name;
    settings->rules[index] = rule;
    snprintf(settings->values[index].text, sizeof(number_text), "%s", value);
}

void fit_settings_add_count(fit_settings *settings, const char *name, setting_rule rule,
                            uint64_t value) {
    number_text text;
    snprintf(text.text, sizeof text, "%" PRIu64, value);
    add_text(settings, name, rule, text.text);
}

static void add_amount(fit_settings *settings, const char *name, double value) {
    add_text(settings, name, SETTING_GUARDED, number_format(value, 0).text);
}

static void add_checksum(fit_settings *settings, const char *name, setting_rule rule,
                         uint64_t value) {
    number_text text;
    snprintf(text.text, sizeof text, "%016" PRIx64, value);
    add_text(settings, name, rule, text.text);
}

static weir_status add_columns(fit_settings *settings, const char *name, const weir_column *columns,
                               size_t count) {
    uint64_t all = 0, each;
    for (size_t i = 0; i < count; i++) {
        TRY(data_checksum(columns[i].data, &each));
        all = hash_bytes(all, &each, sizeof each);
    }
    add_checksum(settings, name, SETTING_GUARDED, all);
    return WEIR_OK;
}

static uint64_t hash_roles(const weight_layout *layout) {
    uint64_t hash = HASH_START;
    for (int i = 0; i < layout->weight_count; i++) {
        bool trained = layout->weights[i].role == WEIR_WEIGHT_TRAINED;
        const bool role[] = {trained, trained && layout->places[i].group == GROUP_DECAYED};
        hash = hash_bytes(hash, role, sizeof role);
    }
    return hash;
}

static void add_trainer(fit_settings *out, const weir_trainer *trainer) {
    static const char *const schedules[] = {"constant", "linear", "cosine", "step"};
    const weir_trainer_options *options = &trainer->options;
    add_text(out, "loss", SETTING_FIXED,
             options->loss == WEIR_LOSS_CROSS_ENTROPY ? "cross-entropy" : "squared-error");
    add_text(out, "optimizer", SETTING_FIXED,
             options->optimizer == WEIR_OPTIMIZER_SGD ? "sgd" : "adamw");
    fit_settings_add_count(out, "seed", SETTING_FIXED, options->seed);
    fit_settings_add_count(out, "trained output's index", SETTING_GUARDED,
                           (uint64_t)trainer->output);
    add_amount(out, "learning rate", options->learning_rate);
    add_amount(out, "momentum", options->momentum);
    add_amount(out, "beta1", options->beta1);
    add_amount(out, "beta2", options->beta2);
    add_amount(out, "epsilon", options->epsilon);
    add_amount(out, "weight decay", options->weight_decay);
    add_amount(out, "norm to clip to", options->clip_norm);
    add_text(out, "schedule", SETTING_GUARDED, schedules[options->schedule]);
    fit_settings_add_count(out, "number of warm-up steps", SETTING_GUARDED, options->warmup_steps);
    fit_settings_add_count(out, "schedule's length", SETTING_GUARDED, options->total_steps);
    fit_settings_add_count(out, "number of steps between decays", SETTING_GUARDED,
                           options->decay_steps);
    add_amount(out, "decay factor", options->decay_factor);
    add_text(out, "precision", SETTING_GUARDED,
             options->precision == WEIR_PRECISION_FP32 ? "fp32" : "bf16");
    add_checksum(out, "checksum of which weights are frozen or undecayed", SETTING_GUARDED,
                 hash_roles(&trainer->layout));
}

weir_status fit_settings_describe(const weir_trainer *trainer, const weir_fit_options *options,
                                  const fit_feed *training, const fit_feed *validation,
                                  fit_settings *out) {
    *out = (fit_settings){0};
    fit_settings_add_count(out, "number of training rows", SETTING_FIXED, training->rows);
    fit_settings_add_count(out, "number of validation rows", SETTING_FREE, validation->rows);
    fit_settings_add_count(out, "batch size", SETTING_FIXED, options->batch_size);
    fit_settings_add_count(out, "accumulation", SETTING_FIXED, options->accumulation);
    fit_settings_add_count(out, "number of epochs", SETTING_FREE, options->epochs);
    add_text(out, "order of the rows", SETTING_FIXED, options->keeps_order ? "kept" : "shuffled");
    add_text(out, "last batch", SETTING_FIXED, options->drops_last ? "dropped" : "kept");
    add_text(out, "scaling of bytes", SETTING_GUARDED, options->keeps_bytes ? "off" : "on");
    add_trainer(out, trainer);
    TRY(add_columns(out, "training inputs' checksum", training->columns, training->input_count));
    return add_columns(out, "training labels' checksum", training->columns + training->input_count,
                       1);
}
