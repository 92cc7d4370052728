#include "kernels/quantize/quantize.h"

#include "kernels/rules.h"

#define TYPES_QUANTIZED (TYPES_QUANTIZED_8 | TYPE_BIT(WEIR_UINT16) | TYPE_BIT(WEIR_INT16))

static weir_status infer_conversion(op_call *call, weir_dtype result) {
    const tensor_desc *zero = &call->inputs[QUANTIZE_ZERO];
    tensor_desc *y = call->outputs;
    *y = call->inputs[QUANTIZE_INPUT];
    y->dtype = WEIR_FLOAT32;
    TRY(check_float_operand(&call->inputs[QUANTIZE_SCALE], y, "the scale"));
    y->dtype = zero->dtype;
    TRY(check_float_operand(zero, y, "the zero point"));
    y->dtype = result;
    return WEIR_OK;
}

static weir_status infer_quantize(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *zero = &call->inputs[QUANTIZE_ZERO];
    TRY(check_type(&call->inputs[QUANTIZE_INPUT], TYPE_BIT(WEIR_FLOAT32), "the input"));
    TRY(check_type(zero, TYPES_QUANTIZED, "the zero point"));
    return infer_conversion(call, zero->dtype);
}

static weir_status infer_dequantize(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *x = &call->inputs[QUANTIZE_INPUT], *zero = &call->inputs[QUANTIZE_ZERO];
    TRY(check_type(x, TYPES_QUANTIZED | TYPE_BIT(WEIR_INT32), "the input"));
    if (desc_present(zero)) TRY(check_same_type(x, zero));
    return infer_conversion(call, WEIR_FLOAT32);
}

static void follow_input(op_call *call) {
    follow_layout(call->outputs, call->inputs);
}

const op_def quantize_op = {
    .name = "quantize",
    .min_inputs = QUANTIZE_INPUT_COUNT,
    .max_inputs = QUANTIZE_INPUT_COUNT,
    .output_count = 1,
    .infer = infer_quantize,
    .output_layout = follow_input,
    .reference = quantize_reference,
    .cpu = quantize_cpu_kernels,
    .cuda = CUDA_LADDER(quantize_cuda_kernels),
};

const op_def dequantize_op = {
    .name = "dequantize",
    .min_inputs = QUANTIZE_ZERO,
    .max_inputs = QUANTIZE_INPUT_COUNT,
    .output_count = 1,
    .infer = infer_dequantize,
    .output_layout = follow_input,
    .reference = quantize_reference,
    .cpu = quantize_cpu_kernels,
    .cuda = CUDA_LADDER(quantize_cuda_kernels),
};

static weir_status infer_calibrate(dim_context *dims, op_call *call) {
    (void)dims;
    call->outputs[0] = (tensor_desc){.dtype = WEIR_FLOAT32, .rank = 1, .dims = {CALIBRATED_COUNT}};
    return check_type(call->inputs, TYPE_BIT(WEIR_FLOAT32), "the input");
}

static double count_input(const op_call *call) {
    return (double)desc_count(call->inputs);
}

const op_def calibrate_op = {
    .name = "calibrate",
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer_calibrate,
    .steps = count_input,
    .reference = calibrate_reference,
    .cpu = calibrate_cpu_kernels,
    .cuda = CUDA_LADDER(calibrate_cuda_kernels),
};
