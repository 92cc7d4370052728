#include "kernels/scatter/scatter.h"

#include "kernels/gather/address.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const scatter_attrs *attrs = &call->attrs->scatter;
    const tensor_desc *x = &call->inputs[SCATTER_DATA], *updates = &call->inputs[SCATTER_UPDATES];
    TRY(check_kind(attrs->kind, SCATTER_MIN + 1, "scatter"));
    TRY(check_same_type(x, updates));
    if (attrs->kind != SCATTER_REPLACE) {
#define AS_BIT(name, T, Wrapping, dtype) | TYPE_BIT(dtype)
        TRY(check_type(x, 0 FOR_EACH_SCATTERED_TYPE(AS_BIT), "the input"));
    }
    tensor_desc parts;
    TRY(pick_infer_parts(call, &attrs->places, &parts));
    TRY(check_sizes(updates, parts.dims, parts.rank, "the tensor of updates"));
    call->outputs[0] = *x;
    return WEIR_OK;
}

static void output_layout(op_call *call) {
    follow_layout(&call->outputs[0], &call->inputs[SCATTER_DATA]);
}

static double steps(const op_call *call) {
    enum { STEPS_PER_UPDATE = 16 };
    return (double)desc_count(&call->inputs[SCATTER_UPDATES]) * STEPS_PER_UPDATE;
}

const op_def scatter_op = {
    .name = "scatter",
    .min_inputs = SCATTER_INPUT_COUNT,
    .max_inputs = SCATTER_INPUT_COUNT,
    .output_count = 1,
    .in_place_inputs = OP_INPUT(SCATTER_DATA),
    .checks_data = true,
    .infer = infer,
    .output_layout = output_layout,
    .steps = steps,
    .reference = scatter_reference,
    .cpu = scatter_cpu_kernels,
    .cuda = CUDA_LADDER(scatter_cuda_kernels),
};
