/* The options of `weir train`. */
#ifndef WEIR_API_CLI_TRAIN_SETTINGS_H
#define WEIR_API_CLI_TRAIN_SETTINGS_H

#include "api/cli/settings.h"

/* An option that stores its value at that offset in the settings. */
typedef struct stored_option {
    option option;
    size_t offset;
} stored_option;

extern const stored_option data_option, labels_option, folder_option, validation_data_option,
    validation_labels_option, row_shape_option, raw_bytes_option, epochs_option,
    global_batch_option, accumulate_option, no_shuffle_option, drop_last_option, seed_option,
    loss_option, trained_output_option, optimizer_option, rate_option, momentum_option,
    beta1_option, beta2_option, epsilon_option, decay_option, undecayed_option, freeze_option,
    clip_option, schedule_option, warmup_option, decay_steps_option, decay_factor_option,
    interval_option, resume_option, changes_option, restart_option, train_device_option,
    train_precision_option, bucket_option, timeout_option;

train_settings train_defaults(void);

#endif
