#ifndef WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_CUDA_ARGS_H
#define WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

enum { QUANTIZED_TILE = 64 };

typedef struct quantized_operand {
    const void *address; /* NULL if it is absent. */
    int64_t channel_step;
    weir_dtype dtype;
} quantized_operand;

/* The first member of both kernels' arguments. */
typedef struct quantized_tensors {
    void *output;
    quantized_operand inputs[QUANTIZED_INPUT_COUNT];
    cuda_walk residual; /* Over the output, in its own order, and the residual. */
    unary_attrs activation;
} quantized_tensors;

typedef struct quantized_matmul_args {
    quantized_tensors tensors;
    int64_t rows, columns, depth;
    cuda_walk matrices; /* Over the output, a and b. */
    cuda_divisor tiles_down, tiles_across;
} quantized_matmul_args;

typedef struct quantized_conv_args {
    quantized_tensors tensors;
    cuda_window window;
    cuda_divisor filters, filters_per_group;
    int64_t channels, channels_per_group, taps;
} quantized_conv_args;

#endif
