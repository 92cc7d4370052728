#include "kernels/cuda/rows.cuh"
#include "kernels/optimizer/steps_args.h"

using floats = pack<float, CUDA_VECTOR>;

/* Calls body(offset) for every pack among `count` floats. */
template <class Body> void for_each_pack(int64_t count, Body body) {
    for_each_index(count / CUDA_VECTOR, [&](int64_t i) { body(i * CUDA_VECTOR); });
}

inline floats load_floats(const float *data, int64_t offset) {
    return load<float, CUDA_VECTOR>(data, offset);
}

KERNEL weir_optimizer_accumulate(const accumulate_gradient_args args) {
    for_each_pack(args.count, [&](int64_t at) {
        store(args.sum, at, map(load_floats(args.sum, at), load_floats(args.term, at), plus()));
    });
}

/* Each block gives one part, and the first also clears those that have no block. */
KERNEL weir_optimizer_sum_squares(const sum_squares_args args) {
    static_assert(OPTIMIZER_PARTS <= CUDA_BLOCK, "one block must reach every part");
    double sum = 0;
    for_each_pack(args.count, [&](int64_t at) {
        for (double x : load_floats(args.gradient, at).lane) sum += x * x;
    });
    sum = group_reduce(sum, plus());
    if (threadIdx.x == 0) args.parts[blockIdx.x] = sum;
    if (blockIdx.x == 0 && threadIdx.x >= gridDim.x && threadIdx.x < OPTIMIZER_PARTS) {
        args.parts[threadIdx.x] = 0;
    }
}

KERNEL weir_optimizer_judge(const judge_args args) {
    double sum = 0;
    for_each_index(args.part_count, [&](int64_t i) { sum += args.parts[i]; });
    sum = group_reduce(sum, plus());
    if (threadIdx.x == 0) give_verdict(&args, sqrt(sum));
}

inline float flush(float moment) {
    return fabsf(moment) < LEAST_MOMENT ? 0 : moment;
}

inline floats sgd(const update_args &args, int64_t at, floats gradient) {
    floats weights = load_floats(args.weights, at);
    floats step = map(gradient, weights, [&](float g, float w) { return g + args.decay * w; });
    if (args.first) {
        step = map(load_floats(args.first, at), step,
                   [&](float first, float g) { return flush(args.beta1 * first + g); });
        store(args.first, at, step);
    }
    return map(weights, step, [&](float w, float change) { return w - args.rate * change; });
}

inline floats adamw(const update_args &args, int64_t at, floats gradient) {
    floats first = map(load_floats(args.first, at), gradient,
                       [&](float m, float g) { return flush(m + args.rest1 * (g - m)); });
    floats second = map(load_floats(args.second, at), gradient, [&](float v, float g) {
        return flush(args.beta2 * v + args.rest2 * g * g);
    });
    store(args.first, at, first);
    store(args.second, at, second);
    float rate = args.rate / args.correction1, unbias = 1 / sqrtf(args.correction2);
    floats step = map(first, second,
                      [&](float m, float v) { return m / (sqrtf(v) * unbias + args.epsilon); });
    return map(load_floats(args.weights, at), step, [&](float w, float change) {
        return w - (args.rate * args.decay * w + rate * change);
    });
}

KERNEL weir_optimizer_update(const update_args args) {
    if (args.verdict->halted) return;
    float scale = args.verdict->scale, rows = args.verdict->tally.rows;
    for_each_pack(args.count, [&](int64_t at) {
        floats sums = load_floats(args.gradient, at);
        if (args.kind == UPDATE_AVERAGE) {
            store(args.weights, at, map(sums, [&](float sum) { return sum / rows; }));
            return;
        }
        floats gradient = map(sums, [&](float sum) { return sum * scale; });
        store(args.weights, at,
              args.kind == UPDATE_SGD ? sgd(args, at, gradient) : adamw(args, at, gradient));
    });
}
