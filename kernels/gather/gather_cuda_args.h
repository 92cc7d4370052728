#ifndef WEIR_KERNELS_GATHER_GATHER_CUDA_ARGS_H
#define WEIR_KERNELS_GATHER_GATHER_CUDA_ARGS_H

#include "kernels/gather/address_args.h"

typedef struct gather_args {
    cuda_tensors tensors;
    cuda_walk walk; /* Over the output, x with an index of 0, and the indices. */
    indexed_axes indexed;
    int32_t fault; /* For the status word. */
} gather_args;

#endif
