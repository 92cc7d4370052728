/* The gradients of activations. */
#ifndef WEIR_KERNELS_CPU_SIMD_UNARY_GRAD_H
#define WEIR_KERNELS_CPU_SIMD_UNARY_GRAD_H

#include "kernels/cpu/simd/functions.h"

INLINE vec zero_where(vec_mask mask, vec x) {
    return (vec)(~mask & (vec_mask)x);
}

/* Of x * sigmoid(u), where `growth` is x times the slope of u. */
INLINE vec gated_slope(vec u, vec growth) {
    vec small = exponential(-magnitude(u)), greater = 1 / (1 + small), lesser = small * greater;
    return mul_add(growth, greater * lesser, blend(u < 0, lesser, greater));
}

INLINE vec silu_slope(vec x) {
    x = clamp(x, -100, 100);
    return gated_slope(x, x);
}

INLINE vec gelu_tanh_slope(vec x) {
    const float linear = (float)(M_2_SQRTPI * M_SQRT2), cubic = linear * 0.044715F;
    x = clamp(x, -TAIL_LIMIT, TAIL_LIMIT);
    return gated_slope(x * mul_add(x * x, splat(cubic), splat(linear)),
                       x * mul_add(x * x, splat(3 * cubic), splat(linear)));
}

/* The slopes at t and at -t add up to 1. */
INLINE vec gelu_slope(vec x) {
    const float density_at_zero = (float)(M_2_SQRTPI * M_SQRT1_2 / 2);
    vec t = at_most(splat(TAIL_LIMIT), magnitude(x));
    vec below = mul_add(t * -density_at_zero, exponential(t * t * -0.5F), normal_tail(t));
    /* What is left at the limit is so small that later products would be subnormal. */
    below = zero_where(t == TAIL_LIMIT, below);
    return blend(x < 0, below, 1 - below);
}

#define EACH_GRADIENT(result)                                                                      \
    for (int64_t i = 0; i < count; i += LANES) {                                                   \
        vec dy = load_part(given + i, count - i), at = load_part(forward + i, count - i);          \
        store_part(out + i, result, count - i);                                                    \
    }                                                                                              \
    break

ROUTINE void map_unary_grad(const op_attrs *attrs, const void *const *inputs, void *output,
                            int64_t count) {
    const float *given = inputs[0], *forward = inputs[1];
    const float alpha = attrs->unary.alpha, beta = attrs->unary.beta;
    float *out = output;
    switch (attrs->unary.kind) {
    case UNARY_RELU: EACH_GRADIENT(zero_where(at <= 0, dy));
    case UNARY_LEAKY_RELU: EACH_GRADIENT(blend(at > 0, dy, dy * alpha));
    case UNARY_CLIP: EACH_GRADIENT(zero_where((at <= alpha) | (at >= beta), dy));
    case UNARY_SIGMOID: EACH_GRADIENT(dy * at * (1 - at));
    case UNARY_HARD_SIGMOID: EACH_GRADIENT(zero_where((at <= 0) | (at >= 1), dy * alpha));
    case UNARY_HARD_SWISH:
        EACH_GRADIENT(zero_where(at <= -3, blend(at >= 3, dy, dy * (at * (1.0F / 3) + 0.5F))));
    case UNARY_SILU: EACH_GRADIENT(dy * silu_slope(at));
    case UNARY_GELU: EACH_GRADIENT(dy * gelu_slope(at));
    case UNARY_GELU_TANH: EACH_GRADIENT(dy * gelu_tanh_slope(at));
    default: EACH_GRADIENT(dy * (1 - at) * (1 + at));
    }
}

#endif
