#ifndef WEIR_KERNELS_DETERMINANT_DETERMINANT_ARGS_H
#define WEIR_KERNELS_DETERMINANT_DETERMINANT_ARGS_H

#include "kernels/cuda/common_args.h"

/* A matrix is eliminated as float64 on the stack, or in a GPU's shared memory. */
enum { DETERMINANT_MAX_SIDE = 64 };

typedef struct determinant_args {
    cuda_tensors tensors;
    int64_t count;
    int side;
    weir_dtype dtype;
} determinant_args;

#endif
