#include "kernels/locate/locate.h"

#include <stdio.h>

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const locate_attrs *attrs = &call->attrs->locate;
    const tensor_desc *x = &call->inputs[0];
    tensor_desc *y = &call->outputs[0];
    int axis;
    TRY(check_type(x, TYPES_NUMBER, "the input"));
    TRY(resolve_axis(attrs->axis, x->rank, x, &axis));
    y->dtype = WEIR_INT64;
    for (int i = 0; i < x->rank; i++) {
        if (i != axis || attrs->keep_dims) y->dims[y->rank++] = i == axis ? 1 : x->dims[i];
    }
    return WEIR_OK;
}

locate_layout locate_layout_of(const op_call *call) {
    const tensor_desc *x = &call->inputs[0];
    int axis = desc_axis(x, call->attrs->locate.axis);
    tensor_desc kept = *x;
    kept.dims[axis] = 1;
    desc_set_layout(&kept, LAYOUT_ROW_MAJOR);
    return (locate_layout){loop_nest_over(LOOP_OPERANDS(x, &kept), ~(1u << axis)), x->dims[axis],
                           x->strides[axis]};
}

static void describe(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "locate_%s", call->attrs->locate.least ? "min" : "max");
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[0]);
}

const op_def locate_op = {
    .name = "locate",
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer,
    .describe = describe,
    .steps = steps,
    .reference = locate_reference,
    .cpu = locate_cpu_kernels,
    .cuda = CUDA_LADDER(locate_cuda_kernels),
};
