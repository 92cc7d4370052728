#include "kernels/cuda/activation.cuh"
#include "kernels/elementwise/elementwise.cuh"

/* Of x * sigmoid(u), where `growth` is x times the slope of u. */
inline float gated_slope(float u, float growth) {
    float small = expf(-fabsf(u)), larger = 1 / (1 + small), smaller = small * larger;
    return growth * larger * smaller + (u < 0 ? smaller : larger);
}

/* `at` is the activation's result or its input. */
inline float gradient(unary_attrs how, float dy, float at) {
    constexpr float root_of_half = 0.70710678f, density_at_zero = 0.39894228f;
    constexpr float linear = 4 * density_at_zero, cubic = 0.044715f * linear;
    float x = clip(at, -100, 100); /* No slope changes past these, and nothing overflows within. */
    switch (how.kind) {
    case UNARY_RELU: return at <= 0 ? 0 : dy;
    case UNARY_LEAKY_RELU: return at > 0 ? dy : dy * how.alpha;
    case UNARY_CLIP: return at <= how.alpha || at >= how.beta ? 0 : dy;
    case UNARY_SIGMOID: return dy * at * (1 - at);
    case UNARY_HARD_SIGMOID: return at <= 0 || at >= 1 ? 0 : dy * how.alpha;
    case UNARY_HARD_SWISH: return at <= -3 ? 0 : at >= 3 ? dy : dy * (at / 3 + 0.5f);
    case UNARY_SILU: return dy * gated_slope(x, x);
    case UNARY_GELU:
        return dy * (0.5f * (1 + erff(x * root_of_half)) + x * density_at_zero * expf(-x * x / 2));
    case UNARY_GELU_TANH:
        return dy * gated_slope(x * (linear + cubic * x * x), x * (linear + 3 * cubic * x * x));
    default: return dy * (1 - at) * (1 + at);
    }
}

template <int WIDTH> void unary_grad(const elementwise_args &args) {
    for_each_element<2, WIDTH>(args, [&](const elements<2, WIDTH> &at) {
        at.output(map(at.template input<float>(0), at.template input<float>(1),
                      [&](float dy, float forward) { return gradient(args.unary, dy, forward); }));
    });
}

ELEMENTWISE_KERNEL(unary_grad_float32_x1, unary_grad<1>)
ELEMENTWISE_KERNEL(unary_grad_float32_x4, unary_grad<CUDA_VECTOR>)
