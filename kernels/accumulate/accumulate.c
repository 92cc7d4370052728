#include "kernels/accumulate/accumulate.h"

#include <stdio.h>

#include "kernels/element.h"
#include "kernels/rules.h"
#include "kernels/view/view.h"

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *x = &call->inputs[0];
    TRY(check_type(x, TYPES_NUMBER, "the input"));
    call->outputs[0] = *x;
    axis_list given = {1, true, {call->attrs->accumulate.axis}};
    if (desc_present(&call->inputs[1])) TRY(axis_list_read(dims, call, 1, "the axis", &given));
    if (given.count != 1) return fail(WEIR_INVALID_ARGUMENT, "the axis is not one integer");
    int axis;
    return resolve_axis(axis_list_is_known(&given) ? given.values[0] : 0, x->rank, x, &axis);
}

accumulate_layout accumulate_layout_of(const op_call *call) {
    const accumulate_attrs *attrs = &call->attrs->accumulate;
    const tensor_desc *operands[] = {call->inputs, call->outputs}, *given = &call->inputs[1];
    int axis =
        desc_present(given) ? (int)element_int(given->dtype, call->contents[1], 0) : attrs->axis;
    axis = desc_axis(call->inputs, axis);
    accumulate_layout layout = {.rows = loop_nest_over(operands, 2, ~(1u << axis)),
                                .length = call->inputs->dims[axis]};
    for (int i = 0; i < 2; i++) {
        int64_t stride = operands[i]->strides[axis];
        layout.firsts[i] = attrs->reverse ? (layout.length - 1) * stride : 0;
        layout.steps[i] = attrs->reverse ? -stride : stride;
    }
    return layout;
}

static void output_layout(op_call *call) {
    follow_layout(call->outputs, call->inputs);
}

static void describe(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "accumulate_%s", call->attrs->accumulate.product ? "product" : "sum");
}

const op_def accumulate_op = {
    .name = "accumulate",
    .min_inputs = 1,
    .max_inputs = 2,
    .output_count = 1,
    .host_inputs = OP_INPUT(1),
    .in_place_inputs = OP_INPUT(0),
    .infer = infer,
    .output_layout = output_layout,
    .describe = describe,
    .reference = accumulate_reference,
    .cpu = accumulate_cpu_kernels,
    .cuda = CUDA_LADDER(accumulate_cuda_kernels),
};
