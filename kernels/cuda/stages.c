#include "kernels/cuda/stages.h"

#include <stdio.h>
#include <string.h>

weir_status cuda_prepare_stages(kernel_setup *setup, const cuda_stage *stages, int count,
                                const void *args, size_t size) {
    cuda_stages *state = calloc(1, sizeof *state + (size_t)count * sizeof(cuda_launch *));
    if (!state) return fail_no_memory();
    for (; state->count < count; state->count++) {
        const cuda_stage *stage = &stages[state->count];
        weir_status status = cuda_launch_create(setup->task, stage->entry, stage->grid, args, size,
                                                &state->launches[state->count]);
        if (status == WEIR_OK) continue;
        cuda_release_stages(state);
        return status;
    }
    setup->state = state;
    const char *name = stages[0].entry.name;
    if (count == 1) {
        snprintf(setup->detail, sizeof setup->detail, "%s", name);
    } else {
        snprintf(setup->detail, sizeof setup->detail, "%s, first of %d", name, count);
    }
    return WEIR_OK;
}

weir_status cuda_run_stages(const kernel_run *run, const void *addresses, size_t size) {
    const cuda_stages *state = run->state;
    for (int i = 0; i < state->count; i++) {
        memcpy(state->launches[i]->args, addresses, size);
        TRY(cuda_launch_queue(state->launches[i], run->task));
    }
    return WEIR_OK;
}

void cuda_release_stages(void *opaque) {
    cuda_stages *state = opaque;
    for (int i = 0; i < state->count; i++) free(state->launches[i]);
    free(state);
}
