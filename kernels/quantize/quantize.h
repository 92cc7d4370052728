#ifndef WEIR_KERNELS_QUANTIZE_QUANTIZE_H
#define WEIR_KERNELS_QUANTIZE_QUANTIZE_H

#include "kernels/kernel.h"
#include "kernels/quantize/quantize_args.h"

#define TYPES_QUANTIZED_8 (TYPE_BIT(WEIR_UINT8) | TYPE_BIT(WEIR_INT8))

extern const op_def quantize_op, dequantize_op, calibrate_op;
extern const kernel *const quantize_cpu_kernels[], *const quantize_cuda_kernels[];
extern const kernel *const calibrate_cpu_kernels[], *const calibrate_cuda_kernels[];

/* For OP_QUANTIZE and OP_DEQUANTIZE. */
weir_status quantize_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs);
weir_status calibrate_reference(const op_call *call, const void *const *inputs,
                                void *const *outputs);

/* The integers' type, in either direction. */
static inline weir_dtype quantized_type(const op_call *call) {
    return call->op == OP_QUANTIZE ? call->outputs->dtype : call->inputs->dtype;
}

#endif
