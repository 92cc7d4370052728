#include "kernels/quantized_matmul/quantized_matmul.h"

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims, (void)call;
    return fail(WEIR_UNSUPPORTED, "quantized_matmul is not supported");
}

const op_def quantized_matmul_op = {.name = "quantized_matmul",
                                    .min_inputs = 1,
                                    .max_inputs = 1,
                                    .output_count = 1,
                                    .infer = infer};
