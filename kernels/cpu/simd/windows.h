/* Moves pixels out of sliding windows, and adds gradients back into them. */
#ifndef WEIR_KERNELS_CPU_SIMD_WINDOWS_H
#define WEIR_KERNELS_CPU_SIMD_WINDOWS_H

#include "kernels/cpu/simd/vec.h"

enum { QUAD_LANES = 4 };
typedef float quad __attribute__((vector_size(QUAD_LANES * sizeof(float)), aligned(4), may_alias));

typedef enum row_step { COPY_ROW, ADD_ROW, ADD_ROW_PRODUCT } row_step;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WORK_ON_PIECE(type)                                                                        \
    do {                                                                                           \
        type value = *(const type *)(a + i);                                                       \
        if (kind == ADD_ROW_PRODUCT) value *= *(const type *)(work.b + row * work.b_step + i);     \
        if (kind != COPY_ROW) value += *(type *)(to + i);                                          \
        *(type *)(to + i) = value;                                                                 \
    } while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Rows are short, and a masked store takes longer than narrower ones. */
INLINE void work_on_rows(row_work work, row_step kind) {
    for (int64_t row = 0; row < work.rows; row++) {
        float *to = work.to + row * work.to_step;
        const float *a = work.a + row * work.a_step;
        int64_t i = 0;
        for (; i + LANES <= work.count; i += LANES) WORK_ON_PIECE(unaligned_vec);
        for (; i + QUAD_LANES <= work.count; i += QUAD_LANES) WORK_ON_PIECE(quad);
        UNROLLED for (int rest = 0; rest < QUAD_LANES - 1; rest++, i++) {
            if (i < work.count) WORK_ON_PIECE(float);
        }
    }
}

ROUTINE void copy_rows(const row_work *work) {
    work_on_rows(*work, COPY_ROW);
}

ROUTINE void add_rows(const row_work *work) {
    work_on_rows(*work, ADD_ROW);
}

ROUTINE void add_row_products(const row_work *work) {
    work_on_rows(*work, ADD_ROW_PRODUCT);
}

INLINE void add_to(float *to, vec x, int64_t lanes) {
    store_part(to, load_part(to, lanes) + x, lanes);
}

ROUTINE void add_to_maximum(const pool_window *given) {
    const pool_window window = *given;
    for (int64_t c = 0; c < window.channels; c += LANES) {
        const int64_t lanes = window.channels - c;
        vec highest = load_part(window.x + window.offsets[0] + c, lanes);
        vec_mask best = {0}, tap = {0};
        for (int64_t i = 1; i < window.count; i++) {
            vec value = load_part(window.x + window.offsets[i] + c, lanes);
            tap += 1;
            best = (vec_mask)blend(value > highest, (vec)tap, (vec)best);
            highest = at_least(value, highest);
        }
        const vec_mask dy = (vec_mask)load_part(window.dy + c, lanes);
        for (int64_t i = 0; i < window.count; i++, best -= 1) {
            add_to(window.dx + window.offsets[i] + c, (vec)(dy & (best == 0)), lanes);
        }
    }
}

ROUTINE void add_to_window(const pool_window *given, float factor) {
    const pool_window window = *given;
    for (int64_t c = 0; c < window.channels; c += LANES) {
        const int64_t lanes = window.channels - c;
        const vec share = load_part(window.dy + c, lanes) * factor;
        for (int64_t i = 0; i < window.count; i++) {
            add_to(window.dx + window.offsets[i] + c, share, lanes);
        }
    }
}

#endif
