#ifndef WEIR_KERNELS_SUPPRESS_SUPPRESS_H
#define WEIR_KERNELS_SUPPRESS_SUPPRESS_H

#include "kernels/kernel.h"
#include "kernels/suppress/suppress_args.h"

extern const op_def suppress_op;
extern const kernel *const suppress_cpu_kernels[], *const suppress_cuda_kernels[];

weir_status suppress_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs);

/* Of an inferred call of known sizes. */
suppress_problem suppress_problem_of(const op_call *call);

#endif
