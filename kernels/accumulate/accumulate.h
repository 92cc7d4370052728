#ifndef WEIR_KERNELS_ACCUMULATE_ACCUMULATE_H
#define WEIR_KERNELS_ACCUMULATE_ACCUMULATE_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

extern const op_def accumulate_op;
extern const kernel *const accumulate_cpu_kernels[], *const accumulate_cuda_kernels[];

weir_status accumulate_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs);

/* The rows of the input (operand 0) and the output (operand 1). In the order of accumulation, each
 * starts `firsts` further on, and has `length` elements that lie `steps` apart. */
typedef struct accumulate_layout {
    loop_nest rows;
    int64_t length, firsts[2], steps[2];
} accumulate_layout;

accumulate_layout accumulate_layout_of(const op_call *call);

#endif
