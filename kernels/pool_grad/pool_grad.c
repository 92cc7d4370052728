#include "kernels/pool_grad/pool_grad.h"

#include <stdio.h>

#include "kernels/rules.h"

static op_call forward_call(const op_call *call, tensor_desc *y) {
    return (op_call){OP_POOL, call->attrs, 1, 1, &call->inputs[POOL_GRAD_X], y, .in_place = -1};
}

window_geometry pool_grad_window(const op_call *call) {
    op_call forward = forward_call(call, &call->inputs[POOL_GRAD_DY]);
    return window_of(&forward);
}

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *dy = &call->inputs[POOL_GRAD_DY], *x = &call->inputs[POOL_GRAD_X];
    TRY(check_kind(call->attrs->pool.kind, POOL_SUM + 1, "pooling that has a gradient"));
    TRY(check_type(dy, TYPES_FLOAT, "the gradient"));
    TRY(check_same_type(dy, x));
    tensor_desc y;
    op_call forward = forward_call(call, &y);
    TRY(op_infer(dims, &forward));
    call->outputs[0] = *x;
    return check_sizes(dy, y.dims, y.rank, "the gradient");
}

static layout input_layout(const op_call *call, int index) {
    (void)call;
    (void)index;
    return LAYOUT_CHANNELS_LAST;
}

static void describe(const op_call *call, char *text, size_t size) {
    static const char *const names[] = {"max", "average", "sum"};
    snprintf(text, size, "%s_pool_grad", names[call->attrs->pool.kind]);
}

static double steps(const op_call *call) {
    op_call forward = forward_call(call, &call->inputs[POOL_GRAD_DY]);
    return (double)desc_count(forward.outputs) * window_taps_per_output(&forward);
}

const op_def pool_grad_op = {
    .name = "pool_grad",
    .min_inputs = POOL_GRAD_INPUT_COUNT,
    .max_inputs = POOL_GRAD_INPUT_COUNT,
    .output_count = 1,
    .infer = infer,
    .input_layout = input_layout,
    .output_layout = window_output_layout,
    .describe = describe,
    .steps = steps,
    .reference = pool_grad_reference,
    .cpu = pool_grad_cpu_kernels,
    .cuda = CUDA_LADDER(pool_grad_cuda_kernels),
};
