/* Element-by-element routines. */
#ifndef WEIR_KERNELS_CPU_SIMD_MAP_H
#define WEIR_KERNELS_CPU_SIMD_MAP_H

#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/unary_grad.h"
#include "kernels/half.h"

#define EACH_VECTOR(result)                                                                        \
    for (int64_t i = 0; i < count; i += LANES) {                                                   \
        vec x = load_part(in + i, count - i);                                                      \
        store_part(out + i, result, count - i);                                                    \
    }                                                                                              \
    break

/* From 2^23 on floats are whole, so the sum rounds, and halves go to the even neighbour. */
INLINE vec nearest_whole(vec x) {
    vec size = magnitude(x);
    return blend(size < 0x1p23F, with_sign_of(size + 0x1p23F - 0x1p23F, x), x);
}

INLINE vec whole_below(vec x) {
    vec nearest = nearest_whole(x);
    return blend(nearest > x, nearest - 1, nearest);
}

INLINE vec exponential_less_one(vec x) {
    static const float series[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                   1.0F / 6,    0.5F,       1};
    return blend(magnitude(x) < 0.35F, x * polynomial(x, series, COUNT_OF(series)),
                 exponential(x) - 1);
}

/* With x = m 2^n and m near 1, it is n log 2 + 2 atanh((m - 1) / (m + 1)). */
INLINE vec logarithm(vec x) {
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    vec_mask subnormal = x < 0x1p-126F;
    vec_bits bits = (vec_bits)blend(subnormal, x * 0x1p23F, x);
    vec_mask shift = (vec_mask)(bits - (vec_bits)splat((float)M_SQRT1_2)) >> 23;
    vec m = (vec)(bits - ((vec_bits)shift << 23));
    vec n = __builtin_convertvector(shift - (subnormal & 23), vec), ratio = (m - 1) / (m + 1);
    vec result = mul_add(n, splat((float)M_LN2),
                         ratio * polynomial(ratio * ratio, series, COUNT_OF(series)));
    vec at_the_ends = blend(x == 0, splat(-INFINITY), blend(x < 0, splat(NAN), x));
    return blend((x > 0) & (x < INFINITY), result, at_the_ends);
}

/* What the sum rounds away is put back, so that a small x keeps its digits. */
INLINE vec logarithm_of_one_plus(vec x) {
    vec sum = x + 1, correction = (x - (sum - 1)) / sum;
    return logarithm(sum) + blend(is_nan(correction), splat(0), correction);
}

#define EACH_FLOAT(function)                                                                       \
    for (int64_t i = 0; i < count; i++) out[i] = function(in[i]);                                  \
    break

ROUTINE void apply_unary(const unary_attrs *attrs, const float *in, float *out, int64_t count) {
    const float alpha = attrs->alpha, beta = attrs->beta;
    switch (attrs->kind) {
    case UNARY_RELU: EACH_VECTOR(at_least(splat(0), x));
    case UNARY_LEAKY_RELU: EACH_VECTOR(blend(x < 0, alpha * x, x));
    case UNARY_CLIP: EACH_VECTOR(clamp(x, alpha, beta));
    case UNARY_SIGMOID: EACH_VECTOR(times_sigmoid(splat(1), x));
    case UNARY_HARD_SIGMOID: EACH_VECTOR(clamp(alpha * x + beta, 0, 1));
    case UNARY_HARD_SWISH: EACH_VECTOR(x * clamp(x * (1.0F / 6) + 0.5F, 0, 1));
    case UNARY_SILU: EACH_VECTOR(times_sigmoid(x, x));
    case UNARY_GELU: EACH_VECTOR(gelu(x));
    case UNARY_GELU_TANH: EACH_VECTOR(gelu_tanh(x));
    case UNARY_TANH: EACH_VECTOR(hyperbolic_tangent(x));
    case UNARY_ERF: EACH_VECTOR(error_function(x));
    case UNARY_EXP: EACH_VECTOR(exponential(x));
    case UNARY_SQRT: EACH_VECTOR(square_root(x));
    case UNARY_RECIPROCAL: EACH_VECTOR(1 / x);
    case UNARY_NEG: EACH_VECTOR(-x);
    case UNARY_ABS: EACH_VECTOR(magnitude(x));
    case UNARY_LOG: EACH_VECTOR(logarithm(x));
    case UNARY_SIN: EACH_FLOAT(sinf);
    case UNARY_COS: EACH_FLOAT(cosf);
    case UNARY_TAN: EACH_FLOAT(tanf);
    case UNARY_ASIN: EACH_FLOAT(asinf);
    case UNARY_ACOS: EACH_FLOAT(acosf);
    case UNARY_ATAN: EACH_FLOAT(atanf);
    case UNARY_SINH: EACH_FLOAT(sinhf);
    case UNARY_COSH: EACH_FLOAT(coshf);
    case UNARY_ASINH: EACH_FLOAT(asinhf);
    case UNARY_ACOSH: EACH_FLOAT(acoshf);
    case UNARY_ATANH: EACH_FLOAT(atanhf);
    case UNARY_LOG1P: EACH_VECTOR(logarithm_of_one_plus(x));
    case UNARY_EXPM1: EACH_VECTOR(exponential_less_one(x));
    case UNARY_FLOOR: EACH_VECTOR(whole_below(x));
    case UNARY_CEIL: EACH_VECTOR(-whole_below(-x));
    case UNARY_ROUND: EACH_VECTOR(nearest_whole(x));
    case UNARY_SIGN: EACH_VECTOR(blend(magnitude(x) > 0, with_sign_of(splat(1), x), x));
    default: EACH_VECTOR(x);
    }
}

ROUTINE void map_unary(const op_attrs *attrs, const void *const *inputs, void *output,
                       int64_t count) {
    apply_unary(&attrs->unary, inputs[0], output, count);
}

#define FLOAT_BINARY(name, result)                                                                 \
    ROUTINE void name(const op_attrs *attrs, const void *const *inputs, void *output,              \
                      int64_t count) {                                                             \
        (void)attrs;                                                                               \
        const float *left = inputs[0], *right = inputs[1];                                         \
        for (int64_t i = 0; i < count; i += LANES) {                                               \
            vec a = load_part(left + i, count - i), b = load_part(right + i, count - i);           \
            store_part((float *)output + i, result, count - i);                                    \
        }                                                                                          \
    }

FLOAT_BINARY(add_floats, a + b)
FLOAT_BINARY(subtract_floats, a - b)
FLOAT_BINARY(multiply_floats, (a * b))
FLOAT_BINARY(divide_floats, a / b)
FLOAT_BINARY(least_floats, minimum(a, b))
FLOAT_BINARY(greatest_floats, maximum(a, b))

/* Element i of input `index`. */
#define IN(type, index) ((const type *)in[index])[i]

/* Blocks of a fixed length are what compilers vectorise at -O2. */
#define SCALAR_MAP(name, input_count, type, result)                                                \
    ROUTINE void name(const op_attrs *attrs, const void *const *inputs, void *output,              \
                      int64_t count) {                                                             \
        (void)attrs;                                                                               \
        enum { BLOCK = 32 };                                                                       \
        const void *in[input_count];                                                               \
        memcpy(in, inputs, sizeof in);                                                             \
        int64_t done = 0;                                                                          \
        for (; done + BLOCK <= count; done += BLOCK) {                                             \
            INDEPENDENT for (int64_t lane = 0; lane < BLOCK; lane++) {                             \
                int64_t i = done + lane;                                                           \
                ((type *)output)[i] = (type)(result);                                              \
            }                                                                                      \
        }                                                                                          \
        for (int64_t i = done; i < count; i++) ((type *)output)[i] = (type)(result);               \
    }

INLINE float power(float base, float exponent) {
    return exponent == 2 ? base * base : powf(base, exponent);
}

#define COMPARISONS(name, type)                                                                    \
    SCALAR_MAP(equal_##name, 2, uint8_t, IN(type, 0) == IN(type, 1))                               \
    SCALAR_MAP(less_##name, 2, uint8_t, IN(type, 0) < IN(type, 1))                                 \
    SCALAR_MAP(at_most_##name, 2, uint8_t, IN(type, 0) <= IN(type, 1))

/* Integers are unsigned here, so that they wrap. */
#define SUMS_AND_PRODUCTS(name, type)                                                              \
    SCALAR_MAP(add_##name, 2, type, IN(type, 0) + IN(type, 1))                                     \
    SCALAR_MAP(subtract_##name, 2, type, IN(type, 0) - IN(type, 1))                                \
    SCALAR_MAP(multiply_##name, 2, type, IN(type, 0) * IN(type, 1))

COMPARISONS(floats, float)
COMPARISONS(int64s, int64_t)
COMPARISONS(int32s, int32_t)
SUMS_AND_PRODUCTS(int64s, uint64_t)
SUMS_AND_PRODUCTS(int32s, uint32_t)
SUMS_AND_PRODUCTS(doubles, double)
SCALAR_MAP(divide_doubles, 2, double, IN(double, 0) / IN(double, 1))
SCALAR_MAP(raise_floats, 2, float, power(IN(float, 0), IN(float, 1)))
SCALAR_MAP(and_bools, 2, uint8_t, (IN(uint8_t, 0) != 0) & (IN(uint8_t, 1) != 0))
SCALAR_MAP(or_bools, 2, uint8_t, (IN(uint8_t, 0) | IN(uint8_t, 1)) != 0)
SCALAR_MAP(not_bools, 1, uint8_t, IN(uint8_t, 0) == 0)

/* A mask of all ones or none, so that both sides are read and there is no branch. */
#define CHOSEN(type) (IN(type, 2) ^ ((IN(type, 1) ^ IN(type, 2)) & -(type)(IN(uint8_t, 0) != 0)))
SCALAR_MAP(choose_short_words, 3, uint16_t, CHOSEN(uint16_t))
SCALAR_MAP(choose_words, 3, uint32_t, CHOSEN(uint32_t))
SCALAR_MAP(choose_long_words, 3, uint64_t, CHOSEN(uint64_t))

SCALAR_MAP(uint8_to_float, 1, float, IN(uint8_t, 0))
SCALAR_MAP(int32_to_float, 1, float, IN(int32_t, 0))
SCALAR_MAP(int64_to_float, 1, float, IN(int64_t, 0))
SCALAR_MAP(double_to_float, 1, float, IN(double, 0))
SCALAR_MAP(bool_to_float, 1, float, IN(uint8_t, 0) != 0)
SCALAR_MAP(widen_bfloat16, 1, float, bfloat16_to_float(IN(uint16_t, 0)))
SCALAR_MAP(narrow_to_bfloat16, 1, uint16_t, bfloat16_from_float(IN(float, 0)))
SCALAR_MAP(float_to_double, 1, double, IN(float, 0))
SCALAR_MAP(bool_to_uint8, 1, uint8_t, IN(uint8_t, 0) != 0)
SCALAR_MAP(bool_to_int64, 1, int64_t, IN(uint8_t, 0) != 0)
SCALAR_MAP(int32_to_int64, 1, int64_t, IN(int32_t, 0))
SCALAR_MAP(int64_to_int32, 1, uint32_t, IN(uint64_t, 0))
SCALAR_MAP(int64_to_bool, 1, uint8_t, IN(int64_t, 0) != 0)
SCALAR_MAP(float_to_bool, 1, uint8_t, IN(float, 0) != 0)

#if LANES > 4
/* Every processor with AVX2 has F16C. */
#define F16C __attribute__((target("avx2,f16c")))
enum { F16C_LANES = 8 };

static F16C void widen_float16(const op_attrs *attrs, const void *const *inputs, void *output,
                               int64_t count) {
    (void)attrs;
    const uint16_t *in = inputs[0];
    float *out = output;
    int64_t i = 0;
    for (; i + F16C_LANES <= count; i += F16C_LANES) {
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(in + i))));
    }
    for (; i < count; i++) out[i] = float16_to_float(in[i]);
}

static F16C void narrow_to_float16(const op_attrs *attrs, const void *const *inputs, void *output,
                                   int64_t count) {
    (void)attrs;
    const float *in = inputs[0];
    uint16_t *out = output;
    int64_t i = 0;
    for (; i + F16C_LANES <= count; i += F16C_LANES) {
        __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT);
        _mm_storeu_si128((__m128i *)(out + i), halves);
    }
    for (; i < count; i++) out[i] = float16_from_float(in[i]);
}
#else
SCALAR_MAP(widen_float16, 1, float, float16_to_float(IN(uint16_t, 0)))
SCALAR_MAP(narrow_to_float16, 1, uint16_t, float16_from_float(IN(float, 0)))
#endif

static map_routine *find_cast(weir_dtype from, weir_dtype to) {
    static const struct {
        weir_dtype from, to;
        map_routine *routine;
    } casts[] = {
        {WEIR_UINT8, WEIR_FLOAT32, uint8_to_float},
        {WEIR_INT32, WEIR_FLOAT32, int32_to_float},
        {WEIR_INT64, WEIR_FLOAT32, int64_to_float},
        {WEIR_FLOAT64, WEIR_FLOAT32, double_to_float},
        {WEIR_BOOL, WEIR_FLOAT32, bool_to_float},
        {WEIR_INT32, WEIR_INT64, int32_to_int64},
        {WEIR_INT64, WEIR_INT32, int64_to_int32},
        {WEIR_INT64, WEIR_BOOL, int64_to_bool},
        {WEIR_FLOAT32, WEIR_BOOL, float_to_bool},
        {WEIR_FLOAT32, WEIR_FLOAT64, float_to_double},
        {WEIR_BOOL, WEIR_UINT8, bool_to_uint8},
        {WEIR_BOOL, WEIR_INT64, bool_to_int64},
        {WEIR_FLOAT16, WEIR_FLOAT32, widen_float16},
        {WEIR_BFLOAT16, WEIR_FLOAT32, widen_bfloat16},
        {WEIR_FLOAT32, WEIR_FLOAT16, narrow_to_float16},
        {WEIR_FLOAT32, WEIR_BFLOAT16, narrow_to_bfloat16},
    };
    for (size_t i = 0; i < COUNT_OF(casts); i++) {
        if (casts[i].from == from && casts[i].to == to) return casts[i].routine;
    }
    return NULL;
}

static map_routine *find_binary(binary_kind kind, weir_dtype dtype) {
    static const struct {
        map_routine *floats, *int64s, *int32s, *doubles, *bools;
    } binaries[BINARY_COUNT] = {
        [BINARY_ADD] = {add_floats, add_int64s, add_int32s, add_doubles, NULL},
        [BINARY_SUB] = {subtract_floats, subtract_int64s, subtract_int32s, subtract_doubles, NULL},
        [BINARY_MUL] = {multiply_floats, multiply_int64s, multiply_int32s, multiply_doubles, NULL},
        [BINARY_DIV] = {.floats = divide_floats, .doubles = divide_doubles},
        [BINARY_POW] = {.floats = raise_floats},
        [BINARY_MIN] = {.floats = least_floats},
        [BINARY_MAX] = {.floats = greatest_floats},
        [BINARY_EQUAL] = {equal_floats, equal_int64s, equal_int32s, NULL, NULL},
        [BINARY_LESS] = {less_floats, less_int64s, less_int32s, NULL, NULL},
        [BINARY_LESS_EQUAL] = {at_most_floats, at_most_int64s, at_most_int32s, NULL, NULL},
        [BINARY_AND] = {.bools = and_bools},
        [BINARY_OR] = {.bools = or_bools},
    };
    if (dtype == WEIR_FLOAT32) return binaries[kind].floats;
    if (dtype == WEIR_INT64) return binaries[kind].int64s;
    if (dtype == WEIR_INT32) return binaries[kind].int32s;
    if (dtype == WEIR_FLOAT64) return binaries[kind].doubles;
    return dtype == WEIR_BOOL ? binaries[kind].bools : NULL;
}

static map_routine *find_map(op_id op, const op_attrs *attrs, weir_dtype dtype) {
    switch (op) {
    case OP_CAST: return find_cast(dtype, attrs->cast);
    case OP_BINARY: return find_binary(attrs->binary, dtype);
    case OP_UNARY_GRAD: return map_unary_grad;
    case OP_UNARY:
        if (attrs->unary.kind == UNARY_NOT) return not_bools;
        return dtype == WEIR_FLOAT32 ? map_unary : NULL;
    default:
        if (weir_dtype_size(dtype) == sizeof(uint16_t)) return choose_short_words;
        if (weir_dtype_size(dtype) == sizeof(uint32_t)) return choose_words;
        return weir_dtype_size(dtype) == sizeof(uint64_t) ? choose_long_words : NULL;
    }
}

#endif
