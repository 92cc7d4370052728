#include "kernels/suppress/suppress.h"

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *boxes = &call->inputs[SUPPRESS_BOXES];
    const int64_t sizes[] = {boxes->dims[0], boxes->dims[1], 4};
    TRY(check_type(boxes, TYPES_FLOAT, "the tensor of boxes"));
    TRY(check_sizes(boxes, sizes, 3, "the tensor of boxes"));
    TRY(check_type(&call->inputs[SUPPRESS_CLASSES], TYPE_BIT(WEIR_INT32), "the tensor of classes"));
    TRY(check_sizes(&call->inputs[SUPPRESS_CLASSES], sizes, 2, "the tensor of classes"));
    TRY(check_type(&call->inputs[SUPPRESS_ELIGIBLE], TYPES_BOOL, "the mask"));
    TRY(check_sizes(&call->inputs[SUPPRESS_ELIGIBLE], sizes, 2, "the mask"));
    call->outputs[0] = (tensor_desc){.dtype = WEIR_INT64, .rank = 2, .dims = {sizes[0], sizes[1]}};
    return WEIR_OK;
}

static double steps(const op_call *call) {
    /* Each box is compared with all of its row. */
    return (double)desc_count(&call->inputs[0]) * (double)call->inputs[0].dims[1];
}

const op_def suppress_op = {
    .name = "suppress",
    .min_inputs = 1,
    .max_inputs = SUPPRESS_INPUT_COUNT,
    .output_count = 1,
    .infer = infer,
    .input_layout = all_inputs_row_major,
    .steps = steps,
    .reference = suppress_reference,
    .cpu = suppress_cpu_kernels,
    .cuda = CUDA_LADDER(suppress_cuda_kernels),
};
