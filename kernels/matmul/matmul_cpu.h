#ifndef WEIR_KERNELS_MATMUL_MATMUL_CPU_H
#define WEIR_KERNELS_MATMUL_MATMUL_CPU_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

extern const kernel matmul_onednn_kernel, matmul_varying_kernel, matmul_varying_panel_kernel;

/* A call's operands, all of one rank. Where one B serves evenly spaced rows of A, it is 2. */
typedef struct matmul_operands {
    tensor_desc a, b, out;
} matmul_operands;

matmul_operands matmul_operands_of(const op_call *call);

/* Loops over the first `axes` axes of the output, and of A and B with it. */
loop_nest matmul_leading_loops(matmul_operands operands, int axes);

#endif
