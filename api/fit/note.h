/* What a job keeps in a checkpoint beside the trainer's state: lines of NAME=VALUE. */
#ifndef WEIR_API_FIT_NOTE_H
#define WEIR_API_FIT_NOTE_H

#include "api/fit/settings.h"

/* Sums over batches. */
typedef struct fit_tally {
    double loss, labels, correct;
} fit_tally;

typedef struct fit_position {
    uint64_t earlier_steps; /* Those that the trainer took before the job. */
    uint64_t steps;
    fit_tally epoch, validation;
    double seconds;
} fit_position;

typedef struct fit_note {
    char text[4096];
} fit_note;

void fit_note_write(const fit_settings *settings, const fit_position *position, fit_note *out);

/* Refuses one whose settings differ, and names them. */
weir_status fit_note_read(const char *note, const fit_settings *settings, bool allows_changes,
                          fit_position *out);

#endif
