#ifndef WEIR_KERNELS_DROPOUT_DROPOUT_CUDA_ARGS_H
#define WEIR_KERNELS_DROPOUT_DROPOUT_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

typedef struct dropout_args {
    cuda_tensors tensors;
    cuda_walk walk; /* Over the output, x, and the elements' row-major places. */
    dropout_attrs attrs;
} dropout_args;

#endif
