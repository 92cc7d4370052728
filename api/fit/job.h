/* The state of one call of weir_fit. Unless a field says otherwise it is the calling thread's. */
#ifndef WEIR_API_FIT_JOB_H
#define WEIR_API_FIT_JOB_H

#include <weir/checkpoint.h>
#include <weir/fit.h>

#include "api/fit/feed.h"
#include "api/fit/log.h"
#include "api/fit/note.h"
#include "api/fit/peers.h"
#include "api/train/trainer.h"

enum { RESULT_RING = 2 * MAX_PENDING_BATCHES };

typedef struct fit_job {
    weir_trainer *trainer;
    weir_fit_options options;
    region memory;
    fit_peers peers;
    fit_feed training, validation;
    uint64_t epoch_batches, epoch_steps, total_steps;
    fit_settings settings;

    /* NULL without a folder. */
    const char *checkpoint_path, *model_stem;
    bool writes_files, resumes;
    fit_log log;

    fit_position position; /* After the steps whose results have been taken. */
    uint64_t submitted_steps, saved_steps;
    weir_batch_result latest; /* Of the last of those steps. */
    instant clock_zero;
    bool wants_to_stop;
    weir_fit_report report;

    /* The trainer's callbacks fill the ring, and count in `posted`. */
    weir_batch_result results[RESULT_RING];
    atomic_uint_fast64_t posted;
    uint64_t expected, taken;
} fit_job;

/* folder.c. The first changes nothing: it refuses the folder, or finds where the job begins. */
weir_status folder_inspect(fit_job *job);
weir_status folder_take_over(fit_job *job);

/* loop.c. After a failure, results may still be due. */
weir_status fit_run(fit_job *job);

#endif
