#include "kernels/compact/compact.h"

#include "kernels/rules.h"
#include "kernels/view/view.h"

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *flags = &call->inputs[COMPACT_FLAGS];
    TRY(check_type(flags, TYPES_BOOL, "the list of flags"));
    TRY(check_sizes(flags, flags->dims, 1, "the list of flags"));
    call->outputs[0] = (tensor_desc){.dtype = WEIR_INT64, .rank = 1, .dims = {1}};
    if (compact_only_counts(call)) return WEIR_OK;

    axis_list count;
    TRY(axis_list_read(dims, call, COMPACT_COUNT, "the count", &count));
    if (count.count != 1 || (axis_list_is_known(&count) && count.values[0] < 0)) {
        return fail(WEIR_INVALID_ARGUMENT, "the count is not one integer of 0 or more");
    }
    call->outputs[0].dims[0] = count.at_hand ? count.values[0] : dim_fresh(dims);
    return WEIR_OK;
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const tensor_desc *flags = &call->inputs[COMPACT_FLAGS], *y = &call->outputs[0];
    int64_t *out = outputs[0], found = 0;
    for (int64_t i = 0; i < y->dims[0]; i++) out[desc_offset(y, &i)] = -1;
    for (int64_t i = 0; i < flags->dims[0]; i++) {
        if (!((const bool *)inputs[COMPACT_FLAGS])[desc_offset(flags, &i)]) continue;
        if (found < y->dims[0]) out[desc_offset(y, &found)] = i;
        found++;
    }
    if (compact_only_counts(call)) *out = found;
    return WEIR_OK;
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[COMPACT_FLAGS]);
}

const op_def compact_op = {
    .name = "compact",
    .min_inputs = 1,
    .max_inputs = COMPACT_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(COMPACT_COUNT),
    .infer = infer,
    .input_layout = first_input_row_major,
    .steps = steps,
    .reference = reference,
    .cpu = compact_cpu_kernels,
    .cuda = CUDA_LADDER(compact_cuda_kernels),
};
