#include "kernels/conv_grad/conv_grad.h"

#include <stdio.h>

#include "kernels/rules.h"
#include "kernels/view/view.h"

/* `inputs` has room for those of an OP_CONV. */
static op_call forward_call(const op_call *call, tensor_desc *inputs, tensor_desc *y) {
    bool of_input = call->op == OP_CONV_GRAD_INPUT;
    inputs[of_input ? PRODUCT_INPUT : PRODUCT_WEIGHT] = call->outputs[0];
    inputs[of_input ? PRODUCT_WEIGHT : PRODUCT_INPUT] = call->inputs[CONV_GRAD_FACTOR];
    *y = call->inputs[CONV_GRAD_DY];
    return (op_call){OP_CONV, call->attrs, PRODUCT_INPUT_COUNT, 1, inputs, y, .in_place = -1};
}

forward_conv forward_conv_of(const op_call *call) {
    tensor_desc inputs[PRODUCT_INPUT_COUNT] = {0}, y;
    op_call forward = forward_call(call, inputs, &y);
    return (forward_conv){inputs[PRODUCT_INPUT], inputs[PRODUCT_WEIGHT], y, window_of(&forward)};
}

static weir_status read_sizes(dim_context *dims, const op_call *call, tensor_desc *out) {
    axis_list sizes;
    TRY(axis_list_read(dims, call, CONV_GRAD_SIZES, "the list of sizes", &sizes));
    *out = (tensor_desc){.dtype = WEIR_FLOAT32, .rank = sizes.count};
    for (int axis = 0; axis < sizes.count; axis++) {
        out->dims[axis] = sizes.at_hand ? sizes.values[axis] : dim_fresh(dims);
        if (dim_is_known(out->dims[axis]) && out->dims[axis] < 0) {
            return fail(WEIR_INVALID_ARGUMENT, "the sizes %s have a negative one",
                        axis_list_text(&sizes).text);
        }
    }
    return WEIR_OK;
}

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *dy = &call->inputs[CONV_GRAD_DY], *result = &call->outputs[0];
    TRY(check_type(dy, TYPES_FLOAT, "the gradient"));
    TRY(check_kind(call->attrs->conv.activation.kind, UNARY_IDENTITY + 1,
                   "activation that a convolution's gradient takes"));
    TRY(check_same_type(dy, &call->inputs[CONV_GRAD_FACTOR]));
    TRY(read_sizes(dims, call, &call->outputs[0]));
    tensor_desc inputs[PRODUCT_INPUT_COUNT] = {0}, y;
    op_call forward = forward_call(call, inputs, &y);
    TRY(op_infer(dims, &forward));
    TRY(check_sizes(dy, y.dims, y.rank, "the gradient"));
    if (call->op == OP_CONV_GRAD_WEIGHT) return WEIR_OK;
    const tensor_desc *addend = &call->inputs[CONV_GRAD_ADDEND];
    TRY(check_type(addend, TYPES_FLOAT, "the addend"));
    return check_sizes(addend, result->dims, result->rank, "the addend");
}

static layout input_layout(const op_call *call, int index) {
    bool is_filter = call->op == OP_CONV_GRAD_INPUT && index == CONV_GRAD_FACTOR;
    return is_filter || index == CONV_GRAD_SIZES ? LAYOUT_ROW_MAJOR : LAYOUT_CHANNELS_LAST;
}

static void describe_input(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "conv_grad_input%s",
             desc_present(&call->inputs[CONV_GRAD_ADDEND]) ? "+addend" : "");
}

static double steps(const op_call *call) {
    forward_conv conv = forward_conv_of(call);
    double taps = 1;
    for (int axis = 2; axis < conv.w.rank; axis++) taps *= (double)conv.w.dims[axis];
    int64_t positions = MAX(desc_count(&conv.x) / MAX(conv.x.dims[1], 1),
                            desc_count(&conv.y) / MAX(conv.y.dims[1], 1));
    return (double)MAX(positions, 1) * taps * (double)MAX(conv.w.dims[0], 1) *
           (double)MAX(conv.x.dims[1], 1);
}

const op_def conv_grad_input_op = {
    .name = "conv_grad_input",
    .min_inputs = CONV_GRAD_ADDEND,
    .max_inputs = CONV_GRAD_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(CONV_GRAD_SIZES),
    .in_place_inputs = OP_INPUT(CONV_GRAD_ADDEND),
    .infer = infer,
    .input_layout = input_layout,
    .output_layout = window_output_layout,
    .describe = describe_input,
    .steps = steps,
    .reference = conv_grad_input_reference,
    .cpu = conv_grad_input_cpu_kernels,
    .cuda = CUDA_LADDER(conv_grad_input_cuda_kernels),
};

const op_def conv_grad_weight_op = {
    .name = "conv_grad_weight",
    .min_inputs = CONV_GRAD_ADDEND,
    .max_inputs = CONV_GRAD_ADDEND,
    .output_count = 1,
    .host_inputs = OP_INPUT(CONV_GRAD_SIZES),
    .infer = infer,
    .input_layout = input_layout,
    .steps = steps,
    .reference = conv_grad_weight_reference,
    .cpu = conv_grad_weight_cpu_kernels,
    .cuda = CUDA_LADDER(conv_grad_weight_cuda_kernels),
};
