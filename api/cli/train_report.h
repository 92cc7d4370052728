/* What `weir train` shows: a line for each epoch, and between them how far it has come. */
#ifndef WEIR_API_CLI_TRAIN_REPORT_H
#define WEIR_API_CLI_TRAIN_REPORT_H

#include <weir/fit.h>

#include "api/cli/progress.h"

typedef struct train_report {
    const weir_fit_options *options;
    const weir_trainer_info *trainer;
    progress line;
    uint64_t first_step;
    double first_seconds, shown_seconds;
} train_report;

void train_report_show(train_report *report, const weir_fit_report *news);

#endif
