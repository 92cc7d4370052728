/* Rearranges the operands of a product as it runs. */
#ifndef WEIR_KERNELS_CPU_SIMD_PACK_H
#define WEIR_KERNELS_CPU_SIMD_PACK_H

#include "kernels/cpu/simd/multiply.h"

ROUTINE void pack_panels(float *to, const float *from, int64_t from_step, int64_t rows,
                         int64_t panels) {
    enum { WIDTH = PANEL_VECTORS * LANES };
    for (int64_t r = 0; r < rows; r++, to += WIDTH, from += from_step) {
        for (int64_t panel = 0; panel < panels; panel++) {
            UNROLLED for (int i = 0; i < WIDTH; i += LANES) {
                store(to + panel * rows * WIDTH + i, load(from + panel * WIDTH + i));
            }
        }
    }
}

ROUTINE void transpose(float *to, int64_t to_step, const float *from, int64_t from_step,
                       int64_t rows, int64_t columns) {
    for (int64_t c = 0; c < columns; c += LANES) {
        for (int64_t r = 0; r < rows; r += SQUARE_SIDE) {
            vec quads[SQUARE_SIDE];
            UNROLLED for (int i = 0; i < SQUARE_SIDE; i++) {
                quads[i] = load_quads(from + (c + i) * from_step + r, SQUARE_SIDE * from_step);
            }
            transpose_quads(quads);
            UNROLLED for (int i = 0; i < SQUARE_SIDE; i++)
                store(to + (r + i) * to_step + c, quads[i]);
        }
    }
}

#endif
