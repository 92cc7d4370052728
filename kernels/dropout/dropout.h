#ifndef WEIR_KERNELS_DROPOUT_DROPOUT_H
#define WEIR_KERNELS_DROPOUT_DROPOUT_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

extern const op_def dropout_op;
extern const kernel *const dropout_cpu_kernels[], *const dropout_cuda_kernels[];

/* Over the output, x, and the elements' row-major places. */
loop_nest dropout_nest(const op_call *call);

#endif
