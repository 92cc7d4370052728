/* A job's CSV log, with a line for each step. Its lock keeps other jobs out of the folder. */
#ifndef WEIR_API_FIT_LOG_H
#define WEIR_API_FIT_LOG_H

#include <stdbool.h>

#include <weir/fit.h>

#include "engine/base/clock.h"

/* A zeroed one is closed, and ignores what it is given. */
typedef struct fit_log {
    const char *path;
    int descriptor;
    instant written_at;
    size_t waiting_bytes;
    char waiting[8192];
} fit_log;

/* Opens and locks it, but changes no line. `path` must outlast it. */
weir_status fit_log_open(fit_log *log, const char *path);

/* Drops the lines after that step's, and one that is incomplete. */
weir_status fit_log_cut(fit_log *log, uint64_t step);

/* The line reaches the file with the first that comes a second later, or with a flush. */
weir_status fit_log_add(fit_log *log, const weir_fit_report *report,
                        const weir_batch_result *result);

/* Returns once the lines are on the disk. */
weir_status fit_log_flush(fit_log *log);

/* Writes what it still can. */
void fit_log_close(fit_log *log);

#endif
