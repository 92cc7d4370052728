/* The gradient of a maximum, an average or a sum over windows. */
#ifndef WEIR_KERNELS_POOL_GRAD_POOL_GRAD_H
#define WEIR_KERNELS_POOL_GRAD_POOL_GRAD_H

#include "kernels/kernel.h"
#include "kernels/window.h"

enum { POOL_GRAD_DY, POOL_GRAD_X, POOL_GRAD_INPUT_COUNT };

extern const op_def pool_grad_op;
extern const kernel *const pool_grad_cpu_kernels[];
extern const kernel *const pool_grad_cuda_kernels[];

/* Of the pooling that an inferred call of known sizes differentiates. */
window_geometry pool_grad_window(const op_call *call);

weir_status pool_grad_reference(const op_call *call, const void *const *inputs,
                                void *const *outputs);

#endif
