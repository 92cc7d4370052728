/* The gradients of a convolution's input and of its weights. */
#ifndef WEIR_KERNELS_CONV_GRAD_CONV_GRAD_H
#define WEIR_KERNELS_CONV_GRAD_CONV_GRAD_H

#include "kernels/kernel.h"
#include "kernels/window.h"

/* The other factor is w for OP_CONV_GRAD_INPUT, and x for OP_CONV_GRAD_WEIGHT. */
enum { CONV_GRAD_DY, CONV_GRAD_FACTOR, CONV_GRAD_SIZES, CONV_GRAD_ADDEND, CONV_GRAD_INPUT_COUNT };

extern const op_def conv_grad_input_op, conv_grad_weight_op;
extern const kernel *const conv_grad_input_cpu_kernels[], *const conv_grad_weight_cpu_kernels[];
extern const kernel *const conv_grad_input_cuda_kernels[], *const conv_grad_weight_cuda_kernels[];

/* The convolution that an inferred call of known sizes differentiates. Each tensor stands for
 * itself or for its gradient, whichever the call has. */
typedef struct forward_conv {
    tensor_desc x, w, y;
    window_geometry window;
} forward_conv;
forward_conv forward_conv_of(const op_call *call);

weir_status conv_grad_input_reference(const op_call *call, const void *const *inputs,
                                      void *const *outputs);
weir_status conv_grad_weight_reference(const op_call *call, const void *const *inputs,
                                       void *const *outputs);

#endif
