#include "graph/plan/staging.h"

#include <string.h>

#include "engine/base/util.h"
#include "graph/plan/binding.h"
#include "memory/block_pool.h"

void staging_fill(const plan *plan, char *staging, void *const *inputs) {
    for (const plan_buffer *buffer = plan->buffers; buffer; buffer = buffer->next) {
        if (!buffer->is_staged || buffer->kind == BUFFER_OUTPUT) continue;
        const void *source = buffer->kind == BUFFER_INPUT ? inputs[buffer->port] : buffer->literal;
        if (buffer->place.bytes)
            memcpy(staging + buffer->place.offset, source, buffer->place.bytes);
    }
    memcpy(staging + plan->status_offset, &(int32_t){KERNEL_FAULT_NONE}, sizeof(int32_t));
}

weir_status staging_empty(const plan *plan, const char *staging, void *const *outputs) {
    TRY(status_word_report(staging + plan->status_offset));
    for (const plan_buffer *buffer = plan->buffers; buffer; buffer = buffer->next) {
        if (!buffer->is_staged || buffer->kind != BUFFER_OUTPUT || !buffer->place.bytes) continue;
        memcpy(outputs[buffer->port], staging + buffer->place.offset, buffer->place.bytes);
    }
    return WEIR_OK;
}

size_t exchange_operand_size(const plan_step *step, int index) {
    if (!step->inputs[index].buffer) return 0;
    return round_up(desc_bytes(step_operand_desc(step, index)), BLOCK_ALIGNMENT);
}

size_t exchange_size(const plan_step *step) {
    size_t bytes = 0;
    for (int i = 0; i < step->call.input_count + step->call.output_count; i++) {
        bytes += exchange_operand_size(step, i);
    }
    return bytes;
}
