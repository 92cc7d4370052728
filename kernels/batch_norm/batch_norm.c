#include "kernels/batch_norm/batch_norm.h"

#include <stdio.h>

#include "kernels/rules.h"
#include "kernels/window.h"

/* Checks x, and sets the outputs: one like it, and two with an element for each channel. */
static weir_status infer_outputs(op_call *call, const tensor_desc *x) {
    for (int i = 0; i < call->input_count; i++) {
        TRY(check_type(&call->inputs[i], TYPES_FLOAT, "an input of batch normalisation"));
    }
    if (x->rank < 2) {
        return fail(WEIR_INVALID_ARGUMENT, "the input is %s, not a batch and channels",
                    desc_text(x).text);
    }
    call->outputs[0] = *x;
    call->outputs[1] = call->outputs[2] =
        (tensor_desc){.dtype = WEIR_FLOAT32, .rank = 1, .dims = {x->dims[1]}};
    return WEIR_OK;
}

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *inputs = call->inputs, *x = &inputs[BATCH_NORM_X];
    TRY(infer_outputs(call, x));
    TRY(check_sizes(&inputs[BATCH_NORM_SCALE], &x->dims[1], 1, "the scale"));
    TRY(check_sizes(&inputs[BATCH_NORM_BIAS], &x->dims[1], 1, "the bias"));
    return check_sizes(&inputs[BATCH_NORM_RESIDUAL], x->dims, x->rank, "the residual");
}

static weir_status infer_grad(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *inputs = call->inputs, *x = &inputs[BATCH_NORM_GRAD_X];
    TRY(infer_outputs(call, x));
    TRY(check_sizes(&inputs[BATCH_NORM_GRAD_DY], x->dims, x->rank, "the gradient"));
    TRY(check_sizes(&inputs[BATCH_NORM_GRAD_SCALE], &x->dims[1], 1, "the scale"));
    TRY(check_sizes(&inputs[BATCH_NORM_GRAD_MEAN], &x->dims[1], 1, "the mean"));
    TRY(check_sizes(&inputs[BATCH_NORM_GRAD_VARIANCE], &x->dims[1], 1, "the variance"));
    return check_sizes(&inputs[BATCH_NORM_GRAD_GATE], x->dims, x->rank, "the gate");
}

static layout input_layout(const op_call *call, int index) {
    (void)call;
    (void)index;
    return LAYOUT_CHANNELS_LAST;
}

static void describe(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "batch_norm%s%s",
             desc_present(&call->inputs[BATCH_NORM_RESIDUAL]) ? "+residual" : "",
             call->attrs->batch_norm.rectifies ? "+relu" : "");
}

static void describe_grad(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "%sbatch_norm_grad",
             desc_present(&call->inputs[BATCH_NORM_GRAD_GATE]) ? "relu_grad+" : "");
}

const op_def batch_norm_op = {
    .name = "batch_norm",
    .min_inputs = BATCH_NORM_RESIDUAL,
    .max_inputs = BATCH_NORM_INPUTS,
    .output_count = BATCH_NORM_OUTPUTS,
    .in_place_inputs = OP_INPUT(BATCH_NORM_X) | OP_INPUT(BATCH_NORM_RESIDUAL),
    .infer = infer,
    .input_layout = input_layout,
    .output_layout = window_output_layout,
    .describe = describe,
    .reference = batch_norm_reference,
    .cpu = batch_norm_cpu_kernels,
    .cuda = CUDA_LADDER(batch_norm_cuda_kernels),
};

const op_def batch_norm_grad_op = {
    .name = "batch_norm_grad",
    .min_inputs = BATCH_NORM_GRAD_GATE,
    .max_inputs = BATCH_NORM_GRAD_INPUTS,
    .output_count = BATCH_NORM_OUTPUTS,
    .in_place_inputs = OP_INPUT(BATCH_NORM_GRAD_DY) | OP_INPUT(BATCH_NORM_GRAD_X),
    .infer = infer_grad,
    .input_layout = input_layout,
    .output_layout = window_output_layout,
    .describe = describe_grad,
    .reference = batch_norm_grad_reference,
    .cpu = batch_norm_grad_cpu_kernels,
    .cuda = CUDA_LADDER(batch_norm_grad_cuda_kernels),
};
