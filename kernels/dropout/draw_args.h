/* Dropout's random numbers, for the host and the GPU. Element n takes word n % 4 of block n / 4 of
 * Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011). */
#ifndef WEIR_KERNELS_DROPOUT_DRAW_ARGS_H
#define WEIR_KERNELS_DROPOUT_DRAW_ARGS_H

#include "kernels/attrs.h"

enum { PHILOX_WORDS = 4, PHILOX_ROUNDS = 10 };
#define PHILOX_MULTIPLIER_0 0xD2511F53U
#define PHILOX_MULTIPLIER_1 0xCD9E8D57U
#define PHILOX_KEY_STEP_0 0x9E3779B9U
#define PHILOX_KEY_STEP_1 0xBB67AE85U

typedef struct philox_block {
    uint32_t words[PHILOX_WORDS];
} philox_block;

typedef struct dropout_draw {
    uint64_t seed;          /* Philox's key. */
    uint32_t stream, batch; /* The upper half of its counter; the lower is the block's number. */
    uint64_t first;         /* The number of the tensor's first element. */
    uint32_t threshold;     /* An element is dropped if its word is less. */
    float factor;           /* For the others. */
} dropout_draw;

static inline dropout_draw dropout_draw_of(dropout_attrs attrs, const int64_t *key,
                                           int64_t elements) {
    dropout_draw draw;
    draw.seed = (uint64_t)key[DROPOUT_SEED];
    draw.stream = attrs.stream;
    draw.batch = (uint32_t)key[DROPOUT_BATCH];
    draw.first = 0;
    if (key[DROPOUT_FIRST_ROW] != 0 && key[DROPOUT_ROWS] > 0) {
        draw.first = (uint64_t)key[DROPOUT_FIRST_ROW] * (uint64_t)(elements / key[DROPOUT_ROWS]);
    }
    draw.threshold = (uint32_t)(attrs.ratio * 4294967296.0F);
    draw.factor = 1 / (1 - attrs.ratio);
    return draw;
}

static inline philox_block dropout_block(const dropout_draw *draw, uint64_t number) {
    philox_block block = {{(uint32_t)number, (uint32_t)(number >> 32), draw->stream, draw->batch}};
    uint32_t *words = block.words, key0 = (uint32_t)draw->seed, key1 = (uint32_t)(draw->seed >> 32);
    for (int i = 0; i < PHILOX_ROUNDS; i++, key0 += PHILOX_KEY_STEP_0, key1 += PHILOX_KEY_STEP_1) {
        uint64_t product0 = (uint64_t)words[0] * PHILOX_MULTIPLIER_0;
        uint64_t product1 = (uint64_t)words[2] * PHILOX_MULTIPLIER_1;
        words[0] = (uint32_t)(product1 >> 32) ^ words[1] ^ key0;
        words[1] = (uint32_t)product1;
        words[2] = (uint32_t)(product0 >> 32) ^ words[3] ^ key1;
        words[3] = (uint32_t)product0;
    }
    return block;
}

static inline float dropout_apply(const dropout_draw *draw, uint32_t word, float x) {
    return word < draw->threshold ? 0 : x * draw->factor;
}

#endif
