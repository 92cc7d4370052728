#ifndef WEIR_KERNELS_CONV_GRAD_CONV_GRAD_CUDA_ARGS_H
#define WEIR_KERNELS_CONV_GRAD_CONV_GRAD_CUDA_ARGS_H

#include "kernels/cuda/reverse_window_args.h"

/* The inputs are dy, the other factor and the addend; for weir_sum_parts, the parts. */
typedef struct conv_grad_args {
    cuda_tensors tensors;
    cuda_reverse_window window;
    int64_t count; /* Of the results. */
    cuda_divisor channels, filters, channels_per_group, filters_per_group, taps;
    cuda_divisor sizes[MAX_SPATIAL_RANK]; /* Of the window. */
    /* The weights' gradient is a sum over the pixels of dy, which are cut into parts. */
    int64_t pixels, parts, part_length;
} conv_grad_args;

#endif
