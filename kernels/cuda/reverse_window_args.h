#ifndef WEIR_KERNELS_CUDA_REVERSE_WINDOW_ARGS_H
#define WEIR_KERNELS_CUDA_REVERSE_WINDOW_ARGS_H

#include "kernels/cuda/common_args.h"

/* A sliding window as its input sees it, for gradients. */
typedef struct cuda_reverse_window {
    cuda_window forward;
    cuda_divisor extents[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK];
} cuda_reverse_window;

#endif
