#include "kernels/locate/locate.h"

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims, (void)call;
    return fail(WEIR_UNSUPPORTED, "locate is not supported");
}

const op_def locate_op = {
    .name = "locate", .min_inputs = 1, .max_inputs = 1, .output_count = 1, .infer = infer};
