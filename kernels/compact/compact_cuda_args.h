#ifndef WEIR_KERNELS_COMPACT_COMPACT_CUDA_ARGS_H
#define WEIR_KERNELS_COMPACT_COMPACT_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

/* Each block takes one chunk of the flags. */
typedef struct compact_args {
    cuda_tensors tensors;
    int64_t length, chunk_length, chunks, wanted;
    int64_t *counts; /* Of each chunk. */
} compact_args;

#endif
