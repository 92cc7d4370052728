#include "api/cli/train_report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "api/cli/text.h"

#define REDRAW_SECONDS 0.1
#define LINE_SECONDS 30 /* Where there is no terminal to redraw on. */

static void say(train_report *report, const phrase *line) {
    if (report->line.width) progress_end(&report->line);
    print_line(stdout, "%s", line->text);
    fflush(stdout);
}

static void add_measures(phrase *line, const char *prefix, double loss, double accuracy) {
    if (!isnan(loss) || !isnan(accuracy)) phrase_add(line, "  %sloss %.4g", prefix, loss);
    if (!isnan(accuracy)) phrase_add(line, "  %saccuracy %.2f%%", prefix, 100 * accuracy);
}

static phrase describe_step(const train_report *report, const weir_fit_report *news) {
    phrase line = {0};
    phrase_add(&line, "epoch %" PRIu64 "/%" PRIu64 "  step %" PRIu64 "/%" PRIu64, news->epoch,
               report->options->epochs, news->step, news->total_steps);
    add_measures(&line, "", news->loss, news->accuracy);
    return line;
}

static bool scales_bytes(const train_report *report) {
    const weir_dataset *training = &report->options->training;
    for (size_t i = 0; !report->options->keeps_bytes && i < training->input_count; i++) {
        const weir_fit_input *input = &training->inputs[i];
        const weir_port *port = report->trainer->inputs;
        while (input->name && strcmp(port->name, input->name) != 0) port++;
        bool is_float = strstr(weir_dtype_name(port->shape.dtype), "float") != NULL;
        if (is_float && weir_data_shape(input->data)->dtype == WEIR_UINT8) return true;
    }
    return false;
}

static void show_beginning(train_report *report, const weir_fit_report *news) {
    report->line.shown = isatty(STDERR_FILENO);
    report->first_step = news->step;
    report->first_seconds = report->shown_seconds = news->seconds;
    const weir_communicator_info *ranks = weir_communicator_get_info(report->trainer->communicator);
    int64_t rows = weir_data_shape(report->options->training.labels)->dims[0];
    phrase line = {0};
    phrase_add(&line, "training on %" PRId64 " row%s", rows, plural(rows));
    if (ranks) phrase_add(&line, " with %d ranks", ranks->rank_count);
    if (scales_bytes(report)) phrase_add(&line, ", whose bytes are divided by 255");
    if (news->step) phrase_add(&line, "; resuming after step %" PRIu64, news->step);
    say(report, &line);
}

static void show_step(train_report *report, const weir_fit_report *news) {
    double pause = report->line.shown ? REDRAW_SECONDS : LINE_SECONDS;
    if (news->seconds - report->shown_seconds < pause) return;
    report->shown_seconds = news->seconds;
    double rate =
        (double)(news->step - report->first_step) / (news->seconds - report->first_seconds);
    phrase line = describe_step(report, news);
    phrase_add(&line, "  %s left",
               duration_phrase((double)(news->total_steps - news->step) / rate).text);
    if (report->line.shown) progress_draw(&report->line, &line);
    if (!report->line.shown) say(report, &line);
}

static void show_epoch(train_report *report, const weir_fit_report *news) {
    phrase line = describe_step(report, news);
    add_measures(&line, "validation ", news->validation_loss, news->validation_accuracy);
    phrase_add(&line, "  %.1f s", news->seconds);
    report->shown_seconds = news->seconds;
    say(report, &line);
}

void train_report_show(train_report *report, const weir_fit_report *news) {
    phrase line = {0};
    switch (news->event) {
    case WEIR_FIT_BEGAN: show_beginning(report, news); break;
    case WEIR_FIT_STEPPED: show_step(report, news); break;
    case WEIR_FIT_ENDED_EPOCH: show_epoch(report, news); break;
    case WEIR_FIT_STOPPED: break;
    case WEIR_FIT_FINISHED:
        phrase_add(&line, "the trained model is in %s", report->options->folder);
        say(report, &line);
    }
}
