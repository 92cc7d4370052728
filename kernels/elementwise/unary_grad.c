/* OP_UNARY_GRAD: its shape rule and its reference. */
#include <math.h>
#include <stdio.h>

#include "kernels/elementwise/elementwise.h"
#include "kernels/loops.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    unary_kind kind = call->attrs->unary.kind;
    if (kind < UNARY_RELU || kind > UNARY_TANH) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a kind of activation", (int)kind);
    }
    TRY(check_type(&call->inputs[1], TYPES_FLOAT, "the input"));
    call->outputs[0] = call->inputs[1];
    return check_float_operand(&call->inputs[0], &call->inputs[1], "the gradient");
}

static void follow_forward_tensor(op_call *call) {
    follow_layout(&call->outputs[0], &call->inputs[1]);
}

static void describe(const op_call *call, char *text, size_t size) {
    snprintf(text, size, "%s_grad", unary_name(call->attrs->unary.kind));
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* `at` is the activation's result or its input. Where it is flat, even an infinite `dy` gives 0. */
static double gradient(const unary_attrs *attrs, double dy, double at) {
    switch (attrs->kind) {
    case UNARY_RELU: return at <= 0 ? 0 : dy;
    case UNARY_LEAKY_RELU: return at > 0 ? dy : dy * attrs->alpha;
    case UNARY_CLIP: return at <= attrs->alpha || at >= attrs->beta ? 0 : dy;
    case UNARY_SIGMOID: return dy * at * (1 - at);
    case UNARY_HARD_SIGMOID: return at <= 0 || at >= 1 ? 0 : dy * attrs->alpha;
    case UNARY_HARD_SWISH: return at <= -3 ? 0 : at >= 3 ? dy : dy * (at / 3 + 0.5);
    case UNARY_TANH: return dy * (1 - at) * (1 + at);
    default: break;
    }
    /* The rest have the slope 0 or 1 out there, which infinity times 0 must not hide. */
    double x = at < -1000 ? -1000 : at > 1000 ? 1000 : at;
    if (attrs->kind == UNARY_SILU) return dy * sigmoid(x) * (1 + x * sigmoid(-x));
    if (attrs->kind == UNARY_GELU) {
        return dy * (erfc(-x / M_SQRT2) / 2 + x * exp(-x * x / 2) / sqrt(2 * M_PI));
    }
    double factor = 2 * sqrt(M_2_PI), inner = factor * (x + 0.044715 * x * x * x);
    return dy * sigmoid(inner) * (1 + x * sigmoid(-inner) * factor * (1 + 3 * 0.044715 * x * x));
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const float *dy = inputs[0], *forward = inputs[1];
    float *dx = outputs[0];
    loop_nest nest = loop_nest_of(LOOP_OPERANDS(call->outputs, &call->inputs[0], &call->inputs[1]));
    LOOP_FOR_EACH (at, &nest) {
        dx[at.offsets[0]] =
            (float)gradient(&call->attrs->unary, dy[at.offsets[1]], forward[at.offsets[2]]);
    }
    return WEIR_OK;
}

const op_def unary_grad_op = {
    .name = "unary_grad",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .in_place_inputs = OP_INPUT(0) | OP_INPUT(1),
    .infer = infer,
    .output_layout = follow_forward_tensor,
    .describe = describe,
    .reference = reference,
    .cpu = unary_grad_cpu_kernels,
    .cuda = CUDA_LADDER(unary_grad_cuda_kernels),
};
