#include "kernels/recurrence/recurrence.h"

#include <stdio.h>

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    static const char *const roles[] = {"the tensor of gates", "the recurrent matrix", "the bias",
                                        "the tensor of states"};
    const cell_kind cell = call->attrs->recurrence.cell;
    const tensor_desc *gates = &call->inputs[RECURRENCE_GATES];
    TRY(check_kind(cell, CELL_GRU + 1, "cell"));
    const int64_t steps = gates->dims[0], batch = gates->dims[1];
    const int64_t width = call->inputs[RECURRENCE_WEIGHTS].dims[1];
    const int64_t rows = dim_mul(dims, width, cell_gates(cell));
    const int64_t sizes[RECURRENCE_INPUT_COUNT][3] = {
        {steps, batch, rows}, {rows, width}, {rows}, {cell_states(cell), batch, width}};
    static const int ranks[] = {3, 2, 1, 3};
    for (int i = 0; i < RECURRENCE_INPUT_COUNT; i++) {
        TRY(check_type(&call->inputs[i], TYPES_FLOAT, roles[i]));
        TRY(check_sizes(&call->inputs[i], sizes[i], ranks[i], roles[i]));
    }
    call->outputs[0] =
        (tensor_desc){.dtype = WEIR_FLOAT32,
                      .rank = 3,
                      .dims = {dim_add(dims, steps, cell_states(cell)), batch, width}};
    return WEIR_OK;
}

static void describe(const op_call *call, char *text, size_t size) {
    static const char *const names[] = {"relu", "tanh", "lstm", "gru"};
    snprintf(text, size, "%s_recurrence", names[call->attrs->recurrence.cell]);
}

recurrence_sizes recurrence_sizes_of(const op_call *call) {
    const int64_t *sizes = call->outputs[0].dims;
    return (recurrence_sizes){call->attrs->recurrence, call->inputs[RECURRENCE_GATES].dims[0],
                              sizes[1], sizes[2]};
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[0]) * (double)call->inputs[1].dims[1];
}

const op_def recurrence_op = {
    .name = "recurrence",
    .min_inputs = 2,
    .max_inputs = RECURRENCE_INPUT_COUNT,
    .output_count = 1,
    .infer = infer,
    .input_layout = all_inputs_row_major,
    .describe = describe,
    .steps = steps,
    .reference = recurrence_reference,
    .cpu = recurrence_cpu_kernels,
    .cuda = CUDA_LADDER(recurrence_cuda_kernels),
};
