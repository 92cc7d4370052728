#include "kernels/sort/sort.h"

#include "kernels/rules.h"
#include "kernels/view/view.h"

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *x = &call->inputs[0];
    int axis;
    TRY(check_type(x, TYPES_NUMBER, "the input"));
    TRY(resolve_axis(call->attrs->sort.axis, x->rank, x, &axis));
    tensor_desc *y = &call->outputs[0];
    *y = *x;
    if (call->attrs->sort.positions) y->dtype = WEIR_INT64;
    if (!desc_present(&call->inputs[1])) return WEIR_OK;

    axis_list count;
    TRY(axis_list_read(dims, call, 1, "the count", &count));
    if (count.count != 1 || (axis_list_is_known(&count) && count.values[0] < 0)) {
        return fail(WEIR_INVALID_ARGUMENT, "the count is not one integer of 0 or more");
    }
    y->dims[axis] = count.at_hand ? dim_min(dims, count.values[0], x->dims[axis]) : dim_fresh(dims);
    return WEIR_OK;
}

sort_layout sort_layout_of(const op_call *call) {
    const sort_attrs *attrs = &call->attrs->sort;
    const tensor_desc *x = &call->inputs[0];
    int axis = desc_axis(x, attrs->axis);
    sort_layout layout = {.rows = desc_count(x) / x->dims[axis],
                          .length = x->dims[axis],
                          .kept = call->outputs[0].dims[axis],
                          .inner = 1,
                          .dtype = x->dtype,
                          .element_size = (int)weir_dtype_size(x->dtype),
                          .descending = attrs->descending,
                          .positions = attrs->positions};
    for (int i = axis + 1; i < x->rank; i++) layout.inner *= x->dims[i];
    return layout;
}

static double steps(const op_call *call) {
    /* Each element is compared with all of its row. */
    const tensor_desc *x = &call->inputs[0];
    return (double)desc_count(x) * (double)x->dims[desc_axis(x, call->attrs->sort.axis)];
}

const op_def sort_op = {
    .name = "sort",
    .min_inputs = 1,
    .max_inputs = 2,
    .output_count = 1,
    .host_inputs = OP_INPUT(1),
    .infer = infer,
    .input_layout = first_input_row_major,
    .steps = steps,
    .reference = sort_reference,
    .cpu = sort_cpu_kernels,
    .cuda = CUDA_LADDER(sort_cuda_kernels),
};
