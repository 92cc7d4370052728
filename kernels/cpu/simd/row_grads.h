/* Gradients that work along an axis. */
#ifndef WEIR_KERNELS_CPU_SIMD_ROW_GRADS_H
#define WEIR_KERNELS_CPU_SIMD_ROW_GRADS_H

#include "kernels/cpu/simd/rows.h"
#include "kernels/cross_entropy/cross_entropy_args.h"

ROUTINE void softmax_grad(const softmax_attrs *attrs, const float *dy, const float *y, float *dx,
                          int64_t count) {
    const float scale = attrs->scale;
    const bool logarithm = attrs->log;
    double total = 0;
    SUM_OVER_ROW(total, count, {
        vec weight = logarithm ? splat(1) : load_part(y + i, lanes);
        partial = mul_add(load_part(dy + i, lanes), weight, partial);
    })
    const float sum = (float)total;
    for (int64_t i = 0; i < count; i += LANES) {
        vec given = load_part(dy + i, count - i), result = load_part(y + i, count - i);
        vec gradient = logarithm ? given - exponential(result) * sum : result * (given - sum);
        store_part(dx + i, gradient * scale, count - i);
    }
}

ROUTINE void layer_norm_grad(float epsilon, const float *dy, const float *x, const float *scale,
                             float *dx, float *scale_terms, int64_t count) {
    const row_moments moments = find_moments(epsilon, x, count);
    double total = 0, weighted_total = 0;
    SUM_OVER_ROW(total, count, {
        vec factor = scale ? load_part(scale + i, lanes) : splat(1);
        partial = mul_add(load_part(dy + i, lanes), factor, partial);
    })
    SUM_OVER_ROW(weighted_total, count, {
        vec normal = normalise(moments, load_part(x + i, lanes));
        vec term = pad_lanes(load_part(dy + i, lanes) * normal, lanes, splat(0));
        store_part(scale_terms + i, term, lanes);
        partial = mul_add(term, scale ? load_part(scale + i, lanes) : splat(1), partial);
    })
    const float mean = (float)(total / (double)count);
    const vec slope = splat((float)(-weighted_total / (double)count));
    for (int64_t i = 0; i < count; i += LANES) {
        vec scaled = load_part(dy + i, count - i);
        if (scale) scaled *= load_part(scale + i, count - i);
        vec normal = normalise(moments, load_part(x + i, count - i));
        store_part(dx + i, mul_add(normal, slope, scaled - mean) * moments.factor, count - i);
    }
}

/* A chance below this is taken as 0. It changes no sum, and a model that is sure of a row would
 * else send subnormal numbers, which are slow, through the whole backward pass. */
#define LEAST_CHANCE 1e-24F

ROUTINE void cross_entropy(const float *logits, int64_t label, float *terms, float *gradient,
                           int64_t count) {
    vec greatest = splat(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES) {
        greatest =
            at_least(pad_lanes(load_part(logits + i, count - i), count - i, greatest), greatest);
    }
    const float top = combine_lanes(REDUCE_MAX, greatest);
    double total = 0;
    SUM_OVER_ROW(total, count, {
        vec weight = exponential(load_part(logits + i, lanes) - top);
        partial += pad_lanes(weight, lanes, splat(0));
    })
    const float share = (float)(1 / total);
    for (int64_t i = 0; i < count; i += LANES) {
        vec weight = exponential(load_part(logits + i, count - i) - top);
        weight = blend(weight < LEAST_CHANCE, splat(0), weight);
        store_part(gradient + i, weight * share, count - i);
    }
    gradient[label] -= 1;
    bool is_correct = logits[label] == top && !isnan(total);
    for (int64_t i = 0; is_correct && i < label; i++) is_correct = logits[i] != top;
    terms[TERM_LOSS] = logf((float)total) + (top - logits[label]);
    terms[TERM_CORRECT] = is_correct;
}

#endif
