/* A GPU gives only the time between two events, and the clocks could be matched directly only by
 * waiting for the stream. But no event passes before it was queued, or before its task's
 * predecessors ended. So each turn goes at the earliest time that agrees with those bounds and with
 * its distance from the turn before. That is never late, and comes right whenever the stream idles.
 */
#include "engine/trace/timing.h"

#include "engine/device/gpu.h"

/* 0.01% short, so that a GPU whose clock runs fast cannot creep ahead of the host. */
#define NS_PER_GPU_MS 999900.0

moment moment_now(const stream *stream) {
    void *event = NULL;
    if (stream && !stream->stuck && gpu.create_timing_event(&event) != WEIR_OK) event = NULL;
    moment now = {.on_host = clock_now(), .event = event};
    if (event && gpu.record(stream->handle, event) != WEIR_OK) {
        gpu.destroy_event(event);
        now.event = NULL;
    }
    return now;
}

static bool time_between(void *from, void *to, instant *out) {
    float milliseconds;
    if (!from || !to || gpu.elapsed(from, to, &milliseconds) != WEIR_OK) return false;
    *out = (instant)(milliseconds * NS_PER_GPU_MS);
    return true;
}

static bool measure(turn *turn) {
    const trace_row *row = turn->stream;
    instant begin = turn->begin.on_host, gap;
    if (time_between(row->last_event, turn->begin.event, &gap)) {
        begin = MAX(begin, row->last_event_time + gap);
    }
    for (size_t i = 0; i < turn->arrow_count; i++) begin = MAX(begin, turn->arrows[i].from->end);
    for (size_t i = 1; i < turn_moment_count(turn); i++) {
        moment *each = turn_moment(turn, i);
        if (!time_between(turn->begin.event, each->event, &each->on_stream)) return false;
        begin = MAX(begin, each->on_host - each->on_stream);
    }
    for (size_t i = 0; i < turn_moment_count(turn); i++) turn_moment(turn, i)->on_stream += begin;
    return true;
}

static timing resolve(turn *turn) {
    bool done = false;
    bool answered = turn->end.event && gpu.query(turn->end.event, &done) == WEIR_OK;
    if (answered && !done) return TIMING_NOT_YET;
    bool known = answered && measure(turn);
    if (known) { /* The row keeps the last event, and gives up the one that it had. */
        void *last = turn->end.event;
        turn->end.event = turn->stream->last_event;
        turn->stream->last_event = last;
        turn->stream->last_event_time = turn->end.on_stream;
    }
    for (size_t i = 0; i < turn_moment_count(turn); i++) {
        void *event = turn_moment(turn, i)->event;
        if (event) gpu.destroy_event(event);
    }
    return known ? TIMING_KNOWN : TIMING_LOST;
}

timing timing_resolve(turn *turn) {
    bool entered = gpu.enter(turn->stream->context) == WEIR_OK;
    timing result = resolve(turn);
    if (entered) gpu.leave();
    return result;
}

void timing_end_row(trace_row *row) {
    if (!row->last_event) return;
    bool entered = gpu.enter(row->context) == WEIR_OK;
    gpu.destroy_event(row->last_event);
    if (entered) gpu.leave();
}
