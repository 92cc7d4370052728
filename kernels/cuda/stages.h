/* The state of a `kernel` that is a few launches in a row, all with one kind of arguments. */
#ifndef WEIR_KERNELS_CUDA_STAGES_H
#define WEIR_KERNELS_CUDA_STAGES_H

#include "kernels/cuda/launch.h"

typedef struct cuda_stage {
    cuda_entry entry;
    cuda_grid grid;
} cuda_stage;

typedef struct cuda_stages {
    int count;
    cuda_launch *launches[];
} cuda_stages;

/* Makes them the state. Each launch gets its own copy of `args`. */
weir_status cuda_prepare_stages(kernel_setup *setup, const cuda_stage *stages, int count,
                                const void *args, size_t size);
/* Queues them all, with the first `size` bytes of their arguments replaced by `addresses`. */
weir_status cuda_run_stages(const kernel_run *run, const void *addresses, size_t size);
void cuda_release_stages(void *state);

#endif
