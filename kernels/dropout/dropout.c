#include "kernels/dropout/dropout.h"

#include "kernels/dropout/draw_args.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    float ratio = call->attrs->dropout.ratio;
    if (!(ratio >= 0 && ratio < 1)) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the ratio of dropout is %g, but must be at least 0 and below 1", ratio);
    }
    TRY(check_type(&call->inputs[0], TYPES_FLOAT, "the input"));
    TRY(check_type(&call->inputs[1], TYPE_BIT(WEIR_INT64), "the key"));
    call->outputs[0] = call->inputs[0];
    return check_sizes(&call->inputs[1], (int64_t[]){DROPOUT_KEY_LENGTH}, 1, "the key");
}

static void follow_input(op_call *call) {
    follow_layout(&call->outputs[0], &call->inputs[0]);
}

loop_nest dropout_nest(const op_call *call) {
    tensor_desc places = call->outputs[0];
    desc_set_layout(&places, LAYOUT_ROW_MAJOR);
    return loop_nest_of(LOOP_OPERANDS(call->outputs, call->inputs, &places));
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    int64_t key[DROPOUT_KEY_LENGTH];
    for (int i = 0; i < DROPOUT_KEY_LENGTH; i++) {
        key[i] = ((const int64_t *)inputs[1])[i * call->inputs[1].strides[0]];
    }
    dropout_draw draw = dropout_draw_of(call->attrs->dropout, key, desc_count(call->outputs));
    const float *x = inputs[0];
    float *y = outputs[0];
    loop_nest nest = dropout_nest(call);
    LOOP_FOR_EACH (at, &nest) {
        uint64_t number = draw.first + (uint64_t)at.offsets[2];
        uint32_t word = dropout_block(&draw, number / PHILOX_WORDS).words[number % PHILOX_WORDS];
        y[at.offsets[0]] = dropout_apply(&draw, word, x[at.offsets[1]]);
    }
    return WEIR_OK;
}

const op_def dropout_op = {
    .name = "dropout",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .in_place_inputs = OP_INPUT(0),
    .infer = infer,
    .input_layout = second_input_row_major,
    .output_layout = follow_input,
    .reference = reference,
    .cpu = dropout_cpu_kernels,
    .cuda = CUDA_LADDER(dropout_cuda_kernels),
};
