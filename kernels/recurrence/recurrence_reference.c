#include "kernels/recurrence/recurrence.h"

#include <math.h>

#include "engine/base/error.h"

/* One sequence of the batch, at one step. */
typedef struct sequence {
    const op_call *call;
    const void *const *inputs;
    float *out;
    recurrence_sizes sizes;
    int64_t index, row, before;
} sequence;

/* An absent input reads as zeros. */
static double input_at(const sequence *own, int input, int64_t a, int64_t b, int64_t c) {
    const tensor_desc *desc = &own->call->inputs[input];
    if (!desc_present(desc)) return 0;
    return ((const float *)own->inputs[input])[desc_offset(desc, (const int64_t[]){a, b, c})];
}

static float *output_at(const sequence *own, int64_t row, int64_t unit) {
    return own->out + desc_offset(own->call->outputs, (const int64_t[]){row, own->index, unit});
}

static double bound(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

static double activate(const sequence *own, int which, double x) {
    const recurrence_attrs *attrs = &own->sizes.attrs;
    const unary_attrs *how = &attrs->activations[which];
    if (which != CELL_SHOWING) x = bound(x, -attrs->clip, attrs->clip);
    switch (how->kind) {
    case UNARY_RELU: return x < 0 ? 0 : x;
    case UNARY_LEAKY_RELU: return x < 0 ? how->alpha * x : x;
    case UNARY_SIGMOID: return 1 / (1 + exp(-x));
    case UNARY_HARD_SIGMOID: return bound(how->alpha * x + how->beta, 0, 1);
    default: return tanh(x);
    }
}

/* x + factor * u, where u is that of the h in row `source`. */
static double gate_sum(const sequence *own, int gate, int64_t unit, int64_t source, double factor) {
    const int64_t place = cell_gate_place(&own->sizes.attrs, gate) * own->sizes.width + unit;
    double u = input_at(own, RECURRENCE_BIAS, place, 0, 0);
    for (int64_t k = 0; k < own->sizes.width; k++) {
        u += input_at(own, RECURRENCE_WEIGHTS, place, k, 0) * *output_at(own, source, k);
    }
    return input_at(own, RECURRENCE_GATES, own->row, own->index, place) + factor * u;
}

static double open_gate(const sequence *own, int gate, int64_t unit, double peep) {
    return activate(own, CELL_GATING, gate_sum(own, gate, unit, own->before, 1) + peep);
}

static double peep(const sequence *own, int hole, int64_t unit, double c) {
    if (!desc_present(&own->call->inputs[RECURRENCE_PEEPHOLES])) return 0;
    return c * input_at(own, RECURRENCE_PEEPHOLES, hole * own->sizes.width + unit, 0, 0);
}

static double advance_lstm(const sequence *own, int64_t unit) {
    float *c = output_at(own, own->sizes.steps + 1, unit);
    double admit = open_gate(own, LSTM_INPUT, unit, peep(own, PEEPHOLE_INPUT, unit, *c));
    double keep = own->sizes.attrs.couples_gates
                      ? 1 - admit
                      : open_gate(own, LSTM_FORGET, unit, peep(own, PEEPHOLE_FORGET, unit, *c));
    double proposal = gate_sum(own, LSTM_PROPOSAL, unit, own->before, 1);
    *c = (float)(keep * *c + admit * activate(own, CELL_PROPOSING, proposal));
    return open_gate(own, LSTM_OUTPUT, unit, peep(own, PEEPHOLE_OUTPUT, unit, *c)) *
           activate(own, CELL_SHOWING, *c);
}

static double advance_gru(const sequence *own, int64_t unit) {
    double proposal =
        own->sizes.attrs.resets_first
            ? gate_sum(own, GRU_PROPOSAL, unit, own->sizes.steps + 1, 1)
            : gate_sum(own, GRU_PROPOSAL, unit, own->before, open_gate(own, GRU_RESET, unit, 0));
    double keep = open_gate(own, GRU_UPDATE, unit, 0);
    return keep * *output_at(own, own->before, unit) +
           (1 - keep) * activate(own, CELL_PROPOSING, proposal);
}

static void advance(const sequence *own) {
    const recurrence_sizes *sizes = &own->sizes;
    for (int64_t unit = 0; sizes->attrs.resets_first && unit < sizes->width; unit++) {
        *output_at(own, sizes->steps + 1, unit) =
            (float)(open_gate(own, GRU_RESET, unit, 0) * *output_at(own, own->before, unit));
    }
    for (int64_t unit = 0; unit < sizes->width; unit++) {
        double h = sizes->attrs.cell == CELL_LSTM  ? advance_lstm(own, unit)
                   : sizes->attrs.cell == CELL_GRU ? advance_gru(own, unit)
                                                   : open_gate(own, 0, unit, 0);
        *output_at(own, own->row, unit) = (float)h;
    }
}

static void take_steps(sequence *own, int64_t length) {
    const recurrence_sizes *sizes = &own->sizes;
    for (int64_t row = 0; row < own->call->outputs[0].dims[0]; row++) {
        int64_t state = row - sizes->steps;
        bool given = state >= 0 && state < cell_states(sizes->attrs.cell);
        for (int64_t unit = 0; unit < sizes->width; unit++) {
            *output_at(own, row, unit) =
                given ? (float)input_at(own, RECURRENCE_STATES, state, own->index, unit) : 0;
        }
    }
    for (int64_t turn = 0; turn < sizes->steps; turn++) {
        own->row = recurrence_row(sizes, turn);
        own->before = recurrence_row_before(sizes, own->row, length);
        if (own->row < length) advance(own);
    }
    for (int64_t unit = 0; unit < sizes->width; unit++) {
        *output_at(own, sizes->steps, unit) =
            *output_at(own, recurrence_final_row(sizes, length), unit);
    }
}

weir_status recurrence_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs) {
    const tensor_desc *lengths = &call->inputs[RECURRENCE_LENGTHS];
    sequence own = {call, inputs, outputs[0], .sizes = recurrence_sizes_of(call)};
    for (; own.index < own.sizes.batch; own.index++) {
        int64_t length = own.sizes.steps;
        if (desc_present(lengths)) {
            length =
                ((const int32_t *)inputs[RECURRENCE_LENGTHS])[desc_offset(lengths, &own.index)];
        }
        TRY(recurrence_check_length(&own.sizes, length));
        take_steps(&own, length);
    }
    return WEIR_OK;
}
