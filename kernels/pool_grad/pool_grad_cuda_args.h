#ifndef WEIR_KERNELS_POOL_GRAD_POOL_GRAD_CUDA_ARGS_H
#define WEIR_KERNELS_POOL_GRAD_POOL_GRAD_CUDA_ARGS_H

#include "kernels/cuda/reverse_window_args.h"

typedef struct pool_grad_tensors {
    const float *dy, *x;
    float *dx;
    uint32_t *winners; /* For each element of dy, the low bits of its maximum's pixel. */
} pool_grad_tensors;

/* The counts and `channels` are in packs of as many channels as a thread handles. */
typedef struct pool_grad_args {
    pool_grad_tensors tensors;
    cuda_reverse_window window;
    int64_t dy_count, dx_count;
    cuda_divisor channels;
    bool averages, count_pads;
} pool_grad_args;

#endif
