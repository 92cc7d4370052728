#ifndef WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_H
#define WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_H

#include "kernels/kernel.h"

extern const op_def quantized_matmul_op;

#endif
