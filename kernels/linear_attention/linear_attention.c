#include "kernels/linear_attention/linear_attention.h"

#include <string.h>

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    static const char *const roles[] = {"the query", "the key", "the value", "the state"};
    const tensor_desc *keys = &call->inputs[LINEAR_KEYS];
    const int64_t batch = keys->dims[0], heads = keys->dims[1], steps = keys->dims[2],
                  key_size = keys->dims[3];
    const int64_t queries = call->inputs[LINEAR_QUERIES].dims[2];
    const int64_t value_size = call->inputs[LINEAR_VALUES].dims[3];
    const int64_t sizes[][LINEAR_RANK] = {{batch, heads, queries, key_size},
                                          {batch, heads, steps, key_size},
                                          {batch, heads, steps, value_size},
                                          {batch, heads, key_size, value_size}};
    for (int i = 0; i <= LINEAR_STATE; i++) {
        TRY(check_type(&call->inputs[i], TYPES_FLOAT, roles[i]));
        TRY(check_sizes(&call->inputs[i], sizes[i], LINEAR_RANK, roles[i]));
    }
    if (dim_is_known(queries) && dim_is_known(steps) && (steps ? queries % steps : queries)) {
        return fail(WEIR_INVALID_ARGUMENT, "the query and the key differ in their steps");
    }
    tensor_desc each_step = *keys;
    each_step.dims[3] = 1;
    TRY(check_float_operand(&call->inputs[LINEAR_DECAYS], keys, "the decay"));
    TRY(check_float_operand(&call->inputs[LINEAR_RATES], &each_step, "the rate"));
    call->outputs[0] =
        (tensor_desc){.dtype = WEIR_FLOAT32,
                      .rank = LINEAR_RANK,
                      .dims = {batch, heads, dim_add(dims, queries, key_size), value_size}};
    return WEIR_OK;
}

linear_attention_args linear_attention_args_of(const op_call *call, const void *const *inputs,
                                               void *output) {
    const tensor_desc *keys = &call->inputs[LINEAR_KEYS];
    linear_attention_args args = {.output = output,
                                  .batch = keys->dims[0],
                                  .heads = keys->dims[1],
                                  .steps = keys->dims[2],
                                  .queries = call->inputs[LINEAR_QUERIES].dims[2],
                                  .key_size = keys->dims[3],
                                  .value_size = call->outputs[0].dims[3]};
    memcpy(args.output_strides, call->outputs[0].strides, sizeof args.output_strides);
    for (int i = 0; i < LINEAR_INPUT_COUNT; i++) {
        tensor_desc desc = call->inputs[i];
        if (!desc_present(&desc)) continue;
        if (i >= LINEAR_DECAYS) desc = desc_broadcast(&desc, keys);
        args.inputs[i].data = inputs[i];
        memcpy(args.inputs[i].strides, desc.strides, sizeof args.inputs[i].strides);
    }
    return args;
}

static double steps(const op_call *call) {
    const double per_column = (double)desc_count(&call->inputs[LINEAR_QUERIES]) +
                              2 * (double)desc_count(&call->inputs[LINEAR_KEYS]);
    return per_column * (double)call->outputs[0].dims[3];
}

const op_def linear_attention_op = {
    .name = "linear_attention",
    .min_inputs = LINEAR_STATE,
    .max_inputs = LINEAR_INPUT_COUNT,
    .output_count = 1,
    .infer = infer,
    .steps = steps,
    .reference = linear_attention_reference,
    .cpu = linear_attention_cpu_kernels,
    .cuda = CUDA_LADDER(linear_attention_cuda_kernels),
};
