/* Between floats and small integers. */
#ifndef WEIR_KERNELS_QUANTIZE_SIMD_CONVERT_H
#define WEIR_KERNELS_QUANTIZE_SIMD_CONVERT_H

#include "kernels/cpu/simd/functions.h"
#include "kernels/quantize/simd/words.h"

/* Loops of a fixed length are what compilers vectorise at -O2. */
enum { BLOCK = 4 * LANES };

/* Only the low bits of a level are kept, so one routine serves both signs. */
#define QUANTIZE(name, type)                                                                       \
    ROUTINE void name(quantization how, const float *x, void *out, int64_t count) {                \
        const level_range levels = levels_of(how.dtype);                                           \
        const float low = (float)(levels.lowest - how.zero);                                       \
        const float high = (float)(levels.highest - how.zero);                                     \
        int64_t done = 0;                                                                          \
        for (; done + BLOCK <= count; done += BLOCK) {                                             \
            uint32_t rounded[BLOCK];                                                               \
            UNROLLED for (int i = 0; i < BLOCK; i += LANES) {                                      \
                vec steps = load(x + done + i) / how.scale;                                        \
                steps = clamp(blend(is_nan(steps), splat(0), steps), low, high);                   \
                store_words(rounded + i, (words)(steps + ROUNDER) + (uint32_t)how.zero);           \
            }                                                                                      \
            INDEPENDENT for (int i = 0; i < BLOCK; i++)((type *)out)[done + i] = (type)rounded[i]; \
        }                                                                                          \
        for (; done < count; done++) {                                                             \
            ((type *)out)[done] = (type)nearest_level(x[done] / how.scale, how.zero, levels);      \
        }                                                                                          \
    }

QUANTIZE(quantize_8, uint8_t)
QUANTIZE(quantize_16, uint16_t)

ROUTINE void quantize(quantization how, const float *x, void *out, int64_t count) {
    (weir_dtype_size(how.dtype) == 1 ? quantize_8 : quantize_16)(how, x, out, count);
}

#define DEQUANTIZE_ONE(type, i) out[i] = (float)(((const type *)x)[i] - how.zero) * how.scale
#define DEQUANTIZE(type)                                                                           \
    for (; done + BLOCK <= count; done += BLOCK) {                                                 \
        INDEPENDENT for (int i = 0; i < BLOCK; i++) DEQUANTIZE_ONE(type, done + i);                \
    }                                                                                              \
    for (; done < count; done++) DEQUANTIZE_ONE(type, done);                                       \
    break

ROUTINE void dequantize(quantization how, const void *x, float *out, int64_t count) {
    int64_t done = 0;
    switch (how.dtype) {
    case WEIR_UINT8: DEQUANTIZE(uint8_t);
    case WEIR_INT8: DEQUANTIZE(int8_t);
    case WEIR_UINT16: DEQUANTIZE(uint16_t);
    default: DEQUANTIZE(int16_t);
    }
}

ROUTINE value_range widen_range(value_range range, const float *x, int64_t count) {
    vec least[2] = {0}, most[2] = {0};
    int64_t done = 0;
    for (; done + 2 * LANES <= count; done += 2 * LANES) {
        UNROLLED for (int i = 0; i < 2; i++) {
            vec values = load(x + done + i * LANES);
            least[i] = at_most(values, least[i]);
            most[i] = at_least(values, most[i]);
        }
    }
    vec low = at_most(least[0], least[1]), high = at_least(most[0], most[1]);
    for (int i = 0; i < LANES; i++) range = range_with(range, low[i], high[i]);
    for (; done < count; done++) range = range_with(range, x[done], x[done]);
    return range;
}

#endif
