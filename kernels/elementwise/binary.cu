#include "kernels/elementwise/reals.cuh"

inline void power(const elementwise_args &args) {
    for_each_element<2, 1>(args, [](const elements<2, 1> &at) {
        at.output(map(at.input<float>(0), at.input<float>(1), [](float base, float exponent) {
            return exponent == 2.0f ? base * base : powf(base, exponent);
        }));
    });
}

ELEMENTWISE_KERNEL(arithmetic_float32_x1, arithmetic<float, 1>)
ELEMENTWISE_KERNEL(arithmetic_float32_x4, arithmetic<float, CUDA_VECTOR>)
ELEMENTWISE_KERNEL(compare_float32_x1, compare<float, 1>)
ELEMENTWISE_KERNEL(compare_float32_x4, compare<float, CUDA_VECTOR>)
ELEMENTWISE_KERNEL(power_float32_x1, power)
