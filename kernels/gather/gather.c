#include "kernels/gather/gather.h"

#include <inttypes.h>

#include "kernels/gather/address.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *x = &call->inputs[0], *indices = &call->inputs[1];
    int axis;
    TRY(check_type(indices, TYPES_INDEX, "the tensor of indices"));
    TRY(resolve_axis(call->attrs->axis, x->rank, x, &axis));
    TRY(check_rank(x->rank - 1 + indices->rank));
    tensor_desc *y = &call->outputs[0];
    y->dtype = x->dtype;
    for (int i = 0; i < axis; i++) y->dims[y->rank++] = x->dims[i];
    for (int i = 0; i < indices->rank; i++) y->dims[y->rank++] = indices->dims[i];
    for (int i = axis + 1; i < x->rank; i++) y->dims[y->rank++] = x->dims[i];
    return check_indexed_axes(x, axis, axis + 1, y);
}

weir_status gather_index_error(int64_t index, int64_t size) {
    return fail(WEIR_INVALID_ARGUMENT,
                "index %" PRId64 " is out of range for an axis of size %" PRId64, index, size);
}

static double steps(const op_call *call) {
    enum { STEPS_PER_INDEX = 16 }; /* Each starts a strided copy of its own. */
    return (double)desc_count(&call->inputs[1]) * STEPS_PER_INDEX;
}

const op_def gather_op = {
    .name = "gather",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .checks_data = true,
    .infer = infer,
    .trace = trace_by_moving,
    .steps = steps,
    .reference = gather_reference,
    .cpu = gather_cpu_kernels,
    .cuda = CUDA_LADDER(gather_cuda_kernels),
};
