#ifndef WEIR_KERNELS_LINEAR_ATTENTION_LINEAR_ATTENTION_H
#define WEIR_KERNELS_LINEAR_ATTENTION_LINEAR_ATTENTION_H

#include "kernels/kernel.h"
#include "kernels/linear_attention/linear_attention_args.h"

extern const op_def linear_attention_op;
extern const kernel *const linear_attention_cpu_kernels[], *const linear_attention_cuda_kernels[];

weir_status linear_attention_reference(const op_call *call, const void *const *inputs,
                                       void *const *outputs);

/* Of an inferred call of known sizes. */
linear_attention_args linear_attention_args_of(const op_call *call, const void *const *inputs,
                                               void *output);

#endif
