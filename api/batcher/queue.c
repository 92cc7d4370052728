#include "api/batcher/queue.h"

#include <stdlib.h>
#include <string.h>

#define NARROWEST_BUCKET 8
#define BUCKETS_PER_DOUBLING 4

typedef struct request_group {
    list link;
    list waiting;   /* By level, and then by age. */
    size_t members; /* Those that run count too, since they may be put back. */
    int64_t bucket;
    weir_shape shapes[]; /* Of the first member. */
} request_group;

instant instant_after(instant time, uint64_t microseconds) {
    return microseconds < (uint64_t)(NEVER - time) / 1000 ? time + (instant)microseconds * 1000
                                                          : NEVER;
}

void request_queue_init(request_queue *queue, const weir_batcher_options *options,
                        const batch_layout *layout) {
    *queue = (request_queue){.options = options, .layout = layout, .next_sweep = NEVER};
    list_init(&queue->groups);
    list_init(&queue->accepted);
}

/* The longest length that may share a batch with this one. */
static int64_t bucket_of(const weir_batcher_options *options, int64_t length) {
    if (length == 0) return 0;
    for (size_t i = 0; i < options->bucket_count; i++) {
        if (length <= options->buckets[i]) return options->buckets[i];
    }
    if (options->bucket_count) return length;
    int64_t width = NARROWEST_BUCKET;
    while (width * 2 * BUCKETS_PER_DOUBLING < length) width *= 2;
    return ceil_div(length, width) * width;
}

static bool belongs(const batch_layout *layout, const request_group *group, const request *request,
                    int64_t bucket) {
    if (group->bucket != bucket) return false;
    for (size_t i = 0; layout->max_rows && i < layout->info->input_count; i++) {
        for (int axis = 1; axis < request->shapes[i].rank; axis++) {
            bool differs = group->shapes[i].dims[axis] != request->shapes[i].dims[axis];
            if (differs && !axis_is_padded(&layout->inputs[i], axis)) return false;
        }
    }
    return true;
}

static request_group *find_or_add_group(request_queue *queue, const request *request) {
    int64_t bucket = bucket_of(queue->options, request->length);
    LIST_FOR_EACH (link, &queue->groups) {
        request_group *group = CONTAINER_OF(link, request_group, link);
        if (belongs(queue->layout, group, request, bucket)) return group;
    }
    size_t bytes = queue->layout->info->input_count * sizeof(weir_shape);
    request_group *added = calloc(1, sizeof *added + bytes);
    if (!added) return NULL;
    added->bucket = bucket;
    memcpy(added->shapes, request->shapes, bytes);
    list_init(&added->waiting);
    list_append(&queue->groups, &added->link);
    return added;
}

static bool goes_before(const request *a, const request *b) {
    return a->level != b->level ? a->level < b->level : a->ticket < b->ticket;
}

void request_queue_put_back(request_queue *queue, request *taken) {
    list *waiting = &taken->group->waiting, *place = waiting->previous;
    while (place != waiting && goes_before(taken, REQUEST_OF(place))) place = place->previous;
    list_insert_after(place, &taken->link);
    taken->is_waiting = true;
    queue->count++;
    queue->bytes += taken->bytes;
    queue->next_sweep = taken->cancelled ? 0 : MIN(queue->next_sweep, taken->deadline);
}

weir_status request_queue_add(request_queue *queue, request *added) {
    const weir_batcher_options *options = queue->options;
    if (queue->count >= options->max_queue_size) {
        return fail(WEIR_BUSY, "the queue is full: %zu requests wait", queue->count);
    }
    if (queue->count && queue->bytes + added->bytes > options->max_queue_bytes) {
        return fail(WEIR_BUSY, "the queue is full: %zu bytes wait, and %zu more would pass %zu",
                    queue->bytes, added->bytes, options->max_queue_bytes);
    }
    added->group = find_or_add_group(queue, added);
    if (!added->group) return fail_no_memory();
    added->group->members++;
    added->ticket = ++queue->last_ticket;
    list_append(&queue->accepted, &added->accepted_link);
    request_queue_put_back(queue, added);
    return WEIR_OK;
}

static void stop_waiting(request_queue *queue, request *request) {
    list_remove(&request->link);
    request->is_waiting = false;
    queue->bytes -= request->bytes;
    if (--queue->count == 0) queue->next_sweep = NEVER;
}

static void take(request_queue *queue, request *request, list *taken) {
    stop_waiting(queue, request);
    list_append(taken, &request->link);
}

void request_queue_remove(request_queue *queue, request *removed) {
    if (removed->is_waiting) stop_waiting(queue, removed);
    list_remove(&removed->accepted_link);
    request_group *group = removed->group;
    removed->group = NULL;
    if (--group->members) return;
    list_remove(&group->link);
    free(group);
}

void request_queue_cancel(request_queue *queue, weir_ticket ticket) {
    LIST_FOR_EACH (link, &queue->accepted) {
        request *each = CONTAINER_OF(link, request, accepted_link);
        if (each->ticket > ticket) return;
        if (each->ticket < ticket) continue;
        each->cancelled = true;
        if (each->is_waiting) queue->next_sweep = 0;
    }
}

void request_queue_sweep(request_queue *queue, instant now, list *taken) {
    if (now < queue->next_sweep) return;
    queue->next_sweep = NEVER;
    LIST_FOR_EACH (link, &queue->accepted) {
        request *each = CONTAINER_OF(link, request, accepted_link);
        if (!each->is_waiting) continue;
        if (each->deadline <= now && queue->options->timeout_action == WEIR_TIMEOUT_DELAY) {
            list_remove(&each->link);
            queue->count--;
            queue->bytes -= each->bytes;
            each->level += WEIR_MAX_PRIORITY_LEVELS + 1;
            each->deadline = NEVER;
            request_queue_put_back(queue, each);
        }
        weir_status status = request_check_wanted(each, now);
        if (status == WEIR_OK) {
            queue->next_sweep = MIN(queue->next_sweep, each->deadline);
        } else {
            request_fail(each, status);
            take(queue, each, taken);
        }
    }
}

void request_queue_fail_all(request_queue *queue, weir_status status, list *taken) {
    LIST_FOR_EACH (link, &queue->accepted) {
        request *each = CONTAINER_OF(link, request, accepted_link);
        if (!each->is_waiting) continue;
        request_fail(each, status);
        take(queue, each, taken);
    }
}

static bool is_preferred(const weir_batcher_options *options, int64_t rows) {
    for (size_t i = 0; i < options->preferred_size_count; i++) {
        if (options->preferred_sizes[i] == rows) return true;
    }
    return false;
}

/* How many of the group's first requests make its next batch, and when that is due. */
static size_t size_batch(const weir_batcher_options *options, const request_group *group,
                         instant now, instant *due) {
    int64_t rows = 0, max_rows = MAX(options->max_batch_size, 1);
    size_t count = 0, preferred = 0, most = SIZE_MAX;
    instant oldest = NEVER;
    bool can_grow = true;
    LIST_FOR_EACH (link, &group->waiting) {
        const request *each = REQUEST_OF(link);
        most = MIN(most, each->most_in_batch);
        can_grow = count < most && rows + each->rows <= max_rows;
        if (!can_grow) break;
        rows += each->rows;
        count++;
        oldest = MIN(oldest, each->arrival);
        if (rows == max_rows || is_preferred(options, rows)) preferred = count;
    }
    instant delay_end = instant_after(oldest, options->queue_delay_us);
    *due = preferred || !can_grow || most != SIZE_MAX ? 0 : delay_end;
    bool is_overdue = options->queue_delay_us && delay_end <= now;
    return preferred && !is_overdue ? preferred : count;
}

instant request_queue_take_batch(request_queue *queue, instant now, list *taken) {
    const request *first = NULL;
    size_t count = 0;
    instant next_due = NEVER;
    LIST_FOR_EACH (link, &queue->groups) {
        const request_group *group = CONTAINER_OF(link, request_group, link);
        if (list_is_empty(&group->waiting)) continue;
        const request *head = REQUEST_OF(group->waiting.next);
        if (first && goes_before(first, head)) continue;
        instant due;
        size_t size = size_batch(queue->options, group, now, &due);
        next_due = MIN(next_due, due);
        if (due > now) continue;
        first = head;
        count = size;
    }
    while (count--) take(queue, REQUEST_OF(first->group->waiting.next), taken);
    return next_due;
}
