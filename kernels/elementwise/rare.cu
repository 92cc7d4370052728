#include "kernels/elementwise/reals.cuh"

ELEMENTWISE_KERNEL(rare_float32_x1, rare<float>)
