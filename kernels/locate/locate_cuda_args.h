#ifndef WEIR_KERNELS_LOCATE_LOCATE_CUDA_ARGS_H
#define WEIR_KERNELS_LOCATE_LOCATE_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

typedef struct locate_args {
    cuda_tensors tensors;
    cuda_walk rows; /* Over the input and then the output. */
    int64_t length, step;
    weir_dtype dtype;
    locate_attrs attrs;
} locate_args;

#endif
