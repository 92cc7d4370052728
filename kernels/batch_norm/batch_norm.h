/* Batch normalisation by the batch's own statistics, and its gradient. Kernels get every tensor
 * that is like x with its channels last, and so as dense rows of channels. */
#ifndef WEIR_KERNELS_BATCH_NORM_BATCH_NORM_H
#define WEIR_KERNELS_BATCH_NORM_BATCH_NORM_H

#include "kernels/kernel.h"

enum { BATCH_NORM_X, BATCH_NORM_SCALE, BATCH_NORM_BIAS, BATCH_NORM_RESIDUAL, BATCH_NORM_INPUTS };
enum { BATCH_NORM_Y, BATCH_NORM_MEAN, BATCH_NORM_VARIANCE, BATCH_NORM_OUTPUTS };

enum {
    BATCH_NORM_GRAD_DY,
    BATCH_NORM_GRAD_X,
    BATCH_NORM_GRAD_SCALE,
    BATCH_NORM_GRAD_MEAN,
    BATCH_NORM_GRAD_VARIANCE,
    BATCH_NORM_GRAD_GATE,
    BATCH_NORM_GRAD_INPUTS
};
enum { BATCH_NORM_DX, BATCH_NORM_DSCALE, BATCH_NORM_DBIAS };

extern const op_def batch_norm_op, batch_norm_grad_op;
extern const kernel *const batch_norm_cpu_kernels[], *const batch_norm_grad_cpu_kernels[];
extern const kernel *const batch_norm_cuda_kernels[], *const batch_norm_grad_cuda_kernels[];

weir_status batch_norm_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs);
weir_status batch_norm_grad_reference(const op_call *call, const void *const *inputs,
                                      void *const *outputs);

#endif
