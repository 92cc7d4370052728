#ifndef WEIR_KERNELS_CROSS_ENTROPY_CROSS_ENTROPY_H
#define WEIR_KERNELS_CROSS_ENTROPY_CROSS_ENTROPY_H

#include "kernels/kernel.h"

extern const op_def cross_entropy_op;
extern const kernel *const cross_entropy_cpu_kernels[], *const cross_entropy_cuda_kernels[];

#endif
