#ifndef WEIR_KERNELS_LAYER_NORM_LAYER_NORM_H
#define WEIR_KERNELS_LAYER_NORM_LAYER_NORM_H

#include "kernels/kernel.h"

extern const op_def layer_norm_op;
extern const kernel *const layer_norm_cpu_kernels[], *const layer_norm_cuda_kernels[];
extern const op_def layer_norm_grad_op;
extern const kernel *const layer_norm_grad_cpu_kernels[], *const layer_norm_grad_cuda_kernels[];

weir_status layer_norm_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs);

#endif
