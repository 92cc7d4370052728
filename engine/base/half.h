/* The two 16-bit floats, held as their bits. Narrowing rounds once, to the nearest or else even.
 * The conversions of float have no branch, so that loops of them are vectorised. */
#ifndef WEIR_ENGINE_BASE_HALF_H
#define WEIR_ENGINE_BASE_HALF_H

#include <stdbool.h>
#include <stdint.h>

enum {
    FLOAT_MAGNITUDE = 0x7fffffff,
    FLOAT_INFINITY_BITS = 0x7f800000,
    FLOAT16_INFINITY_BITS = 0x7c00,
    FLOAT16_DROPPED = 13,             /* Bits of a float's fraction. */
    FLOAT16_REBIAS = (127 - 15) << 23 /* The difference of the exponents' biases, in place. */
};

typedef union float_bits {
    float value;
    uint32_t bits;
} float_bits;

static inline uint32_t bits_if(bool condition, uint32_t chosen, uint32_t otherwise) {
    return otherwise ^ ((chosen ^ otherwise) & -(uint32_t)condition);
}

static inline float float16_to_float(uint16_t half) {
    int32_t size = half & 0x7fff;
    uint32_t normal = ((uint32_t)size << FLOAT16_DROPPED) + FLOAT16_REBIAS;
    normal |= bits_if(size >= FLOAT16_INFINITY_BITS, FLOAT_INFINITY_BITS, 0);
    float_bits subnormal = {(float)size * 0x1p-24F};
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    return (float_bits){.bits = sign | bits_if(size < 0x400, subnormal.bits, normal)}.value;
}

static inline float bfloat16_to_float(uint16_t half) {
    return (float_bits){.bits = (uint32_t)half << 16}.value;
}

static inline uint32_t shift_to_nearest(uint32_t bits, int count) {
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline uint16_t float16_from_float(float value) {
    const uint32_t bits = (float_bits){value}.bits;
    const float_bits size = {.bits = bits & FLOAT_MAGNITUDE}, half = {0.5F};
    /* Beside a half, floats are as far apart as the subnormal numbers are. */
    uint32_t subnormal = (float_bits){size.value + half.value}.bits - half.bits;
    uint32_t result = shift_to_nearest(size.bits - FLOAT16_REBIAS, FLOAT16_DROPPED);
    result = bits_if(size.value < 0x1p-14F, subnormal, result);
    result = bits_if(size.value >= 0x1p16F, FLOAT16_INFINITY_BITS, result);
    result = bits_if((int32_t)size.bits > FLOAT_INFINITY_BITS, 0x7e00, result);
    return (uint16_t)(result | (bits >> 16 & 0x8000));
}

static inline uint16_t bfloat16_from_float(float value) {
    const uint32_t bits = (float_bits){value}.bits, quiet = 0x40;
    bool is_nan = (int32_t)(bits & FLOAT_MAGNITUDE) > FLOAT_INFINITY_BITS;
    return (uint16_t)bits_if(is_nan, bits >> 16 | quiet, shift_to_nearest(bits, 16));
}

#endif
