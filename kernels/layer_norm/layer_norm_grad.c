/* OP_LAYER_NORM_GRAD: its shape rule and its reference. */
#include <math.h>

#include "kernels/layer_norm/layer_norm.h"
#include "kernels/loops.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *x = &call->inputs[1];
    int axis;
    TRY(check_type(x, TYPES_FLOAT, "the input"));
    TRY(resolve_axis(call->attrs->layer_norm.axis, x->rank, x, &axis));
    TRY(check_float_operand(&call->inputs[0], x, "the gradient"));
    call->outputs[0] = call->outputs[1] = *x;
    return check_float_operand(&call->inputs[2], x, "the scale");
}

enum { OUT, DY, X, SCALE };

static void find_output(const op_call *call, const void *const *inputs, int index, float *output) {
    const tensor_desc *in = call->inputs;
    const tensor_desc *operands[] = {&call->outputs[index], &in[0], &in[1], &in[2]};
    unsigned normalised = ~0u << desc_axis(operands[X], call->attrs->layer_norm.axis);
    loop_nest rows = loop_nest_over(operands, 4, ~normalised);
    loop_nest along = loop_nest_over(operands, 4, normalised);
    const double count = (double)(along.rows * along.row_length);
    LOOP_FOR_EACH (row, &rows) {
        const float *dy = (const float *)inputs[0] + row.offsets[DY];
        const float *x = (const float *)inputs[1] + row.offsets[X];
        const float *scale = desc_present(operands[SCALE])
                                 ? (const float *)inputs[2] + row.offsets[SCALE]
                                 : &(const float){1};
        double total = 0, squares = 0, sum = 0, weighted_sum = 0;
        LOOP_FOR_EACH (at, &along) total += x[at.offsets[X]];
        LOOP_FOR_EACH (at, &along) {
            double centred = x[at.offsets[X]] - total / count;
            double scaled = (double)dy[at.offsets[DY]] * scale[at.offsets[SCALE]];
            squares += centred * centred;
            sum += scaled;
            weighted_sum += scaled * centred;
        }
        double deviation = sqrt(squares / count + call->attrs->layer_norm.epsilon);
        LOOP_FOR_EACH (at, &along) {
            double normal = (x[at.offsets[X]] - total / count) / deviation;
            double given = dy[at.offsets[DY]], scaled = given * scale[at.offsets[SCALE]];
            double dx = (scaled - (sum + normal * weighted_sum / deviation) / count) / deviation;
            output[row.offsets[OUT] + at.offsets[OUT]] = (float)(index == 0 ? dx : given * normal);
        }
    }
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    /* Output 0 comes last, as it may overwrite an input. */
    find_output(call, inputs, 1, outputs[1]);
    find_output(call, inputs, 0, outputs[0]);
    return WEIR_OK;
}

const op_def layer_norm_grad_op = {
    .name = "layer_norm_grad",
    .min_inputs = 2,
    .max_inputs = 3,
    .output_count = 2,
    .in_place_inputs = OP_INPUT(0) | OP_INPUT(1),
    .infer = infer,
    .input_layout = second_input_row_major,
    .reference = reference,
    .cpu = layer_norm_grad_cpu_kernels,
    .cuda = CUDA_LADDER(layer_norm_grad_cuda_kernels),
};
