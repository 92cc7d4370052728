#ifndef WEIR_KERNELS_SCATTER_SCATTER_H
#define WEIR_KERNELS_SCATTER_SCATTER_H

#include "kernels/kernel.h"
#include "kernels/scatter/scatter_args.h"

extern const op_def scatter_op;
extern const kernel *const scatter_cpu_kernels[], *const scatter_cuda_kernels[];

weir_status scatter_reference(const op_call *call, const void *const *inputs, void *const *outputs);

#endif
