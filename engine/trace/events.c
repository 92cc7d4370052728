/* A device is drawn as a process, and its rows as threads. */
#include "engine/trace/events.h"

#include <inttypes.h>

#include "engine/device/name.h"

/* Perfetto ties each end of an arrow to the slice that began last, and rounds times. So the edges
 * of a row's slices are kept this far apart, and arrows meet a task between its start and its first
 * step. */
#define EDGE_GAP_NS 10
#define ARROW_INSET_NS (EDGE_GAP_NS / 2)
#define ROWS_PER_QUEUE 10000

#define MICROSECONDS "%" PRId64 ".%03d"
#define IN_MICROSECONDS(ns) (ns) / 1000, (int)((ns) % 1000)

static const char *const lane_names[] = {"compute", "copy", "blocking", "collective"};
static const char *const outcome_names[] = {"done", "failed", "skipped", "deferred"};
static const char *const hazard_names[] = {"read after write", "write after write",
                                           "write after read"};

static int process_of(weir_device device) {
    return device.kind == WEIR_CPU ? 1 : 2 + device.index;
}

/* Unique in the file, and in the order that rows should be shown. */
static int thread_of(const trace_row *row) {
    return (process_of(row->device) * MAX_QUEUES + row->queue) * ROWS_PER_QUEUE +
           (row->worker - STREAM_ROW);
}

static void name_device(event_writer *writer, weir_device device) {
    int process = process_of(device);
    for (int i = 0; i < writer->named_device_count; i++) {
        if (writer->named_devices[i] == process) return;
    }
    writer->named_devices[writer->named_device_count++] = process;
    trace_file_print(writer->file,
                     ",\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":"
                     "\"%s\"}}",
                     process, device_name(device).text);
}

static void name_row(event_writer *writer, trace_row *row) {
    if (row->is_named) return;
    row->is_named = true;
    name_device(writer, row->device);
    trace_file *file = writer->file;
    trace_file_print(file, ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"thread_name\",",
                     process_of(row->device), thread_of(row));
    if (row->device.kind == WEIR_CPU) {
        trace_file_print(file, "\"args\":{\"name\":\"%s", lane_names[row->queue]);
    } else if (row->queue == COLLECTIVE_STREAM) {
        trace_file_print(file, "\"args\":{\"name\":\"%s stream", lane_names[LANE_COLLECTIVE]);
    } else {
        trace_file_print(file, "\"args\":{\"name\":\"%s stream %d",
                         lane_names[row->queue / STREAMS_PER_LANE], row->queue % STREAMS_PER_LANE);
    }
    if (row->worker != STREAM_ROW) trace_file_print(file, " worker %d", row->worker);
    trace_file_print(file, "\"}}");
}

static void begin_event(event_writer *writer, char phase, const char *category,
                        const trace_row *row, instant time) {
    trace_file_print(writer->file,
                     ",\n{\"ph\":\"%c\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":" MICROSECONDS,
                     phase, category, process_of(row->device), thread_of(row),
                     IN_MICROSECONDS(time - writer->origin));
}

/* Leaves its arguments open. */
static void begin_slice(event_writer *writer, const char *category, const trace_row *row,
                        const char *name, instant begin, instant end) {
    begin_event(writer, 'X', category, row, begin);
    trace_file_print(writer->file,
                     ",\"dur\":" MICROSECONDS ",\"name\":", IN_MICROSECONDS(end - begin));
    trace_file_quote(writer->file, name);
}

typedef struct arrow_label {
    const char *category, *name;
    uint64_t id;
} arrow_label;

static void write_arrow_end(event_writer *writer, char phase, arrow_label label,
                            const trace_row *row, instant time) {
    begin_event(writer, phase, label.category, row, time);
    trace_file_print(writer->file, ",\"name\":\"%s\",\"id\":%" PRIu64 "%s}", label.name, label.id,
                     phase == 'f' ? ",\"bp\":\"e\"" : "");
}

/* Odd numbers; the even ones are twice a deferred task's sequence. */
static arrow_label new_arrow(event_writer *writer, const char *category, const char *name) {
    return (arrow_label){category, name, 2 * writer->arrow_count++ + 1};
}

static instant time_on(const trace_row *row, const moment *moment) {
    return row->worker == STREAM_ROW ? moment->on_stream : moment->on_host;
}

static void space_out(turn *turn, trace_row *row) {
    for (size_t i = 0; i < turn_moment_count(turn); i++) {
        moment *each = turn_moment(turn, i);
        row->latest = MAX(time_on(row, each), row->latest + EDGE_GAP_NS);
        *(row->worker == STREAM_ROW ? &each->on_stream : &each->on_host) = row->latest;
    }
}

static void write_slices(event_writer *writer, turn *turn, trace_row *row, const char *category,
                         const char *outcome) {
    trace_file *file = writer->file;
    name_row(writer, row);
    space_out(turn, row);
    begin_slice(writer, category, row, turn->name, time_on(row, &turn->begin),
                time_on(row, &turn->end));
    trace_file_print(file, ",\"args\":{\"push\":%" PRIu64 ",\"outcome\":\"%s\"", turn->sequence,
                     outcome);
    if (turn->arrows_left_out) {
        trace_file_print(file, ",\"arrows_left_out\":%zu", turn->arrows_left_out);
    }
    if (turn->error) {
        trace_file_print(file, ",\"error\":");
        trace_file_quote(file, turn->error);
    }
    trace_file_print(file, "}}");

    for (size_t i = 0; i < turn->step_count; i++) {
        const turn_step *step = &turn->steps[i];
        begin_slice(writer, "step", row, step->name, time_on(row, &step->moments[0]),
                    time_on(row, &step->moments[1]));
        trace_file_print(file, ",\"args\":{\"op\":\"%s\",\"kernel\":\"%s\"}}", step->op,
                         step->kernel);
    }
}

/* The task's own slice, which its dependencies join. */
static void write_task(event_writer *writer, turn *turn, trace_row *row, const char *outcome) {
    for (size_t i = 0; i < turn->arrow_count; i++) {
        row->latest = MAX(row->latest, turn->arrows[i].from->end);
    }
    write_slices(writer, turn, row, "task", outcome);
    instant inside = time_on(row, &turn->begin) + ARROW_INSET_NS;
    for (size_t i = 0; i < turn->arrow_count; i++) {
        const anchor *from = turn->arrows[i].from;
        arrow_label label = new_arrow(writer, "dependency", hazard_names[turn->arrows[i].hazard]);
        write_arrow_end(writer, 's', label, from->row, from->inside);
        write_arrow_end(writer, 'f', label, row, inside);
    }

    arrow_label completion = {"completion", "completion", 2 * turn->sequence};
    if (turn->resumed) write_arrow_end(writer, 'f', completion, row, inside);
    if (turn->outcome == OUTCOME_DEFERRED) write_arrow_end(writer, 's', completion, row, inside);
    if (turn->anchor) {
        turn->anchor->row = row;
        turn->anchor->inside = inside;
        turn->anchor->end = time_on(row, &turn->end);
    }
}

void events_write_turn(event_writer *writer, turn *turn, bool timed) {
    const char *outcome = outcome_names[turn->outcome];
    const char *queued = turn->stream && turn->outcome == OUTCOME_DONE ? "launched" : outcome;
    if (!turn->stream || !timed) {
        write_task(writer, turn, turn->worker, queued);
        return;
    }
    write_slices(writer, turn, turn->worker, "launch", queued);
    turn->stream->latest = MAX(turn->stream->latest, turn->begin.on_host);
    write_task(writer, turn, turn->stream, outcome);
    arrow_label label = new_arrow(writer, "launch", "launch");
    write_arrow_end(writer, 's', label, turn->worker, turn->begin.on_host + ARROW_INSET_NS);
    write_arrow_end(writer, 'f', label, turn->stream, turn->begin.on_stream + ARROW_INSET_NS);
}

void events_write_sample(event_writer *writer, const counter_sample *sample) {
    const counter_label *label = sample->label;
    name_device(writer, label->device);
    trace_file_print(writer->file,
                     ",\n{\"ph\":\"C\",\"pid\":%d,\"ts\":" MICROSECONDS
                     ",\"name\":\"%s\",\"args\":{\"%s\":%zu",
                     process_of(label->device), IN_MICROSECONDS(sample->time - writer->origin),
                     label->name, label->series[0], sample->values[0]);
    if (label->series[1]) {
        trace_file_print(writer->file, ",\"%s\":%zu", label->series[1], sample->values[1]);
    }
    trace_file_print(writer->file, "}}");
}
