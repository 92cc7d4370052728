/* The weights' gradient by Winograd's F(4x4, 3x3): the transposes of two of its transforms. */
#ifndef WEIR_KERNELS_CPU_SIMD_WINOGRAD_GRAD_H
#define WEIR_KERNELS_CPU_SIMD_WINOGRAD_GRAD_H

#include "kernels/cpu/simd/winograd.h"

/* The polynomial of four coefficients, at each point. */
INLINE void transform_gradient(const vec d[WINOGRAD_TILE], vec out[WINOGRAD_PATCH]) {
    vec near_even = scaled_add(NEAR_SQUARED, d[2], d[0]);
    vec near_odd = scaled_add(NEAR_SQUARED, d[3], d[1]);
    vec far_even = scaled_add(FAR_SQUARED, d[2], d[0]);
    vec far_odd = scaled_add(FAR_SQUARED, d[3], d[1]);
    out[0] = d[0];
    out[1] = scaled_add(WINOGRAD_NEAR, near_odd, near_even);
    out[2] = scaled_add(-WINOGRAD_NEAR, near_odd, near_even);
    out[3] = scaled_add(WINOGRAD_FAR, far_odd, far_even);
    out[4] = scaled_add(-WINOGRAD_FAR, far_odd, far_even);
    out[5] = d[3];
}

ROUTINE void winograd_gradient(const float *const *pixels, int64_t channels, float *out,
                               int64_t step) {
    for (int64_t c = 0; c < channels; c += LANES) {
        vec columns[WINOGRAD_TILE][WINOGRAD_PATCH], in[WINOGRAD_TILE], line[WINOGRAD_PATCH];
        for (int x = 0; x < WINOGRAD_TILE; x++) {
            UNROLLED for (int y = 0; y < WINOGRAD_TILE; y++) {
                in[y] = load_part(pixels[y * WINOGRAD_TILE + x] + c, channels - c);
            }
            transform_gradient(in, columns[x]);
        }
        for (int y = 0; y < WINOGRAD_PATCH; y++) {
            UNROLLED for (int x = 0; x < WINOGRAD_TILE; x++) in[x] = columns[x][y];
            transform_gradient(in, line);
            UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) {
                store(out + (y * WINOGRAD_PATCH + x) * step + c, line[x]);
            }
        }
    }
}

/* Tap i adds up the sums, each times its point to the power i and over its divisor. */
INLINE void transform_sums(const vec m[WINOGRAD_PATCH], vec out[3]) {
    const float first = (float)(1 / divisor(0));
    const float near = (float)(1 / divisor(1)), far = (float)(1 / divisor(3));
    vec near_even = (m[1] + m[2]) * near, far_even = (m[3] + m[4]) * far;
    out[0] = scaled_add(first, m[0], near_even + far_even);
    out[1] = scaled_add(WINOGRAD_NEAR * near, m[1] - m[2], WINOGRAD_FAR * far * (m[3] - m[4]));
    out[2] = scaled_add(NEAR_SQUARED, near_even, scaled_add(FAR_SQUARED, far_even, m[5]));
}

ROUTINE void winograd_taps(const float *sums, int64_t step, int64_t columns, float *taps) {
    for (int64_t c = 0; c < columns; c += LANES) {
        vec halfway[WINOGRAD_PATCH][3], in[WINOGRAD_PATCH], line[3];
        for (int x = 0; x < WINOGRAD_PATCH; x++) {
            UNROLLED for (int y = 0; y < WINOGRAD_PATCH; y++) {
                in[y] = load(sums + (y * WINOGRAD_PATCH + x) * step + c);
            }
            transform_sums(in, halfway[x]);
        }
        for (int y = 0; y < 3; y++) {
            UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) in[x] = halfway[x][y];
            transform_sums(in, line);
            UNROLLED for (int x = 0; x < 3; x++) store(taps + (y * 3 + x) * columns + c, line[x]);
        }
    }
}

#endif
