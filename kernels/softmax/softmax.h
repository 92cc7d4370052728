#ifndef WEIR_KERNELS_SOFTMAX_SOFTMAX_H
#define WEIR_KERNELS_SOFTMAX_SOFTMAX_H

#include "kernels/kernel.h"

extern const op_def softmax_op;
extern const kernel *const softmax_cpu_kernels[], *const softmax_cuda_kernels[];
extern const op_def softmax_grad_op;
extern const kernel *const softmax_grad_cpu_kernels[], *const softmax_grad_cuda_kernels[];

weir_status softmax_reference(const op_call *call, const void *const *inputs, void *const *outputs);

#endif
