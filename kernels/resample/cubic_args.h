/* Keys' cubic convolution, for the host and the GPU. */
#ifndef WEIR_KERNELS_RESAMPLE_CUBIC_ARGS_H
#define WEIR_KERNELS_RESAMPLE_CUBIC_ARGS_H

/* `distance` is not negative. The factored forms are exactly 0 at 1 and 2. */
static inline float cubic_weight(float distance, float a) {
    if (distance <= 1) return (distance - 1) * (((a + 2) * distance - 1) * distance - 1);
    return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

#endif
