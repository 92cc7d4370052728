#include "kernels/half.h"

#include <math.h>
#include <string.h>

#include "engine/base/util.h"

enum { FLOAT16_FRACTION = 10, BFLOAT16_FRACTION = 7, DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

static uint16_t narrow(double value, int fraction_bits) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint64_t sign = bits >> 48 & 0x8000;
    uint64_t infinity = 0x7fffu >> fraction_bits << fraction_bits;
    if (isnan(value)) return (uint16_t)(sign | infinity | 1u << (fraction_bits - 1));

    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (int)(bits >> DOUBLE_FRACTION & 0x7ff) - DOUBLE_BIAS + bias;
    int dropped = DOUBLE_FRACTION - fraction_bits + MAX(1 - exponent, 0);
    if (dropped > DOUBLE_FRACTION + 1) return (uint16_t)sign;

    uint64_t leading_one = UINT64_C(1) << DOUBLE_FRACTION;
    uint64_t significand = leading_one | (bits & (leading_one - 1));
    uint64_t odd = significand >> dropped & 1;
    uint64_t rounded = (significand + (UINT64_C(1) << (dropped - 1)) - 1 + odd) >> dropped;
    /* The leading one, and any carry from rounding, add to the exponent. */
    uint64_t magnitude = ((uint64_t)MAX(exponent - 1, 0) << fraction_bits) + rounded;
    return (uint16_t)(sign | MIN(magnitude, infinity));
}

uint16_t float16_from_double(double value) {
    return narrow(value, FLOAT16_FRACTION);
}

uint16_t bfloat16_from_double(double value) {
    return narrow(value, BFLOAT16_FRACTION);
}
