/* Dropout, with many of Philox's blocks at once. */
#ifndef WEIR_KERNELS_CPU_SIMD_DROPOUT_H
#define WEIR_KERNELS_CPU_SIMD_DROPOUT_H

#include "kernels/cpu/simd/vec.h"
#include "kernels/dropout/draw_args.h"

/* Rounds depend on each other, so a few vectors of blocks go through them side by side. */
enum {
    WIDE_LANES = LANES / 2,
    DRAWN_VECTORS = 3,
    DRAWN_BLOCKS = DRAWN_VECTORS * WIDE_LANES,
    DRAWN_WORDS = DRAWN_BLOCKS * PHILOX_WORDS
};

/* A word is the lower half of a lane, and the upper half is ignored. */
INLINE void draw_blocks(const dropout_draw *draw, const uint64_t numbers[DRAWN_BLOCKS],
                        uint32_t out[DRAWN_WORDS]) {
    vec_wide words[DRAWN_VECTORS][PHILOX_WORDS];
    UNROLLED for (int v = 0; v < DRAWN_VECTORS; v++) {
        memcpy(&words[v][0], numbers + v * WIDE_LANES, sizeof(vec_wide));
        words[v][1] = words[v][0] >> 32;
        words[v][2] = draw->stream + (vec_wide){0};
        words[v][3] = draw->batch + (vec_wide){0};
    }
    UNROLLED for (uint32_t i = 0; i < PHILOX_ROUNDS; i++) {
        const uint64_t key0 = (uint32_t)draw->seed + i * PHILOX_KEY_STEP_0;
        const uint64_t key1 = (uint32_t)(draw->seed >> 32) + i * PHILOX_KEY_STEP_1;
        UNROLLED for (int v = 0; v < DRAWN_VECTORS; v++) {
            vec_wide product0 = times_lower_half(words[v][0], PHILOX_MULTIPLIER_0);
            vec_wide product1 = times_lower_half(words[v][2], PHILOX_MULTIPLIER_1);
            words[v][0] = product1 >> 32 ^ (words[v][1] ^ key0);
            words[v][1] = product1;
            words[v][2] = product0 >> 32 ^ (words[v][3] ^ key1);
            words[v][3] = product0;
        }
    }
    UNROLLED for (int v = 0; v < DRAWN_VECTORS; v++) {
        vec_wide early = (words[v][0] & UINT32_MAX) | words[v][1] << 32;
        vec_wide late = (words[v][2] & UINT32_MAX) | words[v][3] << 32;
        UNROLLED for (int half = 0; half < 2; half++) {
            vec_wide blocks = interleave_wide(early, late, half);
            memcpy(out + (2 * v + half) * LANES, &blocks, sizeof blocks);
        }
    }
}

INLINE void drop_by(const dropout_draw *draw, const uint32_t *words, const float *x, float *out,
                    int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vec_bits drawn = (vec_bits)load_part((const float *)words + i, count - i);
        vec kept = load_part(x + i, count - i) * draw->factor;
        store_part(out + i, blend(drawn < draw->threshold, splat(0), kept), count - i);
    }
}

ROUTINE void dropout(const dropout_draw *shared, int64_t place, int64_t step, const float *x,
                     float *out, int64_t count) {
    const dropout_draw draw = *shared;
    uint32_t words[DRAWN_WORDS], chosen[DRAWN_BLOCKS];
    uint64_t blocks[DRAWN_BLOCKS];
    for (int64_t done = 0, part; done < count; done += part) {
        const uint64_t first = draw.first + (uint64_t)(place + done * step);
        const uint32_t *own = words + first % PHILOX_WORDS;
        if (step == 1) {
            for (int i = 0; i < DRAWN_BLOCKS; i++) blocks[i] = first / PHILOX_WORDS + i;
        } else {
            for (int i = 0; i < DRAWN_BLOCKS; i++) blocks[i] = (first + i * step) / PHILOX_WORDS;
        }
        draw_blocks(&draw, blocks, words);
        part = MIN(count - done, step == 1 ? words + DRAWN_WORDS - own : DRAWN_BLOCKS);
        for (int64_t i = 0; step != 1 && i < part; i++) {
            chosen[i] = words[i * PHILOX_WORDS + (first + i * step) % PHILOX_WORDS];
        }
        drop_by(&draw, step == 1 ? own : chosen, x + done, out + done, part);
    }
}

#endif
