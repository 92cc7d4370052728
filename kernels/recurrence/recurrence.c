#include "kernels/recurrence/recurrence.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "kernels/rules.h"

static weir_status check_options(const op_call *call) {
    const recurrence_attrs *attrs = &call->attrs->recurrence;
    TRY(check_kind(attrs->cell, CELL_GRU + 1, "cell"));
    bool needs_lstm = attrs->couples_gates || desc_present(&call->inputs[RECURRENCE_PEEPHOLES]);
    if ((needs_lstm && attrs->cell != CELL_LSTM) ||
        (attrs->resets_first && attrs->cell != CELL_GRU)) {
        return fail(WEIR_INVALID_ARGUMENT, "an option belongs to another kind of cell");
    }
    for (int i = 0; i < CELL_ACTIVATION_COUNT; i++) {
        switch (attrs->activations[i].kind) {
        case UNARY_IDENTITY:
        case UNARY_RELU:
        case UNARY_LEAKY_RELU:
        case UNARY_SIGMOID:
        case UNARY_HARD_SIGMOID:
        case UNARY_TANH: break;
        default: return fail(WEIR_INVALID_ARGUMENT, "a cell cannot have that activation");
        }
    }
    return WEIR_OK;
}

static weir_status infer(dim_context *dims, op_call *call) {
    TRY(check_options(call));
    const recurrence_attrs *attrs = &call->attrs->recurrence;
    const tensor_desc *gates = &call->inputs[RECURRENCE_GATES];
    const int64_t steps = gates->dims[0], batch = gates->dims[1];
    const int64_t width = call->inputs[RECURRENCE_WEIGHTS].dims[1];
    const int64_t rows = dim_mul(dims, width, cell_gates(attrs->cell));
    const struct {
        const char *role;
        int rank;
        int64_t sizes[3];
    } wanted[RECURRENCE_INPUT_COUNT] = {
        {"the tensor of gates", 3, {steps, batch, rows}},
        {"the recurrent matrix", 2, {rows, width}},
        {"the bias", 1, {rows}},
        {"the tensor of states", 3, {cell_states(attrs->cell), batch, width}},
        {"the list of peepholes", 1, {dim_mul(dims, width, PEEPHOLE_COUNT)}},
        {"the list of lengths", 1, {batch}},
    };
    for (int i = 0; i < RECURRENCE_INPUT_COUNT; i++) {
        weir_dtype dtype = i == RECURRENCE_LENGTHS ? WEIR_INT32 : WEIR_FLOAT32;
        TRY(check_type(&call->inputs[i], TYPE_BIT(dtype), wanted[i].role));
        TRY(check_sizes(&call->inputs[i], wanted[i].sizes, wanted[i].rank, wanted[i].role));
    }
    call->outputs[0] =
        (tensor_desc){.dtype = WEIR_FLOAT32,
                      .rank = 3,
                      .dims = {dim_add(dims, steps, recurrence_last_rows(attrs)), batch, width}};
    return WEIR_OK;
}

static void describe(const op_call *call, char *text, size_t size) {
    static const char *const names[] = {"relu", "tanh", "lstm", "gru"};
    snprintf(text, size, "%s_recurrence", names[call->attrs->recurrence.cell]);
}

recurrence_sizes recurrence_sizes_of(const op_call *call) {
    static const unary_kind usual_gating[] = {UNARY_RELU, UNARY_TANH, UNARY_SIGMOID, UNARY_SIGMOID};
    recurrence_attrs attrs = call->attrs->recurrence;
    for (int i = 0; i < CELL_ACTIVATION_COUNT; i++) {
        if (attrs.activations[i].kind != UNARY_IDENTITY) continue;
        attrs.activations[i].kind = i == CELL_GATING ? usual_gating[attrs.cell] : UNARY_TANH;
    }
    attrs.clip = attrs.clip > 0 ? attrs.clip : INFINITY;
    const int64_t *sizes = call->outputs[0].dims;
    return (recurrence_sizes){attrs, call->inputs[RECURRENCE_GATES].dims[0], sizes[1], sizes[2]};
}

weir_status recurrence_check_length(const recurrence_sizes *sizes, int64_t length) {
    if (length >= 0 && length <= sizes->steps) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "a sequence's length of %" PRId64 " is out of range for %" PRId64 " steps", length,
                sizes->steps);
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[0]) * (double)call->inputs[1].dims[1];
}

const op_def recurrence_op = {
    .name = "recurrence",
    .min_inputs = 2,
    .max_inputs = RECURRENCE_INPUT_COUNT,
    .output_count = 1,
    .checks_data = true,
    .infer = infer,
    .input_layout = all_inputs_row_major,
    .describe = describe,
    .steps = steps,
    .reference = recurrence_reference,
    .cpu = recurrence_cpu_kernels,
    .cuda = CUDA_LADDER(recurrence_cuda_kernels),
};
