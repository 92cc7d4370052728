/* All that decides a job's result, as text: for comparing with other processes, and with the job
 * that wrote a checkpoint. */
#ifndef WEIR_API_FIT_SETTINGS_H
#define WEIR_API_FIT_SETTINGS_H

#include "api/fit/feed.h"
#include "api/fit/number.h"

enum { MAX_FIT_SETTINGS = 32 };

/* What a resume does if the setting has changed. */
typedef enum setting_rule { SETTING_FIXED, SETTING_GUARDED, SETTING_FREE } setting_rule;

/* Every job has the same names, in the same order. */
typedef struct fit_settings {
    int count;
    const char *names[MAX_FIT_SETTINGS];
    setting_rule rules[MAX_FIT_SETTINGS];
    number_text values[MAX_FIT_SETTINGS];
} fit_settings;

weir_status fit_settings_describe(const weir_trainer *trainer, const weir_fit_options *options,
                                  const fit_feed *training, const fit_feed *validation,
                                  fit_settings *out);

void fit_settings_add_count(fit_settings *settings, const char *name, setting_rule rule,
                            uint64_t value);

#endif
