#include "api/server/protocol/numbers.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECADE(tens)                                                                               \
    1e##tens##0, 1e##tens##1, 1e##tens##2, 1e##tens##3, 1e##tens##4, 1e##tens##5, 1e##tens##6,     \
        1e##tens##7, 1e##tens##8, 1e##tens##9

static const double powers_of_ten[] = {DECADE(0), DECADE(1), DECADE(2),
                                       DECADE(3), DECADE(4), DECADE(5)};
enum { LARGEST_POWER = 59, LARGEST_EXACT_POWER = 22 };

static double scale(double value, int64_t exponent) {
    double power = powers_of_ten[llabs(exponent)];
    return exponent < 0 ? value / power : value * power;
}

/* Whether every value within a few steps of this double rounds to one normal float. */
static bool rounds_safely(double magnitude) {
    const uint64_t half = 1U << (DBL_MANT_DIG - FLT_MANT_DIG - 1), margin = 8;
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    uint64_t dropped = bits & (2 * half - 1);
    return magnitude >= FLT_MIN && magnitude <= FLT_MAX &&
           (dropped < half - margin || dropped > half + margin);
}

static bool digit_is_at(const char *at, const char *end) {
    return at < end && *at >= '0' && *at <= '9';
}

static const char *scan_digits(const char *at, const char *end, number *out) {
    uint64_t digits = out->digits;
    for (; digit_is_at(at, end); at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (digits >= UINT64_MAX / 10 && digits > (UINT64_MAX - digit) / 10) out->inexact = true;
        digits = digits * 10 + digit;
    }
    out->digits = digits;
    return at;
}

static const char *scan_special(const char *at, const char *end, number *out) {
    const char *word = at < end && *at == 'N' ? "NaN" : "Infinity";
    size_t length = strlen(word);
    out->special = true;
    out->whole = false;
    return (size_t)(end - at) > length && memcmp(at, word, length) == 0 ? at + length : NULL;
}

const char *number_scan(const char *text, const char *end, number *out) {
    *out = (number){.text = text, .negative = text < end && *text == '-', .whole = true};
    const char *at = text + out->negative;
    if (!digit_is_at(at, end)) return scan_special(at, end, out);
    at = *at == '0' ? at + 1 : scan_digits(at, end, out);
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        if (!digit_is_at(fraction, end)) return NULL;
        at = scan_digits(fraction, end, out);
        out->exponent = fraction - at;
        out->whole = false;
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        bool down = ++at < end && *at == '-';
        at += at < end && (down || *at == '+');
        if (!digit_is_at(at, end)) return NULL;
        number power = {0};
        at = scan_digits(at, end, &power);
        out->inexact |= power.inexact || power.digits > INT32_MAX;
        if (!out->inexact) out->exponent += (down ? -1 : 1) * (int64_t)power.digits;
        out->whole = false;
    }
    /* What follows must also stop strtod. */
    return at < end && *at != '(' && (*at < '0' || *at == ']' || *at == '}') ? at : NULL;
}

static bool store_float(const number *number, float *out) {
    if (!number->special && !number->inexact && llabs(number->exponent) <= LARGEST_POWER) {
        double magnitude = scale((double)number->digits, number->exponent);
        if (number->digits == 0 || rounds_safely(magnitude)) {
            *out = (float)(number->negative ? -magnitude : magnitude);
            return true;
        }
    }
    *out = strtof(number->text, NULL);
    return number->special || isfinite(*out);
}

static bool store_double(const number *number, double *out) {
    if (!number->special && !number->inexact && number->digits >> DBL_MANT_DIG == 0 &&
        llabs(number->exponent) <= LARGEST_EXACT_POWER) {
        double magnitude = scale((double)number->digits, number->exponent);
        *out = number->negative ? -magnitude : magnitude;
        return true;
    }
    *out = strtod(number->text, NULL);
    return number->special || isfinite(*out);
}

#define STORE_INTEGER(type, most, least_negated)                                                   \
    (*(type *)element = (type)(number->negative ? 0 - number->digits : number->digits),            \
     number->whole && !number->inexact &&                                                          \
         number->digits <= (number->negative ? (uint64_t)(least_negated) : (uint64_t)(most)))

bool number_store(const number *number, weir_dtype dtype, void *element) {
    switch (dtype) {
    case WEIR_FLOAT32: return store_float(number, element);
    case WEIR_FLOAT64: return store_double(number, element);
    case WEIR_INT8: return STORE_INTEGER(int8_t, INT8_MAX, 1U << 7);
    case WEIR_INT16: return STORE_INTEGER(int16_t, INT16_MAX, 1U << 15);
    case WEIR_INT32: return STORE_INTEGER(int32_t, INT32_MAX, 1U << 31);
    case WEIR_INT64: return STORE_INTEGER(int64_t, INT64_MAX, 1ULL << 63);
    case WEIR_UINT8: return STORE_INTEGER(uint8_t, UINT8_MAX, 0);
    case WEIR_UINT16: return STORE_INTEGER(uint16_t, UINT16_MAX, 0);
    case WEIR_UINT32: return STORE_INTEGER(uint32_t, UINT32_MAX, 0);
    case WEIR_UINT64: return STORE_INTEGER(uint64_t, UINT64_MAX, 0);
    default: return false;
    }
}

static float from_float16(uint16_t bits) {
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    float magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                      : exponent       ? ldexpf((float)(fraction + 0x400), exponent - 25)
                                       : ldexpf((float)fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static float from_bfloat16(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

long double element_value(weir_dtype dtype, const void *element) {
    switch (dtype) {
    case WEIR_FLOAT32: return *(const float *)element;
    case WEIR_FLOAT64: return *(const double *)element;
    case WEIR_FLOAT16: return from_float16(*(const uint16_t *)element);
    case WEIR_BFLOAT16: return from_bfloat16(*(const uint16_t *)element);
    case WEIR_INT8: return *(const int8_t *)element;
    case WEIR_INT16: return *(const int16_t *)element;
    case WEIR_INT32: return *(const int32_t *)element;
    case WEIR_INT64: return *(const int64_t *)element;
    case WEIR_UINT16: return *(const uint16_t *)element;
    case WEIR_UINT32: return *(const uint32_t *)element;
    case WEIR_UINT64: return *(const uint64_t *)element;
    default: return *(const uint8_t *)element;
    }
}

char *unsigned_print(char *to, uint64_t value) {
    char digits[20], *end = digits + sizeof digits, *first = end;
    do {
        *--first = (char)('0' + value % 10);
    } while (value /= 10);
    while (first < end) *to++ = *first++;
    return to;
}

/* `digits` times ten to the `exponent`, always with a point or an exponent, as floats have. */
static char *decimal_print(char *to, uint64_t digits, int exponent) {
    for (; digits % 10 == 0; digits /= 10) exponent++;
    char text[NUMBER_TEXT_BYTES];
    int length = (int)(unsigned_print(text, digits) - text), point = length + exponent;
    bool scientific = point < -3 || point > 16;
    int shown = scientific ? 1 : point;
    if (shown <= 0) *to++ = '0';
    for (int i = shown < 0 ? shown : 0; i < length || i <= shown; i++) {
        if (i == shown) *to++ = '.';
        *to++ = i >= 0 && i < length ? text[i] : '0';
    }
    if (!scientific) return to;
    to = stpcpy(to, point < 1 ? "e-" : "e");
    return unsigned_print(to, (uint64_t)abs(point - 1));
}

/* Zero, NaN or an infinity. */
static char *special_print(char *to, double value) {
    if (isnan(value)) return stpcpy(to, "NaN");
    if (signbit(value)) *to++ = '-';
    return stpcpy(to, value == 0 ? "0.0" : "Infinity");
}

static char *float_print(char *to, float value) {
    if (value == 0 || !isfinite(value)) return special_print(to, value);
    if (value < 0) *to++ = '-';
    double magnitude = fabsf(value);
    /* The leading digit's place, or the one below it; 1233 / 4096 is just under log10(2). */
    int place = (ilogb(magnitude) * 1233 + 64 * 4096) / 4096 - 64;
    for (int precision = FLT_DIG;; precision++) {
        int exponent = place + 1 - precision;
        uint64_t digits = (uint64_t)llrint(scale(magnitude, -exponent));
        double back = scale((double)digits, exponent);
        if (precision == FLT_DECIMAL_DIG || (rounds_safely(back) && (float)back == magnitude)) {
            return decimal_print(to, digits, exponent);
        }
    }
}

static char *double_print(char *to, double value) {
    if (value == 0 || !isfinite(value)) return special_print(to, value);
    char *end = to + snprintf(to, NUMBER_TEXT_BYTES, "%.17g", value);
    return strpbrk(to, ".e") ? end : stpcpy(end, ".0");
}

char *element_print(char *to, weir_dtype dtype, const void *element) {
    if (dtype == WEIR_FLOAT32) return float_print(to, *(const float *)element);
    if (dtype == WEIR_FLOAT64) return double_print(to, *(const double *)element);
    long double value = element_value(dtype, element);
    if (dtype == WEIR_FLOAT16 || dtype == WEIR_BFLOAT16) return float_print(to, (float)value);
    if (dtype == WEIR_BOOL) return stpcpy(to, value != 0 ? "true" : "false");
    if (value < 0) *to++ = '-';
    return unsigned_print(to, (uint64_t)fabsl(value));
}
