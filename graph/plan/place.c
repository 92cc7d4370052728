/* The layout of a plan's arena. */
#include <stdlib.h>

#include "engine/base/util.h"
#include "graph/plan/plan.h"
#include "memory/block_pool.h"

static size_t place_in_a_row(plan *plan, buffer_kind kind, size_t offset) {
    for (plan_buffer *buffer = plan->buffers; buffer; buffer = buffer->next) {
        if (buffer->kind != kind || !buffer->is_staged) continue;
        buffer->place.offset = offset;
        /* Saturates, so that absurd shapes are refused by the pool and do not wrap. */
        offset = MIN(offset + round_up(buffer->place.bytes, BLOCK_ALIGNMENT), SIZE_MAX / 4 + 1);
    }
    return offset;
}

weir_status plan_place_buffers(plan *plan) {
    if (plan->staged) {
        size_t inputs_end = place_in_a_row(plan, BUFFER_INPUT, 0);
        plan->status_offset = place_in_a_row(plan, BUFFER_LITERAL, inputs_end);
        plan->staging_bytes =
            place_in_a_row(plan, BUFFER_OUTPUT, plan->status_offset + BLOCK_ALIGNMENT);
    }

    size_t count = 0;
    for (const plan_buffer *buffer = plan->buffers; buffer; buffer = buffer->next) count++;
    arena_buffer **temporaries = calloc(MAX(count, 1), sizeof *temporaries);
    if (!temporaries) return fail_no_memory();
    count = 0;
    for (plan_buffer *buffer = plan->buffers; buffer; buffer = buffer->next) {
        if (buffer->kind == BUFFER_TEMPORARY) temporaries[count++] = &buffer->place;
    }
    bool planned = arena_plan(temporaries, count, &plan->arena_bytes);
    for (size_t i = 0; i < count; i++) temporaries[i]->offset += plan->staging_bytes;
    free(temporaries);
    plan->arena_bytes += plan->staging_bytes;
    return planned ? WEIR_OK : fail_no_memory();
}
