#include "api/server/repository/tally.h"

#include <stdlib.h>
#include <string.h>

static void add_duration(weir_duration *sum, weir_duration more) {
    sum->count += more.count;
    sum->ns += more.ns;
}

static void add_totals(weir_batcher_stats *sum, const weir_batcher_stats *more) {
    add_duration(&sum->success, more->success);
    add_duration(&sum->failure, more->failure);
    add_duration(&sum->queue, more->queue);
    add_duration(&sum->compute_input, more->compute_input);
    add_duration(&sum->compute_infer, more->compute_infer);
    add_duration(&sum->compute_output, more->compute_output);
    sum->rejected += more->rejected;
    sum->cancelled += more->cancelled;
    sum->invalid += more->invalid;
    sum->backend_failures += more->backend_failures;
    sum->rows += more->rows;
    sum->executions += more->executions;
    sum->pending += more->pending;
    if (more->last_inference_ms > sum->last_inference_ms) {
        sum->last_inference_ms = more->last_inference_ms;
    }
}

/* From the largest down, so that the table grows once. */
static bool add_sizes(tally *sum, const weir_batch_stats *sizes, size_t count) {
    while (count--) {
        const weir_batch_stats *more = &sizes[count];
        if (!more->count) continue;
        if (more->batch_size > sum->size_count) {
            weir_batch_stats *grown = reallocarray(sum->sizes, more->batch_size, sizeof *grown);
            if (!grown) return false;
            memset(grown + sum->size_count, 0,
                   (more->batch_size - sum->size_count) * sizeof *grown);
            sum->sizes = grown;
            sum->size_count = more->batch_size;
        }
        weir_batch_stats *size = &sum->sizes[more->batch_size - 1];
        size->batch_size = more->batch_size;
        size->count += more->count;
        size->compute_input_ns += more->compute_input_ns;
        size->compute_infer_ns += more->compute_infer_ns;
        size->compute_output_ns += more->compute_output_ns;
    }
    return true;
}

bool tally_add(tally *sum, const tally *more) {
    add_totals(&sum->totals, &more->totals);
    return add_sizes(sum, more->sizes, more->size_count);
}

bool tally_add_model(tally *sum, served_model *model) {
    weir_batcher_stats totals = {.struct_size = sizeof totals};
    if (weir_batcher_get_stats(model->batcher, &totals) != WEIR_OK) return false;
    uint64_t refusals = model->refusals;
    totals.failure.count += refusals;
    totals.invalid += refusals;
    add_totals(&sum->totals, &totals);

    size_t capacity = (size_t)model->info.max_batch_size + 1, count;
    weir_batch_stats *sizes = malloc(capacity * sizeof *sizes);
    bool ok = sizes &&
              weir_batcher_get_batch_stats(model->batcher, sizes, capacity, &count) == WEIR_OK &&
              add_sizes(sum, sizes, count);
    free(sizes);
    return ok;
}

void tally_free(tally *tally) {
    free(tally->sizes);
}
