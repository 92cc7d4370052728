#ifndef WEIR_KERNELS_LOCATE_LOCATE_H
#define WEIR_KERNELS_LOCATE_LOCATE_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

extern const op_def locate_op;
extern const kernel *const locate_cpu_kernels[], *const locate_cuda_kernels[];

weir_status locate_reference(const op_call *call, const void *const *inputs, void *const *outputs);

/* The rows that are searched: where each starts in the input (operand 0), and where its result goes
 * (operand 1). Each has `length` elements, `step` apart. */
typedef struct locate_layout {
    loop_nest rows;
    int64_t length, step;
} locate_layout;

locate_layout locate_layout_of(const op_call *call);

#endif
