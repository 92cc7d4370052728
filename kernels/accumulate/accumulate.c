#include "kernels/accumulate/accumulate.h"

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims, (void)call;
    return fail(WEIR_UNSUPPORTED, "accumulate is not supported");
}

const op_def accumulate_op = {
    .name = "accumulate", .min_inputs = 1, .max_inputs = 1, .output_count = 1, .infer = infer};
