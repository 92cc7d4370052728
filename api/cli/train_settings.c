#include "api/cli/train_settings.h"

#include <float.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/cli/failure.h"

#define FIELD(name) offsetof(settings, train.name)

train_settings train_defaults(void) {
    return (train_settings){.epochs = 1, .batch_size = 32, .rate = 0.001};
}

static void *field_of(settings *settings, const option *option) {
    return (char *)settings + ((const stored_option *)option)->offset;
}

static bool set_switch(settings *settings, const option *option, const char *value) {
    (void)value;
    *(bool *)field_of(settings, option) = true;
    return true;
}

static bool set_text(settings *settings, const option *option, const char *value) {
    *(const char **)field_of(settings, option) = value;
    return true;
}

static bool add_text(settings *settings, const option *option, const char *value) {
    return list_add(field_of(settings, option), value);
}

static bool add_shape(settings *settings, const option *option, const char *value) {
    weir_shape shape;
    return parse_sizes(value, &shape) && add_text(settings, option, value);
}

static bool set_count(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 1, INT32_MAX, field_of(settings, option));
}

static bool set_whole(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 0, INT64_MAX, field_of(settings, option));
}

static bool set_bytes(settings *settings, const option *option, const char *value) {
    return is_byte_count(value, field_of(settings, option)) ||
           fail_usage("%s takes a number of bytes, such as 4MiB, not \"%s\"", option->name, value);
}

static bool set_real(settings *settings, const option *option, const char *value, double least,
                     double limit, const char *range) {
    char *end;
    double *field = field_of(settings, option);
    *field = strtod(value, &end);
    return (!*end && *field >= least && *field < limit) ||
           fail_usage("%s takes a number %s, not \"%s\"", option->name, range, value);
}

static bool set_amount(settings *settings, const option *option, const char *value) {
    return set_real(settings, option, value, 0, FLT_MAX, "that is finite and not negative");
}

/* The library takes 0 for these as a wish for its default. */
static bool set_positive(settings *settings, const option *option, const char *value) {
    return set_real(settings, option, value, DBL_MIN, FLT_MAX, "that is finite and above 0");
}

static bool set_beta(settings *settings, const option *option, const char *value) {
    return set_real(settings, option, value, DBL_MIN, 1, "above 0 and below 1");
}

static bool set_momentum(settings *settings, const option *option, const char *value) {
    return set_real(settings, option, value, 0, 1, "from 0 to below 1");
}

/* The help lists the choices in the order of the library's numbers for them. */
static bool set_choice(settings *settings, const option *option, const char *value) {
    int *field = field_of(settings, option);
    *field = 0;
    for (const char *choice = option->value; *choice; ++*field) {
        size_t length = strcspn(choice, "|");
        if (strlen(value) == length && strncasecmp(value, choice, length) == 0) return true;
        choice += length + (choice[length] == '|');
    }
    return fail_usage("%s takes %s, not \"%s\"", option->name, option->value, value);
}

static bool set_devices(settings *settings, const option *option, const char *value) {
    settings->train.picks_gpu = strcasecmp(value, "cuda") == 0;
    return device_option.set(settings, option, value);
}

#define OPTION(variable, name, value, set, field, help)                                            \
    const stored_option variable = {{name, value, help, false, set}, field}
#define LIST(variable, name, value, set, field, help)                                              \
    const stored_option variable = {{name, value, help, true, set}, field}

LIST(data_option, "--input", "[NAME=]FILE", add_text, offsetof(settings, inputs),
     "A .npy or IDX file, gzipped or not, for the input NAME. Repeat it for each input. The name "
     "may be left out if the model has only one.");
OPTION(labels_option, "--labels", "FILE", set_text, FIELD(labels),
       "The class numbers, or the targets, of the same rows.");
OPTION(folder_option, "--output", "DIR", set_text, offsetof(settings, output),
       "The folder for the model, log.csv and checkpoint.safetensors; made if it is missing.");
LIST(validation_data_option, "--validation-input", "[NAME=]FILE", add_text,
     FIELD(validation_inputs), "As --input, for rows that are only measured, after each epoch.");
OPTION(validation_labels_option, "--validation-labels", "FILE", set_text, FIELD(validation_labels),
       "Their labels.");
LIST(row_shape_option, "--shape", "[NAME=]SIZES", add_shape, offsetof(settings, shapes),
     "The sizes of a batch of one row, such as 1x1x28x28, where neither the file nor the model "
     "has them.");
OPTION(raw_bytes_option, "--raw-bytes", NULL, set_switch, FIELD(keeps_bytes),
       "Do not divide uint8 by 255 on its way to a floating-point input.");

OPTION(epochs_option, "--epochs", "E", set_count, FIELD(epochs),
       "Passes over the data. Default: 1.");
OPTION(global_batch_option, "--batch-size", "N", set_count, FIELD(batch_size),
       "The rows in a batch, over all devices and processes. Default: 32.");
OPTION(accumulate_option, "--accumulate", "N", set_count, FIELD(accumulation),
       "The batches whose gradients make one step. Default: 1.");
OPTION(no_shuffle_option, "--no-shuffle", NULL, set_switch, FIELD(keeps_order),
       "Take the rows in the files' order.");
OPTION(drop_last_option, "--drop-last", NULL, set_switch, FIELD(drops_last),
       "Leave out the rows that do not fill an epoch's last batch.");
OPTION(seed_option, "--seed", "N", set_whole, FIELD(seed),
       "Of the shuffling and of dropout. Default: 0.");

OPTION(loss_option, "--loss", "cross-entropy|squared-error", set_choice, FIELD(loss),
       "The mean over a batch. Default: cross-entropy, on logits.");
OPTION(trained_output_option, "--select", "NAME", set_text, FIELD(output),
       "The output that the loss is on. Default: the first.");
OPTION(optimizer_option, "--optimizer", "sgd|adamw", set_choice, FIELD(optimizer), "Default: sgd.");
OPTION(rate_option, "--lr", "R", set_amount, FIELD(rate), "The learning rate. Default: 0.001.");
OPTION(momentum_option, "--momentum", "M", set_momentum, FIELD(momentum), "For SGD. Default: 0.");
OPTION(beta1_option, "--beta1", "B", set_beta, FIELD(beta1), "For AdamW. Default: 0.9.");
OPTION(beta2_option, "--beta2", "B", set_beta, FIELD(beta2), "For AdamW. Default: 0.999.");
OPTION(epsilon_option, "--eps", "E", set_positive, FIELD(epsilon), "For AdamW. Default: 1e-8.");
OPTION(decay_option, "--weight-decay", "D", set_amount, FIELD(weight_decay), "Default: 0.");
LIST(undecayed_option, "--no-decay", "PATTERN", add_text, FIELD(undecayed),
     "Weights that take no decay, such as '*.bias'. Repeat it for more.");
LIST(freeze_option, "--freeze", "PATTERN", add_text, FIELD(frozen),
     "Weights that stay as they are. Repeat it for more.");
OPTION(clip_option, "--clip-norm", "N", set_amount, FIELD(clip_norm),
       "The longest that the whole gradient may be. Default: no limit.");
OPTION(schedule_option, "--schedule", "constant|linear|cosine|step", set_choice, FIELD(schedule),
       "What the rate does after the warm-up. Linear and cosine reach 0 as the job ends.");
OPTION(warmup_option, "--warmup-steps", "N", set_whole, FIELD(warmup_steps),
       "The rate rises in a line over these. Default: 0.");
OPTION(decay_steps_option, "--decay-steps", "N", set_count, FIELD(decay_steps),
       "For the step schedule: the steps between its decays.");
OPTION(decay_factor_option, "--decay-factor", "F", set_positive, FIELD(decay_factor),
       "What each of them multiplies the rate by. Default: 0.1.");

OPTION(interval_option, "--checkpoint-every", "N", set_count, FIELD(checkpoint_steps),
       "Save every N steps, as well as after each epoch.");
OPTION(resume_option, "--resume", NULL, set_switch, FIELD(resumes),
       "Go on from DIR's checkpoint. If there is none, begin.");
OPTION(changes_option, "--allow-changes", NULL, set_switch, FIELD(allows_changes),
       "Let --resume take another learning rate, schedule or the like, or corrected data.");
OPTION(restart_option, "--restart", NULL, set_switch, FIELD(restarts),
       "Replace the files of an earlier job in DIR.");

OPTION(train_device_option, "--device", "DEVICES", set_devices, 0,
       "cpu (the default), cuda:N, or a list such as cuda:0,cuda:1. Under a launcher, cuda is the "
       "GPU of the process's rank on its host.");
OPTION(train_precision_option, "--precision", "fp32|bf16", set_choice, FIELD(precision),
       "With bf16, products and convolutions round their operands; weights stay in fp32.");
OPTION(bucket_option, "--bucket-size", "BYTES", set_bytes, FIELD(bucket_bytes),
       "Gradients cross between ranks in parts of about this. Default: 16MiB.");
OPTION(timeout_option, "--timeout", "S", set_positive, FIELD(timeout),
       "How long to wait for another rank. Default: WEIR_COLLECTIVE_TIMEOUT, or 300 seconds.");
