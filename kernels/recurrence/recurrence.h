#ifndef WEIR_KERNELS_RECURRENCE_RECURRENCE_H
#define WEIR_KERNELS_RECURRENCE_RECURRENCE_H

#include "kernels/kernel.h"
#include "kernels/recurrence/recurrence_args.h"

extern const op_def recurrence_op;
extern const kernel *const recurrence_cpu_kernels[], *const recurrence_cuda_kernels[];

weir_status recurrence_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs);

/* Of an inferred call of known sizes. */
recurrence_sizes recurrence_sizes_of(const op_call *call);
weir_status recurrence_check_length(const recurrence_sizes *sizes, int64_t length);

#endif
