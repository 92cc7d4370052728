#include "kernels/cuda/activation.cuh"
#include "kernels/cuda/rows.cuh"
#include "kernels/recurrence/recurrence_args.h"

/* One unit of one sequence. A group of threads shares its products, and the first does the rest. */
struct cell {
    const recurrence_args &args;
    const recurrence_sizes &sizes;
    int64_t sequence, unit, length;
    bool length_fits;

    cell(const recurrence_args &args, int64_t index)
        : args(args), sizes(args.sizes), sequence(index / sizes.width), unit(index % sizes.width) {
        length = args.lengths ? args.lengths[sequence] : sizes.steps;
        length_fits = length >= 0 && length <= sizes.steps;
        if (!length_fits) length = 0;
    }

    const float *input(int index) const {
        return static_cast<const float *>(args.tensors.inputs[index]);
    }

    float *result(int64_t row) const {
        return static_cast<float *>(args.tensors.output) +
               (row * sizes.batch + sequence) * sizes.width;
    }

    float apply(int which, float x) const {
        if (which != CELL_SHOWING) x = clip(x, -sizes.attrs.clip, sizes.attrs.clip);
        return activate(splat<float, 1>(x), sizes.attrs.activations[which]).lane[0];
    }

    float peephole(int which, float c) const {
        return args.peepholes ? args.peepholes[which * sizes.width + unit] * c : 0.0f;
    }

    void begin() const {
        const float *states = input(RECURRENCE_STATES);
        for (int i = 0; i < recurrence_last_rows(&sizes.attrs); i++) {
            bool given = states && i < cell_states(sizes.attrs.cell);
            result(sizes.steps + i)[unit] =
                given ? states[(i * sizes.batch + sequence) * sizes.width + unit] : 0.0f;
        }
        if (!length_fits) atomicExch(args.tensors.status_word, args.fault);
    }

    float advance(const float *x, const float *u, float h) const {
        float *extra = result(sizes.steps + 1) + unit;
        if (sizes.attrs.cell == CELL_LSTM) {
            auto gate = [&](int which, int hole, float c) {
                return apply(CELL_GATING, x[which] + u[which] + peephole(hole, c));
            };
            float admit = gate(LSTM_INPUT, PEEPHOLE_INPUT, *extra);
            float keep =
                sizes.attrs.couples_gates ? 1 - admit : gate(LSTM_FORGET, PEEPHOLE_FORGET, *extra);
            float c =
                keep * *extra + admit * apply(CELL_PROPOSING, x[LSTM_PROPOSAL] + u[LSTM_PROPOSAL]);
            *extra = c;
            return gate(LSTM_OUTPUT, PEEPHOLE_OUTPUT, c) * apply(CELL_SHOWING, c);
        }
        float first = apply(CELL_GATING, x[0] + u[0]);
        if (sizes.attrs.cell != CELL_GRU) return first;
        if (args.phase == RECURRENCE_RESET) return first * h;
        float reset = sizes.attrs.resets_first ? 1.0f : first;
        float keep = apply(CELL_GATING, x[GRU_UPDATE] + u[GRU_UPDATE]);
        return keep * h +
               (1 - keep) * apply(CELL_PROPOSING, x[GRU_PROPOSAL] + reset * u[GRU_PROPOSAL]);
    }

    void step(bool exists) const {
        const bool resets = args.phase == RECURRENCE_RESET, leads = exists && threadIdx.x == 0;
        const bool active = exists && args.row < length;
        const int gates = cell_gates(sizes.attrs.cell);
        const int first_gate = sizes.attrs.resets_first && !resets, end_gate = resets ? 1 : gates;
        const float *before = result(recurrence_row_before(&sizes, args.row, length));
        const float *own_gates =
            input(RECURRENCE_GATES) + (args.row * sizes.batch + sequence) * gates * sizes.width;
        const float *bias = input(RECURRENCE_BIAS);
        float x[CELL_MOST_GATES] = {}, u[CELL_MOST_GATES] = {};
#pragma unroll
        for (int gate = 0; gate < CELL_MOST_GATES; gate++) {
            if (gate < first_gate || gate >= end_gate) continue;
            int64_t place = cell_gate_place(&sizes.attrs, gate) * sizes.width + unit;
            const float *weights = input(RECURRENCE_WEIGHTS) + place * sizes.width;
            const float *h =
                sizes.attrs.resets_first && gate == GRU_PROPOSAL ? result(sizes.steps + 1) : before;
            for (int64_t k = threadIdx.x; active && k < sizes.width; k += blockDim.x) {
                u[gate] += weights[k] * h[k];
            }
            u[gate] = group_reduce(u[gate], plus());
            if (leads) x[gate] = own_gates[place];
            if (leads && bias) u[gate] += bias[place];
        }
        if (!leads || (resets && !active)) return;
        result(resets ? sizes.steps + 1 : args.row)[unit] =
            active ? advance(x, u, before[unit]) : 0.0f;
    }

    void end() const {
        result(sizes.steps)[unit] = result(recurrence_final_row(&sizes, length))[unit];
    }
};

KERNEL weir_recurrence(const recurrence_args args) {
    for_each_row(args.sizes.batch * args.sizes.width, [&](int64_t index, bool exists) {
        cell own(args, index);
        if (args.phase == RECURRENCE_RESET || args.phase == RECURRENCE_ADVANCE) {
            own.step(exists);
        } else if (exists && threadIdx.x == 0) {
            args.phase == RECURRENCE_BEGIN ? own.begin() : own.end();
        }
    });
}
