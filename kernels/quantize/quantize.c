#include "kernels/quantize/quantize.h"

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims, (void)call;
    return fail(WEIR_UNSUPPORTED, "quantize is not supported");
}

const op_def quantize_op = {
    .name = "quantize", .min_inputs = 1, .max_inputs = 1, .output_count = 1, .infer = infer};
