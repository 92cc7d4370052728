/* The updates of kernels/optimizer. */
#ifndef WEIR_KERNELS_CPU_SIMD_OPTIMIZER_H
#define WEIR_KERNELS_CPU_SIMD_OPTIMIZER_H

#include "kernels/cpu/simd/vec.h"
#include "kernels/optimizer/steps_args.h"

/* In double precision, where no float's square overflows or is subnormal. */
ROUTINE double sum_squares(const float *x, int64_t count) {
    enum { HALF = LANES / 2, SUMS = 4 };
    typedef double doubles __attribute__((vector_size(sizeof(vec))));
    doubles sums[SUMS] = {{0}};
    for (int64_t i = 0; i < count; i += SUMS * HALF) {
        UNROLLED for (int s = 0; s < SUMS; s++) {
            doubles wide;
            UNROLLED for (int lane = 0; lane < HALF; lane++) wide[lane] = x[i + s * HALF + lane];
            sums[s] += wide * wide;
        }
    }
    doubles all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double total = 0;
    UNROLLED for (int lane = 0; lane < HALF; lane++) total += all[lane];
    return total;
}

INLINE vec keep_moment(float *to, vec moment) {
    moment = blend(magnitude(moment) < LEAST_MOMENT, splat(0), moment);
    store(to, moment);
    return moment;
}

INLINE void update_sgd(update_args args, int64_t begin, int64_t end) {
    const float scale = args.verdict->scale;
    for (int64_t i = begin; i < end; i += LANES) {
        vec weight = load(args.weights + i);
        vec step = mul_add(weight, splat(args.decay), load(args.gradient + i) * scale);
        if (args.first) {
            step =
                keep_moment(args.first + i, mul_add(load(args.first + i), splat(args.beta1), step));
        }
        store(args.weights + i, mul_add(step, splat(-args.rate), weight));
    }
}

INLINE void update_adamw(update_args args, int64_t begin, int64_t end) {
    const float scale = args.verdict->scale, rate = args.rate / args.correction1;
    const vec shrink = splat(args.rate * args.decay), unbias = splat(1 / sqrtf(args.correction2));
    for (int64_t i = begin; i < end; i += LANES) {
        vec gradient = load(args.gradient + i) * scale, weight = load(args.weights + i);
        vec first = load(args.first + i), second = load(args.second + i) * args.beta2;
        first = keep_moment(args.first + i, mul_add(gradient - first, splat(args.rest1), first));
        second = keep_moment(args.second + i, mul_add(gradient * args.rest2, gradient, second));
        vec step = first / mul_add(square_root(second), unbias, splat(args.epsilon));
        store(args.weights + i, weight - mul_add(step, splat(rate), weight * shrink));
    }
}

ROUTINE void update_weights(const update_args *args, int64_t begin, int64_t end) {
    if (args->kind == UPDATE_SGD) {
        update_sgd(*args, begin, end);
    } else if (args->kind == UPDATE_ADAMW) {
        update_adamw(*args, begin, end);
    } else {
        for (int64_t i = begin; i < end; i += LANES) {
            store(args->weights + i, load(args->gradient + i) / args->verdict->tally.rows);
        }
    }
}

#endif
