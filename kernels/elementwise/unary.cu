#include "kernels/elementwise/reals.cuh"

ELEMENTWISE_KERNEL(unary_float32_x1, unary<float, 1>)
ELEMENTWISE_KERNEL(unary_float32_x4, unary<float, CUDA_VECTOR>)
