#include <string.h>

#include "kernels/gather/address.h"
#include "kernels/gather/gather.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    return pick_infer_parts(call, &call->attrs->pick, &call->outputs[0]);
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const tensor_desc *x = &call->inputs[0], *y = &call->outputs[0];
    const int64_t size = (int64_t)weir_dtype_size(x->dtype);
    int64_t index[WEIR_MAX_RANK] = {0}, position[WEIR_MAX_RANK];
    do {
        TRY(pick_position(call, &call->attrs->pick, inputs[1], index, position));
        memcpy((char *)outputs[0] + desc_offset(y, index) * size,
               (const char *)inputs[0] + desc_offset(x, position) * size, (size_t)size);
    } while (desc_next_index(y, index));
    return WEIR_OK;
}

static double steps(const op_call *call) {
    enum { STEPS_PER_ELEMENT = 16 };
    return (double)desc_count(&call->outputs[0]) * STEPS_PER_ELEMENT;
}

const op_def pick_op = {
    .name = "pick",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .checks_data = true,
    .infer = infer,
    .trace = trace_by_moving,
    .steps = steps,
    .reference = reference,
    .cpu = gather_cpu_kernels,
    .cuda = CUDA_LADDER(gather_cuda_kernels),
};
