#include "api/batcher/statistics.h"

#include <time.h>

#include "api/batcher/batcher.h"

#define NS_PER_MS 1000000

static void add(weir_duration *total, instant duration) {
    total->count++;
    total->ns += (uint64_t)duration;
}

void statistics_add_batch(statistics *statistics, int64_t rows, const batch_times *times) {
    weir_batch_stats *size = &statistics->by_size[rows - 1];
    size->batch_size = (uint64_t)rows;
    size->count++;
    size->compute_input_ns += (uint64_t)(times->gathered - times->began);
    size->compute_infer_ns += (uint64_t)(times->computed - times->gathered);
    size->compute_output_ns += (uint64_t)(times->scattered - times->computed);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    statistics->totals.last_inference_ms = (uint64_t)from_timespec(now) / NS_PER_MS;
    statistics->totals.executions++;
}

void statistics_add_success(statistics *statistics, const request *request,
                            const batch_times *times) {
    weir_batcher_stats *totals = &statistics->totals;
    add(&totals->success, times->scattered - request->arrival);
    add(&totals->queue, times->began - request->arrival);
    add(&totals->compute_input, times->gathered - times->began);
    add(&totals->compute_infer, times->computed - times->gathered);
    add(&totals->compute_output, times->scattered - times->computed);
    totals->rows += (uint64_t)request->rows;
}

void statistics_add_failure(statistics *statistics, weir_status status, instant duration) {
    weir_batcher_stats *totals = &statistics->totals;
    add(&totals->failure, duration);
    if (status == WEIR_CANCELLED) {
        totals->cancelled++;
    } else if (status == WEIR_BUSY || status == WEIR_CLOSED || status == WEIR_TIMED_OUT) {
        totals->rejected++;
    } else {
        totals->backend_failures++;
    }
}

void statistics_add_refusal(statistics *statistics, weir_status status) {
    if (status == WEIR_INVALID_ARGUMENT) {
        add(&statistics->totals.failure, 0);
        statistics->totals.invalid++;
    } else {
        statistics_add_failure(statistics, status, 0);
    }
}

weir_status weir_batcher_get_stats(weir_batcher *batcher, weir_batcher_stats *out) {
    if (!batcher || !out) return fail_null_argument();
    TRY(engine_refuse_inherited(batcher->engine));
    pthread_mutex_lock(&batcher->lock);
    weir_batcher_stats totals = batcher->statistics.totals;
    totals.pending = batcher->queue.count;
    totals.pending_bytes = batcher->queue.bytes;
    pthread_mutex_unlock(&batcher->lock);
    return struct_export(out, &totals, sizeof totals, "weir_batcher_stats");
}

weir_status weir_batcher_get_batch_stats(weir_batcher *batcher, weir_batch_stats *out,
                                         size_t capacity, size_t *count) {
    if (count) *count = 0;
    if (!batcher || (capacity && !out) || !count) return fail_null_argument();
    TRY(engine_refuse_inherited(batcher->engine));
    pthread_mutex_lock(&batcher->lock);
    const weir_batch_stats *sizes = batcher->statistics.by_size;
    for (int i = 0; i < MAX(batcher->options.max_batch_size, 1) && *count < capacity; i++) {
        if (sizes[i].count) out[(*count)++] = sizes[i];
    }
    pthread_mutex_unlock(&batcher->lock);
    return WEIR_OK;
}
