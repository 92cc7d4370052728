/* The activations, which products share with the unary kernels. They pass a NaN on. T is float or
 * double, and CUDA's functions are overloaded for both. */
#pragma once

#include "kernels/cuda/common.cuh"

template <class T> T clip(T x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

template <class T> T sigmoid(T x) {
    return 1 / (1 + exp(-x));
}

template <class T> T gelu(T x) {
    constexpr T root_of_half = 0.70710678118654752;
    return T(0.5) * x * (1 + erf(x * root_of_half));
}

template <class T> T gelu_tanh(T x) {
    constexpr T root_of_two_over_pi = 0.79788456080286536;
    return T(0.5) * x * (1 + tanh(root_of_two_over_pi * (x + T(0.044715) * x * x * x)));
}

/* All threads take the same branch, so one kernel serves every kind at no real cost. */
template <class T, int WIDTH> pack<T, WIDTH> activate(pack<T, WIDTH> values, unary_attrs how) {
    float alpha = how.alpha, beta = how.beta;
    switch (how.kind) {
    case UNARY_RELU: return map(values, [](T x) { return x < 0 ? 0 : x; });
    case UNARY_LEAKY_RELU: return map(values, [=](T x) { return x < 0 ? alpha * x : x; });
    case UNARY_CLIP: return map(values, [=](T x) { return clip(x, alpha, beta); });
    case UNARY_SIGMOID: return map(values, [](T x) { return sigmoid(x); });
    case UNARY_HARD_SIGMOID: return map(values, [=](T x) { return clip(alpha * x + beta, 0, 1); });
    case UNARY_HARD_SWISH: return map(values, [](T x) { return x * clip(x / 6 + T(0.5), 0, 1); });
    case UNARY_SILU: return map(values, [](T x) { return x * sigmoid(x); });
    case UNARY_GELU: return map(values, [](T x) { return gelu(x); });
    case UNARY_GELU_TANH: return map(values, [](T x) { return gelu_tanh(x); });
    case UNARY_TANH: return map(values, [](T x) { return tanh(x); });
    default: return values;
    }
}
