/* With a count, OP_COMPACT gives that many int64: the positions of the flags that are set, and then
 * -1s. Without one it gives the number that are set, as a list of one. So two of them make a tensor
 * whose size depends on data. */
#ifndef WEIR_KERNELS_COMPACT_COMPACT_H
#define WEIR_KERNELS_COMPACT_COMPACT_H

#include "kernels/kernel.h"

enum { COMPACT_FLAGS, COMPACT_COUNT, COMPACT_INPUT_COUNT };

extern const op_def compact_op;
extern const kernel *const compact_cpu_kernels[], *const compact_cuda_kernels[];

static inline bool compact_only_counts(const op_call *call) {
    return !desc_present(&call->inputs[COMPACT_COUNT]);
}

#endif
