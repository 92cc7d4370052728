/* OP_SOFTMAX_GRAD: its shape rule and its reference. */
#include <math.h>

#include "kernels/loops.h"
#include "kernels/rules.h"
#include "kernels/softmax/softmax.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *y = &call->inputs[1];
    int axis;
    TRY(check_type(y, TYPES_FLOAT, "the softmax"));
    TRY(resolve_axis(call->attrs->softmax.axis, y->rank, y, &axis));
    call->outputs[0] = *y;
    return check_float_operand(&call->inputs[0], y, "the gradient");
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    enum { DX, DY, Y };
    const softmax_attrs *attrs = &call->attrs->softmax;
    const tensor_desc *operands[] = {call->outputs, &call->inputs[0], &call->inputs[1]};
    unsigned axis_bit = 1u << desc_axis(operands[Y], attrs->axis);
    loop_nest rows = loop_nest_over(operands, 3, ~axis_bit);
    loop_nest along = loop_nest_over(operands, 3, axis_bit);
    LOOP_FOR_EACH (row, &rows) {
        const float *dy = (const float *)inputs[0] + row.offsets[DY];
        const float *y = (const float *)inputs[1] + row.offsets[Y];
        float *dx = (float *)outputs[0] + row.offsets[DX];
        double sum = 0;
        LOOP_FOR_EACH (at, &along) {
            sum += dy[at.offsets[DY]] * (attrs->log ? 1.0 : y[at.offsets[Y]]);
        }
        LOOP_FOR_EACH (at, &along) {
            double given = dy[at.offsets[DY]], result = y[at.offsets[Y]];
            double gradient = attrs->log ? given - exp(result) * sum : result * (given - sum);
            dx[at.offsets[DX]] = (float)(gradient * attrs->scale);
        }
    }
    return WEIR_OK;
}

const op_def softmax_grad_op = {
    .name = "softmax_grad",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .in_place_inputs = OP_INPUT(0) | OP_INPUT(1),
    .infer = infer,
    .input_layout = second_input_row_major,
    .reference = reference,
    .cpu = softmax_grad_cpu_kernels,
    .cuda = CUDA_LADDER(softmax_grad_cuda_kernels),
};
