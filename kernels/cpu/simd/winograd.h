/* The steps of Winograd's F(4x4, 3x3). Each transform is a 1-D one along both axes. */
#ifndef WEIR_KERNELS_CPU_SIMD_WINOGRAD_H
#define WEIR_KERNELS_CPU_SIMD_WINOGRAD_H

#include "kernels/cpu/simd/multiply.h"

#define NEAR_SQUARED (WINOGRAD_NEAR * WINOGRAD_NEAR)
#define FAR_SQUARED (WINOGRAD_FAR * WINOGRAD_FAR)

INLINE vec scaled_add(float factor, vec x, vec y) {
    return mul_add(splat(factor), x, y);
}

/* Applies, for each point, the polynomial that is 0 at all the other points. */
INLINE void transform_data(const vec d[WINOGRAD_PATCH], vec out[WINOGRAD_PATCH]) {
    const float sum = NEAR_SQUARED + FAR_SQUARED, product = NEAR_SQUARED * FAR_SQUARED;
    vec near_even = scaled_add(-FAR_SQUARED, d[2], d[4]);
    vec near_odd = scaled_add(-FAR_SQUARED, d[1], d[3]);
    vec far_even = scaled_add(-NEAR_SQUARED, d[2], d[4]);
    vec far_odd = scaled_add(-NEAR_SQUARED, d[1], d[3]);
    out[0] = scaled_add(product, d[0], scaled_add(-sum, d[2], d[4]));
    out[1] = scaled_add(WINOGRAD_NEAR, near_odd, near_even);
    out[2] = scaled_add(-WINOGRAD_NEAR, near_odd, near_even);
    out[3] = scaled_add(WINOGRAD_FAR, far_odd, far_even);
    out[4] = scaled_add(-WINOGRAD_FAR, far_odd, far_even);
    out[5] = scaled_add(product, d[1], scaled_add(-sum, d[3], d[5]));
}

ROUTINE void winograd_input(const float *const *pixels, int64_t channels, float *out,
                            int64_t step) {
    for (int64_t c = 0; c < channels; c += LANES) {
        vec columns[WINOGRAD_PATCH][WINOGRAD_PATCH], in[WINOGRAD_PATCH], line[WINOGRAD_PATCH];
        for (int x = 0; x < WINOGRAD_PATCH; x++) {
            UNROLLED for (int y = 0; y < WINOGRAD_PATCH; y++) {
                in[y] = load_part(pixels[y * WINOGRAD_PATCH + x] + c, channels - c);
            }
            transform_data(in, columns[x]);
        }
        for (int y = 0; y < WINOGRAD_PATCH; y++) {
            UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) in[x] = columns[x][y];
            transform_data(in, line);
            UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) {
                store(out + (y * WINOGRAD_PATCH + x) * step + c, line[x]);
            }
        }
    }
}

/* The polynomial of three taps, at point `index`. */
INLINE vec evaluate_taps(int index, vec first, vec second, vec third) {
    if (index == 0) return first;
    if (index == WINOGRAD_PATCH - 1) return third;
    const float point = index <= 2 ? WINOGRAD_NEAR : WINOGRAD_FAR;
    return scaled_add(index % 2 ? point : -point, second, scaled_add(point * point, third, first));
}

/* Writes the filter's matrices for a line of positions, one after another. */
INLINE void transform_filter(int line, const float *taps, int64_t step, int64_t size, float *out) {
    for (int64_t i = 0; i < size; i += LANES) {
        vec row[3];
        UNROLLED for (int x = 0; x < 3; x++) {
            const float *top = taps + x * step + i;
            row[x] = evaluate_taps(line, load(top), load(top + 3 * step), load(top + 6 * step));
        }
        UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) {
            store(out + x * (size + LANES) + i, evaluate_taps(x, row[0], row[1], row[2]));
        }
    }
}

/* Interpolation divides by the product of the distances from a point to the other finite ones. */
INLINE double divisor(int index) {
    const double near = NEAR_SQUARED, far = FAR_SQUARED;
    if (index == 0) return near * far;
    if (index == WINOGRAD_PATCH - 1) return 1;
    return index <= 2 ? 2 * near * (near - far) : 2 * far * (far - near);
}

ROUTINE void winograd_multiply(const winograd_line *work) {
    const int64_t size = work->channels * work->columns;
    UNROLLED for (int line = 0; line < WINOGRAD_PATCH; line++) {
        if (line == work->line)
            transform_filter(line, work->taps, work->tap_step, size, work->scratch);
    }
    const float *rows[WINOGRAD_MOST_TILES];
    for (int64_t t = 0; t < work->tiles; t++) rows[t] = work->inputs + t * work->input_tile_step;
    const int64_t part = work->upcoming.bytes / WINOGRAD_PATCH;
    for (int x = 0; x < WINOGRAD_PATCH; x++) {
        float *out = work->products + x * work->product_step;
        multiply(&(panel_product){
            .rows = work->tiles,
            .columns = work->columns,
            .segments = 1,
            .depth = work->channels,
            .a = rows,
            .a_offset = x * work->input_step,
            .b = work->scratch + x * (size + LANES),
            .b_step = work->columns,
            .upcoming = {work->upcoming.address + (size_t)(x * part), part},
            .ending = {.alpha = (float)(1 / (divisor(work->line) * divisor(x))),
                       .addend = work->accumulates ? out : NULL,
                       .addend_step = work->columns,
                       .out = out,
                       .out_step = work->columns},
        });
    }
}

/* Output i sums the products, each times its point to the power i. */
INLINE void transform_products(const vec m[WINOGRAD_PATCH], vec out[WINOGRAD_TILE]) {
    vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
    vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
    out[0] = m[0] + near_even + far_even;
    out[1] = scaled_add(WINOGRAD_NEAR, near_odd, WINOGRAD_FAR * far_odd);
    out[2] = scaled_add(NEAR_SQUARED, near_even, FAR_SQUARED * far_even);
    out[3] = scaled_add(NEAR_SQUARED * WINOGRAD_NEAR, near_odd,
                        scaled_add(FAR_SQUARED * WINOGRAD_FAR, far_odd, m[5]));
}

ROUTINE void winograd_output(const winograd_tile *given) {
    const winograd_tile tile = *given; /* A copy cannot alias the output. */
    const split_activation activation = split(tile.ending.activation);
    for (int64_t c = 0; c < tile.channels; c += LANES) {
        const int64_t lanes = tile.channels - c;
        vec columns[WINOGRAD_PATCH][WINOGRAD_TILE], in[WINOGRAD_PATCH], line[WINOGRAD_TILE];
        for (int x = 0; x < WINOGRAD_PATCH; x++) {
            UNROLLED for (int y = 0; y < WINOGRAD_PATCH; y++) {
                in[y] = load(tile.products + (y * WINOGRAD_PATCH + x) * tile.step + c);
            }
            transform_products(in, columns[x]);
        }
        const vec bias = tile.ending.bias ? load_part(tile.ending.bias + c, lanes) : splat(0);
        for (int y = 0; y < tile.height; y++) {
            UNROLLED for (int x = 0; x < WINOGRAD_PATCH; x++) in[x] = columns[x][y];
            transform_products(in, line);
            UNROLLED for (int x = 0; x < WINOGRAD_TILE; x++) {
                if (x >= tile.width) continue;
                end_vector(&tile.ending, activation, line[x] + bias, y * tile.line_pixels + x, c,
                           lanes);
            }
        }
    }
    for (int y = 0; y < tile.height; y++) {
        end_rows(&given->ending, activation, y * tile.line_pixels, tile.width, tile.channels);
    }
}

#endif
