/* Whole training jobs: epochs, validation, a log, checkpoints and the trained model.
 * See docs/training-jobs.md. */
#ifndef WEIR_FIT_H
#define WEIR_FIT_H

#include <weir/loader.h>
#include <weir/trainer.h>

typedef struct weir_fit_input {
    const char *name; /* May be NULL if the model has one input. */
    weir_data *data;
    const weir_shape
        *shape; /* Its batches' sizes after axis 0. NULL: those that the model takes. */
} weir_fit_input;

typedef struct weir_dataset {
    const weir_fit_input *inputs;
    size_t input_count;
    weir_data *labels;
} weir_dataset;

/* What to do about an earlier job's files. */
typedef enum weir_fit_start {
    WEIR_FIT_NEW = 0, /* Refuse a folder that holds a checkpoint or a trained model. */
    /* Go on from the checkpoint, unless the settings or the data differ. With none, begin. */
    WEIR_FIT_RESUME = 1,
    /* The same, but refuse only the changes that would alter which rows make up a step. */
    WEIR_FIT_RESUME_CHANGED = 2,
    WEIR_FIT_RESTART = 3 /* Replace them. */
} weir_fit_start;

typedef enum weir_fit_event {
    WEIR_FIT_BEGAN = 0,
    WEIR_FIT_STEPPED = 1,
    WEIR_FIT_ENDED_EPOCH = 2,
    /* A job that does not fail ends with one of these two, once its files are written. */
    WEIR_FIT_STOPPED = 3,
    WEIR_FIT_FINISHED = 4
} weir_fit_event;

/* The figures cover all ranks. One that does not apply is NaN. */
typedef struct weir_fit_report {
    size_t struct_size;
    weir_fit_event event;
    uint64_t step, total_steps; /* Of this job: those that have ended, and all. */
    uint64_t epoch;             /* That step's, counted from 1. */
    double step_loss, learning_rate;
    double loss, accuracy;                       /* Over its epoch so far. */
    double validation_loss, validation_accuracy; /* After the latest whole epoch. */
    double seconds;                              /* Those before a resume too. */
} weir_fit_report;

typedef struct weir_fit_options {
    size_t struct_size;
    weir_dataset training;
    weir_dataset validation; /* None if it has no labels. */
    uint64_t epochs;
    uint64_t batch_size;   /* Over all ranks. */
    uint64_t accumulation; /* The batches in a step; an epoch's last takes what is left. 0: 1. */
    int keeps_order;       /* 0: each epoch is shuffled, by the trainer's seed. */
    int drops_last;        /* As in weir_loader_options. Validation drops nothing. */
    int keeps_bytes;       /* 0: uint8 for a floating-point input is divided by 255. */

    /* For log.csv, checkpoint.safetensors and the model, which the first process writes. It is made
     * if it is missing. NULL: no files. */
    const char *folder;
    weir_fit_start start;
    uint64_t checkpoint_steps; /* Between checkpoints, beside each epoch's. 0: only those. */

    /* Optional. Runs on the calling thread, and must not use the trainer. `report` is lent for the
     * call. Non-zero asks all processes to stop, which they do within a few steps, and to save. */
    int (*progress)(void *user, const weir_fit_report *report);
    void *user;
} weir_fit_options;

/* The steps that the job takes, for weir_trainer_options.total_steps. It reads only the counts and
 * the training labels' shape. Any thread. */
WEIR_API weir_status weir_fit_count_steps(const weir_fit_options *options, uint64_t *out);

/* Runs the job on the calling thread, by the trainer's rule for threads. All processes of the
 * trainer's communicator must call it, and a failure in one aborts that. Unless `last` is NULL it
 * receives the last report. A failure leaves the checkpoint that was written before it. */
WEIR_API weir_status weir_fit(weir_trainer *trainer, const weir_fit_options *options,
                              weir_fit_report *last);

#endif
