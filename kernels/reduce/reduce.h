#ifndef WEIR_KERNELS_REDUCE_REDUCE_H
#define WEIR_KERNELS_REDUCE_REDUCE_H

#include "kernels/kernel.h"

extern const op_def reduce_op;
extern const kernel *const reduce_cpu_kernels[], *const reduce_cuda_kernels[];

weir_status reduce_reference(const op_call *call, const void *const *inputs, void *const *outputs);

/* Of an inferred call of a plan: a bit for each axis that is reduced. */
unsigned reduce_axes(const op_call *call);

/* The output as keep_dims would give it: with the rank of the input. */
tensor_desc reduce_kept_output(const op_call *call);

#endif
