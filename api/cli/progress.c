#include "api/cli/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "api/cli/clock.h"

#define REDRAW_SECONDS 0.1

/* Spaces erase, so that no escape code is needed. A line that wrapped could not be redrawn. */
void progress_draw(progress *progress, const phrase *line) {
    struct winsize window;
    int width = (int)line->length > progress->width ? (int)line->length : progress->width;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col && width >= window.ws_col) {
        width = window.ws_col - 1;
    }
    fprintf(stderr, "\r%-*.*s%s", width, width, line->text, line->length ? "" : "\r");
    progress->width = width;
}

progress progress_start(int64_t total_rows) {
    progress progress = {
        .shown = total_rows > 0 && isatty(STDERR_FILENO),
        .total = total_rows,
        .started = clock_seconds(),
    };
    progress_update(&progress, 0);
    return progress;
}

void progress_update(progress *progress, int64_t rows) {
    if (!progress->shown) return;
    double now = clock_seconds();
    if (rows > 0 && rows < progress->total && now - progress->drawn < REDRAW_SECONDS) return;
    progress->drawn = now;
    phrase line = {0};
    phrase_add(&line, "%3" PRId64 "%%  %" PRId64 "/%" PRId64 " rows", rows * 100 / progress->total,
               rows, progress->total);
    if (rows > 0 && now > progress->started) {
        double rate = (double)rows / (now - progress->started);
        phrase_add(&line, "  %.1f rows/s  %s left", rate,
                   duration_phrase((double)(progress->total - rows) / rate).text);
    }
    progress_draw(progress, &line);
}

void progress_end(progress *progress) {
    if (progress->shown) progress_draw(progress, &(phrase){0});
}
