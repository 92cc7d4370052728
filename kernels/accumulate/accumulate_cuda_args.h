#ifndef WEIR_KERNELS_ACCUMULATE_ACCUMULATE_CUDA_ARGS_H
#define WEIR_KERNELS_ACCUMULATE_ACCUMULATE_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

/* As in accumulate_layout. */
typedef struct accumulate_args {
    cuda_tensors tensors;
    cuda_walk rows;
    int64_t length, firsts[2], steps[2];
    weir_dtype dtype;
    accumulate_attrs attrs;
} accumulate_args;

#endif
