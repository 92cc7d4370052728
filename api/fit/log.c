#include "api/fit/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "api/fit/number.h"
#include "engine/base/error.h"

#define HEADER                                                                                     \
    "step,epoch,rows,loss,accuracy,learning_rate,gradient_norm,validation_loss,"                   \
    "validation_accuracy,seconds\n"

enum { MAX_LINE_BYTES = 256, FLOAT_DIGITS = 9, SECONDS_DIGITS = 7 };

static weir_status fail_to(const char *verb, const char *path) {
    return fail_errno(WEIR_IO_ERROR, errno, "cannot %s the log %s", verb, path);
}

weir_status fit_log_open(fit_log *log, const char *path) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (descriptor < 0) return fail_to("open", path);
    /* Some network file systems have no locks, which is no reason not to train. */
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(descriptor);
        return fail(WEIR_BUSY, "another job is writing %s; stop it, or choose another folder",
                    path);
    }
    *log = (fit_log){.path = path, .descriptor = descriptor};
    return WEIR_OK;
}

/* The header begins with no digit, so it counts as step 0. */
static weir_status find_end_of_step(fit_log *log, uint64_t last, off_t *out) {
    uint64_t step = 0;
    bool in_number = true;
    ssize_t got;
    for (off_t at = 0; (got = pread(log->descriptor, log->waiting, sizeof log->waiting, at));) {
        if (got < 0 && errno != EINTR) return fail_to("read", log->path);
        for (ssize_t i = 0; i < got; i++, at++) {
            char next = log->waiting[i];
            in_number &= next >= '0' && next <= '9';
            if (in_number) step = step * 10 + (uint64_t)(next - '0');
            if (step > last) return WEIR_OK;
            if (next != '\n') continue;
            *out = at + 1;
            step = 0;
            in_number = true;
        }
    }
    return WEIR_OK;
}

static weir_status write_waiting(fit_log *log) {
    size_t size = log->waiting_bytes;
    log->waiting_bytes = 0;
    log->written_at = clock_now();
    for (size_t done = 0; done < size;) {
        ssize_t more = write(log->descriptor, log->waiting + done, size - done);
        if (more < 0 && errno != EINTR) return fail_to("write", log->path);
        if (more > 0) done += (size_t)more;
    }
    return WEIR_OK;
}

weir_status fit_log_cut(fit_log *log, uint64_t step) {
    off_t end = 0;
    if (step) TRY(find_end_of_step(log, step, &end));
    if (ftruncate(log->descriptor, end) != 0) return fail_to("write", log->path);
    log->waiting_bytes = end ? 0 : (size_t)(stpcpy(log->waiting, HEADER) - log->waiting);
    return write_waiting(log);
}

static number_text cell(double value, bool applies) {
    return applies ? number_format(value, FLOAT_DIGITS) : (number_text){""};
}

weir_status fit_log_add(fit_log *log, const weir_fit_report *report,
                        const weir_batch_result *result) {
    if (!log->path) return WEIR_OK;
    bool ends_epoch = report->event == WEIR_FIT_ENDED_EPOCH;
    log->waiting_bytes += (size_t)snprintf(
        log->waiting + log->waiting_bytes, MAX_LINE_BYTES,
        "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s,%s,%s,%s,%s,%s,%s\n", report->step, report->epoch,
        result->rows, cell(result->loss, true).text,
        cell((double)result->correct / (double)result->labels, !isnan(report->accuracy)).text,
        cell(result->learning_rate, true).text, cell(result->gradient_norm, true).text,
        cell(report->validation_loss, ends_epoch && !isnan(report->validation_loss)).text,
        cell(report->validation_accuracy, ends_epoch && !isnan(report->validation_accuracy)).text,
        number_format(report->seconds, SECONDS_DIGITS).text);
    bool is_full = log->waiting_bytes > sizeof log->waiting - MAX_LINE_BYTES;
    return is_full || clock_now() - log->written_at > NS_PER_SECOND ? write_waiting(log) : WEIR_OK;
}

weir_status fit_log_flush(fit_log *log) {
    if (!log->path) return WEIR_OK;
    TRY(write_waiting(log));
    bool synced = fdatasync(log->descriptor) == 0 || errno == EINVAL;
    return synced ? WEIR_OK : fail_to("write", log->path);
}

void fit_log_close(fit_log *log) {
    if (!log->path) return;
    (void)write_waiting(log);
    (void)flock(log->descriptor, LOCK_UN); /* A forked child would otherwise keep it. */
    close(log->descriptor);
    log->path = NULL;
}
