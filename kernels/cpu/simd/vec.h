/* Vectors of LANES floats. Only this file knows an instruction set. */
#ifndef WEIR_KERNELS_CPU_SIMD_VEC_H
#define WEIR_KERNELS_CPU_SIMD_VEC_H

#include <math.h>
#include <string.h>

#include "engine/base/util.h"
#include "kernels/cpu/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
/* The intrinsic of this width, such as _mm256_max_ps for X86(max_ps). */
#if LANES == 16
#define X86(name) _mm512_##name
#elif LANES == 8
#define X86(name) _mm256_##name
#else
#define X86(name) _mm_##name
#endif
#endif

#ifdef SIMD_TARGET
#define ROUTINE static __attribute__((target(SIMD_TARGET)))
#else
#define ROUTINE static
#endif
/* Constant arguments then specialise the code, and arrays of vectors stay in registers. */
#define INLINE ROUTINE inline __attribute__((always_inline))

#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define INDEPENDENT _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define UNROLLED_BY_3 _Pragma("GCC unroll 3")

enum { CACHE_LINE = 64 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t vec_mask __attribute__((vector_size(sizeof(vec))));
typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef uint64_t vec_wide __attribute__((vector_size(sizeof(vec))));
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(4), may_alias));

INLINE vec splat(float value) {
    return value - (vec){0};
}

INLINE vec load(const float *from) {
    return *(const unaligned_vec *)from;
}

INLINE void store(float *to, vec value) {
    *(unaligned_vec *)to = value;
}

INLINE vec blend(vec_mask mask, vec if_set, vec if_clear) {
    return (vec)((mask & (vec_mask)if_set) | (~mask & (vec_mask)if_clear));
}

INLINE vec_mask first_lanes(int64_t count) {
    vec_mask index;
    UNROLLED for (int i = 0; i < LANES; i++) index[i] = i;
    return index < (int32_t)count;
}

/* The first `count` lanes, and zeros. A count of LANES or more means all. */
INLINE vec load_part(const float *from, int64_t count) {
    if (count >= LANES) return load(from);
#if LANES == 16
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif LANES == 8
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#else
    return (vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

INLINE void store_part(float *to, vec value, int64_t count) {
    if (count >= LANES) {
        store(to, value);
        return;
    }
#if LANES == 16
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#elif LANES == 8
    _mm256_maskstore_ps(to, (__m256i)first_lanes(count), value);
#else
    to[0] = value[0];
    if (count > 1) to[1] = value[1];
    if (count > 2) to[2] = value[2];
#endif
}

INLINE vec mul_add(vec a, vec b, vec c) {
#if LANES > 4
    return X86(fmadd_ps)(a, b, c);
#elif defined(__FP_FAST_FMAF)
    UNROLLED for (int i = 0; i < LANES; i++) c[i] = fmaf(a[i], b[i], c[i]);
    return c;
#else
    return a * b + c;
#endif
}

/* These two give `x` if either is NaN. */
INLINE vec at_least(vec low, vec x) {
#ifdef X86
    return X86(max_ps)(low, x);
#else
    return blend(low > x, low, x);
#endif
}

INLINE vec at_most(vec high, vec x) {
#ifdef X86
    return X86(min_ps)(high, x);
#else
    return blend(high < x, high, x);
#endif
}

INLINE vec_mask is_nan(vec x) {
    return ((vec_mask)x & INT32_MAX) > 0x7f800000;
}

/* These two pass a NaN on. */
INLINE vec maximum(vec a, vec b) {
    return blend(is_nan(a), a, at_least(a, b));
}

INLINE vec minimum(vec a, vec b) {
    return blend(is_nan(a), a, at_most(a, b));
}

INLINE vec clamp(vec x, float low, float high) {
    return at_most(splat(high), at_least(splat(low), x));
}

INLINE vec magnitude(vec x) {
    return (vec)((vec_mask)x & INT32_MAX);
}

INLINE vec with_sign_of(vec positive, vec x) {
    return (vec)((vec_mask)positive | ((vec_mask)x & INT32_MIN));
}

INLINE vec square_root(vec x) {
#ifdef X86
    return X86(sqrt_ps)(x);
#else
    UNROLLED for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
    return x;
#endif
}

INLINE vec_wide times_lower_half(vec_wide x, uint32_t factor) {
#ifdef X86
    typedef long long integers __attribute__((vector_size(sizeof(vec))));
    return (vec_wide)X86(mul_epu32)((integers)x, (integers)(factor + (vec_wide){0}));
#else
    return (x & UINT32_MAX) * factor;
#endif
}

/* The first or the second half of a[0], b[0], a[1], b[1] and so on. */
INLINE vec_wide interleave_wide(vec_wide a, vec_wide b, int half) {
    vec_wide mixed;
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        int from = half * LANES / 4 + i / 2;
        mixed[i] = i % 2 ? b[from] : a[from];
    }
    return mixed;
}

/* Groups of four adjacent floats, which lie `step` apart. */
INLINE vec load_quads(const float *from, int64_t step) {
#if LANES == 4
    (void)step;
    return load(from);
#elif LANES == 8
    return _mm256_loadu2_m128(from + step, from);
#else
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu2_m128(from + step, from)),
                              _mm256_loadu2_m128(from + 3 * step, from + 2 * step), 1);
#endif
}

/* Transposes the square that each group of four lanes makes across the four vectors. */
INLINE void transpose_quads(vec x[SQUARE_SIDE]) {
#ifdef X86
    vec low01 = X86(unpacklo_ps)(x[0], x[1]), high01 = X86(unpackhi_ps)(x[0], x[1]);
    vec low23 = X86(unpacklo_ps)(x[2], x[3]), high23 = X86(unpackhi_ps)(x[2], x[3]);
    x[0] = X86(shuffle_ps)(low01, low23, _MM_SHUFFLE(1, 0, 1, 0));
    x[1] = X86(shuffle_ps)(low01, low23, _MM_SHUFFLE(3, 2, 3, 2));
    x[2] = X86(shuffle_ps)(high01, high23, _MM_SHUFFLE(1, 0, 1, 0));
    x[3] = X86(shuffle_ps)(high01, high23, _MM_SHUFFLE(3, 2, 3, 2));
#else
    const vec a = x[0], b = x[1], c = x[2], d = x[3];
    UNROLLED for (int i = 0; i < SQUARE_SIDE; i++) x[i] = (vec){a[i], b[i], c[i], d[i]};
#endif
}

/* Swaps each lane with the one `distance` away, a power of two. */
INLINE vec swap_lanes(vec x, int distance) {
    vec swapped;
    UNROLLED for (int i = 0; i < LANES; i++) swapped[i] = x[i ^ distance];
    return swapped;
}

#endif
