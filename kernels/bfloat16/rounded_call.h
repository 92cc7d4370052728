/* A product whose operands, inputs 0 and 1, are replaced by rounded copies in the workspace. */
#ifndef WEIR_KERNELS_BFLOAT16_ROUNDED_CALL_H
#define WEIR_KERNELS_BFLOAT16_ROUNDED_CALL_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

enum { ROUNDED_OPERANDS = 2 };
enum { ROUNDED_TO, ROUNDED_FROM };

typedef struct rounded_operand {
    loop_nest nest; /* Over the copy and the operand. It has no rows if they are empty. */
    size_t offset;  /* Of the copy, in the workspace. */
} rounded_operand;

/* It points into itself. */
typedef struct rounded_call {
    op_call call;
    tensor_desc inputs[PRODUCT_INPUT_COUNT];
    rounded_operand operands[ROUNDED_OPERANDS];
    const kernel *kernel;
    void *state;
} rounded_call;

/* Prepares the first kernel of `ladder` that takes copies of type `dtype`, float32 or bfloat16, and
 * sets all of `setup`'s results but the state. `self` starts as zeros. */
weir_status rounded_call_prepare(rounded_call *self, kernel_setup *setup, weir_dtype dtype,
                                 const kernel *const *ladder);
/* Once the copies are made, or queued. */
weir_status rounded_call_run(const rounded_call *self, const kernel_run *run);
void rounded_call_release(rounded_call *self);

extern const kernel *const bfloat16_cpu_kernels[];
extern const kernel *const bfloat16_matmul_cuda_kernels[], *const bfloat16_conv_cuda_kernels[];

#endif
