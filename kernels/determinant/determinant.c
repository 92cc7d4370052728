#include "kernels/determinant/determinant.h"

#include "kernels/determinant/determinant_args.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *x = &call->inputs[0];
    TRY(check_type(x, TYPES_REAL, "the input"));
    if (x->rank < 2 || dims_differ(x->dims[x->rank - 2], x->dims[x->rank - 1])) {
        return fail(WEIR_INVALID_ARGUMENT, "%s does not hold square matrices", desc_text(x).text);
    }
    if (x->dims[x->rank - 1] > DETERMINANT_MAX_SIDE) {
        return fail(WEIR_UNSUPPORTED, "the matrices of %s are past the limit of %d rows",
                    desc_text(x).text, DETERMINANT_MAX_SIDE);
    }
    call->outputs[0] = (tensor_desc){.dtype = x->dtype, .rank = x->rank - 2};
    for (int axis = 0; axis < x->rank - 2; axis++) call->outputs[0].dims[axis] = x->dims[axis];
    return WEIR_OK;
}

static double steps(const op_call *call) {
    const tensor_desc *x = &call->inputs[0];
    return (double)desc_count(x) * (double)x->dims[x->rank - 1];
}

const kernel *const determinant_cpu_kernels[] = {NULL};

const op_def determinant_op = {
    .name = "determinant",
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer,
    .input_layout = first_input_row_major,
    .steps = steps,
    .reference = determinant_reference,
    .cpu = determinant_cpu_kernels,
    .cuda = CUDA_LADDER(determinant_cuda_kernels),
};
