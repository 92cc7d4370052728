#include "api/batcher/options.h"

#include <string.h>

#include "api/model/model.h"

#define DEFAULT_QUEUE_SIZE 1024
#define DEFAULT_QUEUE_BYTES ((size_t)256 << 20)

static weir_status check_range(const char *name, int value, int least, int most) {
    if (value >= least && value <= most) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%s is %d, which is outside %d to %d", name, value, least,
                most);
}

static weir_status check(const weir_batcher_options *options) {
    TRY(check_range("max_batch_size", options->max_batch_size, 0, WEIR_MAX_BATCH_SIZE));
    TRY(check_range("priority_levels", options->priority_levels, 0, WEIR_MAX_PRIORITY_LEVELS));
    TRY(check_range("default_priority", options->default_priority, 0, options->priority_levels));
    TRY(check_range("timeout_action", (int)options->timeout_action, 0, WEIR_TIMEOUT_DELAY));
    TRY(check_range("batches_in_flight", options->batches_in_flight, 0, MAX_SLOTS));
    if ((options->preferred_size_count && !options->preferred_sizes) ||
        (options->padding_count && !options->padding) ||
        (options->bucket_count && !options->buckets)) {
        return fail(WEIR_INVALID_ARGUMENT, "an array of the batcher's options is NULL");
    }
    if (!options->max_batch_size && (options->preferred_size_count || options->padding_count)) {
        return fail(WEIR_INVALID_ARGUMENT, "preferred sizes and padding need a max_batch_size");
    }
    if (options->bucket_count && !options->padding_count) {
        return fail(WEIR_INVALID_ARGUMENT, "buckets need an axis to pad");
    }
    for (size_t i = 0; i < options->preferred_size_count; i++) {
        TRY(check_range("a preferred size", options->preferred_sizes[i], 1,
                        options->max_batch_size));
    }
    for (size_t i = 0; i < options->bucket_count; i++) {
        if (options->buckets[i] > (i ? options->buckets[i - 1] : 0)) continue;
        return fail(WEIR_INVALID_ARGUMENT, "the buckets' lengths must be positive, and rise");
    }
    return WEIR_OK;
}

static const void *keep(region *memory, const void *array, size_t count, size_t size) {
    void *copy = region_alloc(memory, count, size);
    return copy && count ? memcpy(copy, array, count * size) : copy;
}

weir_status batcher_options_resolve(const weir_batcher_options *given, region *memory,
                                    weir_batcher_options *out) {
    TRY(struct_import(out, sizeof *out, given, sizeof(size_t), "weir_batcher_options"));
    TRY(check(out));
    if (!out->default_priority) out->default_priority = out->priority_levels;
    if (!out->max_queue_size) out->max_queue_size = DEFAULT_QUEUE_SIZE;
    if (!out->max_queue_bytes) out->max_queue_bytes = DEFAULT_QUEUE_BYTES;
    out->preferred_sizes =
        keep(memory, out->preferred_sizes, out->preferred_size_count, sizeof(int));
    out->buckets = keep(memory, out->buckets, out->bucket_count, sizeof(int64_t));
    return out->preferred_sizes && out->buckets ? WEIR_OK : fail_no_memory();
}
