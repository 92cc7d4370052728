#ifndef WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_H
#define WEIR_KERNELS_QUANTIZED_MATMUL_QUANTIZED_MATMUL_H

#include "kernels/kernel.h"
#include "kernels/loops.h"

extern const op_def quantized_matmul_op, quantized_conv_op;
extern const kernel *const quantized_matmul_cpu_kernels[], *const quantized_matmul_cuda_kernels[];
extern const kernel *const quantized_conv_cpu_kernels[], *const quantized_conv_cuda_kernels[];

weir_status quantized_matmul_reference(const op_call *call, const void *const *inputs,
                                       void *const *outputs);
weir_status quantized_conv_reference(const op_call *call, const void *const *inputs,
                                     void *const *outputs);

static inline const unary_attrs *quantized_activation(const op_call *call) {
    return call->op == OP_QUANTIZED_CONV ? &call->attrs->conv.activation
                                         : &call->attrs->quantized_matmul.activation;
}

/* The stride from one column's or filter's element of input `index` to the next's. */
static inline int64_t channel_step(const op_call *call, int index) {
    const tensor_desc *list = &call->inputs[index];
    return list->rank == 1 && list->dims[0] != 1 ? list->strides[0] : 0;
}

/* That element of an integer input, or 0 if the input is absent. */
int32_t channel_integer(const op_call *call, const void *const *inputs, int index, int64_t channel);

/* A row-major OP_QUANTIZED_MATMUL as the fewest products. */
typedef struct matrix_batch {
    int64_t rows, columns, depth;
    loop_nest matrices; /* Over the output, a and b. */
} matrix_batch;
matrix_batch matrix_batch_of(const op_call *call);

#endif
