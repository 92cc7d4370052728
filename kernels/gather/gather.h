#ifndef WEIR_KERNELS_GATHER_GATHER_H
#define WEIR_KERNELS_GATHER_GATHER_H

#include "kernels/kernel.h"

extern const op_def gather_op, pick_op;
/* They serve both. */
extern const kernel *const gather_cpu_kernels[], *const gather_cuda_kernels[];

weir_status gather_reference(const op_call *call, const void *const *inputs, void *const *outputs);

/* The failure that a kernel on the host returns for a bad index. */
weir_status gather_index_error(int64_t index, int64_t size);

#endif
