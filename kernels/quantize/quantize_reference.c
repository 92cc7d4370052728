#include "kernels/quantize/quantize.h"

#include "kernels/element.h"
#include "kernels/loops.h"

enum { OUTPUT, INPUT, SCALE, ZERO };

static void convert(const op_call *call, const void *const *inputs, void *output,
                    const int64_t *at) {
    weir_dtype dtype = quantized_type(call);
    const void *x = inputs[QUANTIZE_INPUT], *zeros = inputs[QUANTIZE_ZERO];
    float scale = ((const float *)inputs[QUANTIZE_SCALE])[at[SCALE]];
    int64_t zero = zeros ? element_int(dtype, zeros, at[ZERO]) : 0;
    if (call->op == OP_QUANTIZE) {
        float steps = ((const float *)x)[at[INPUT]] / scale;
        element_set_int(dtype, output, at[OUTPUT],
                        nearest_level(steps, (int32_t)zero, levels_of(dtype)));
    } else {
        ((float *)output)[at[OUTPUT]] = (float)(element_int(dtype, x, at[INPUT]) - zero) * scale;
    }
}

weir_status quantize_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs) {
    const tensor_desc *in = call->inputs;
    loop_nest nest = loop_nest_of(LOOP_OPERANDS(call->outputs, &in[0], &in[1], &in[2]));
    LOOP_FOR_EACH (cursor, &nest) convert(call, inputs, outputs[0], cursor.offsets);
    return WEIR_OK;
}

weir_status calibrate_reference(const op_call *call, const void *const *inputs,
                                void *const *outputs) {
    value_range range = {0};
    loop_nest nest = loop_nest_of(LOOP_OPERANDS(call->inputs));
    LOOP_FOR_EACH (cursor, &nest) {
        float x = ((const float *)inputs[0])[cursor.offsets[0]];
        range = range_with(range, x, x);
    }
    calibrate_to(range, outputs[0]);
    return WEIR_OK;
}
