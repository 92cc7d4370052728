/* One line on standard error that is redrawn in place, and only if that is a terminal. */
#ifndef WEIR_API_CLI_PROGRESS_H
#define WEIR_API_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#include "api/cli/text.h"

/* A zeroed one shows nothing. */
typedef struct progress {
    bool shown;
    int64_t total;
    double started, drawn;
    int width; /* Of what is on the screen. */
} progress;

progress progress_start(int64_t total_rows);
void progress_update(progress *progress, int64_t rows);

/* Shows any other line in its place. */
void progress_draw(progress *progress, const phrase *line);

/* Erases the line. */
void progress_end(progress *progress);

#endif
