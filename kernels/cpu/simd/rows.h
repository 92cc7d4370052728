/* Routines that work along an axis. */
#ifndef WEIR_KERNELS_CPU_SIMD_ROWS_H
#define WEIR_KERNELS_CPU_SIMD_ROWS_H

#include "kernels/cpu/simd/functions.h"

/* Longer sums are split in halves, so that their error grows only with the length's logarithm. */
enum { LONGEST_PLAIN_SUM = 128 };

INLINE vec neutral(reduce_kind kind) {
    if (kind == REDUCE_MAX) return splat(-INFINITY);
    if (kind == REDUCE_MIN) return splat(INFINITY);
    return splat(kind == REDUCE_PRODUCT ? 1 : 0);
}

INLINE vec combine(reduce_kind kind, vec a, vec b) {
    if (kind == REDUCE_MAX) return maximum(a, b);
    if (kind == REDUCE_MIN) return minimum(a, b);
    return kind == REDUCE_PRODUCT ? a * b : a + b;
}

INLINE float combine_lanes(reduce_kind kind, vec x) {
    if (LANES > 8) x = combine(kind, x, swap_lanes(x, 8 % LANES));
    if (LANES > 4) x = combine(kind, x, swap_lanes(x, 4 % LANES));
    x = combine(kind, x, swap_lanes(x, 2));
    return combine(kind, x, swap_lanes(x, 1))[0];
}

/* Fills the lanes from `count` on. */
INLINE vec pad_lanes(vec x, int64_t count, vec padding) {
    return count >= LANES ? x : blend(first_lanes(count), x, padding);
}

/* Combines `count` vectors that lie `step` apart, of which `lanes` lanes may be read. */
ROUTINE vec reduce_vectors(reduce_kind kind, const float *x, int64_t count, int64_t step,
                           int64_t lanes) {
    if (count > LONGEST_PLAIN_SUM) {
        int64_t half = count / 2;
        vec first = reduce_vectors(kind, x, half, step, lanes);
        return combine(kind, first,
                       reduce_vectors(kind, x + half * step, count - half, step, lanes));
    }
    vec even = neutral(kind), odd = even;
    for (int64_t i = 0; i + 1 < count; i += 2) {
        even = combine(kind, even, load_part(x + i * step, lanes));
        odd = combine(kind, odd, load_part(x + (i + 1) * step, lanes));
    }
    if (count % 2) even = combine(kind, even, load_part(x + (count - 1) * step, lanes));
    return combine(kind, even, odd);
}

ROUTINE float reduce_row(reduce_kind kind, const float *x, int64_t count) {
    int64_t rest = count % LANES;
    vec all = reduce_vectors(kind, x, count / LANES, LANES, LANES);
    if (rest) {
        all = combine(kind, all, pad_lanes(load_part(x + count - rest, rest), rest, neutral(kind)));
    }
    return combine_lanes(kind, all);
}

ROUTINE void reduce_columns(reduce_kind kind, const float *x, int64_t count, int64_t step,
                            float *out, int64_t columns) {
    for (int64_t i = 0; i < columns; i += LANES) {
        store_part(out + i, reduce_vectors(kind, x + i, count, step, columns - i), columns - i);
    }
}

ROUTINE void pool(pool_kind kind, const float *const *pixels, int64_t count, float factor,
                  float *out, int64_t channels) {
    for (int64_t c = 0; c < channels; c += LANES) {
        const int64_t lanes = channels - c;
        vec all = load_part(pixels[0] + c, lanes);
        if (kind == POOL_MAX) {
            for (int64_t i = 1; i < count; i++) all = maximum(load_part(pixels[i] + c, lanes), all);
        } else {
            for (int64_t i = 1; i < count; i++) all += load_part(pixels[i] + c, lanes);
        }
        store_part(out + c, all * factor, lanes);
    }
}

/* Runs the statement for each vector of a row, at element `i`, of which `lanes` lanes exist. The
 * lanes' sums of what it adds to `partial` go into `total`, a double, often enough to stay exact.
 */
#define SUM_OVER_ROW(total, count, ...)                                                            \
    for (int64_t block = 0; block < (count); block += LONGEST_PLAIN_SUM * LANES) {                 \
        int64_t end = MIN(count, block + LONGEST_PLAIN_SUM * LANES);                               \
        vec partial = splat(0);                                                                    \
        for (int64_t i = block; i < end; i += LANES) {                                             \
            int64_t lanes = end - i;                                                               \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        (total) += combine_lanes(REDUCE_SUM, partial);                                             \
    }

ROUTINE void softmax(const softmax_attrs *attrs, const float *x, const float *bias, float *out,
                     int64_t count) {
    const float scale = attrs->scale;
    const bool logarithm = attrs->log;
    vec greatest = splat(-INFINITY);
    for (int64_t i = 0; i < count; i += LANES) {
        vec value = load_part(x + i, count - i) * scale;
        if (bias) value += load_part(bias + i, count - i);
        store_part(out + i, value, count - i);
        greatest = at_least(pad_lanes(value, count - i, greatest), greatest);
    }
    const float top = combine_lanes(REDUCE_MAX, greatest);
    double total = 0;
    SUM_OVER_ROW(total, count, {
        vec shifted = load_part(out + i, lanes) - top;
        vec weight = exponential(shifted);
        store_part(out + i, logarithm ? shifted : weight, lanes);
        partial += pad_lanes(weight, lanes, splat(0));
    })
    /* One NaN among the weights makes the whole row NaN, and nothing else makes any. */
    if (attrs->zeroes_nans && isnan(total)) {
        memset(out, 0, (size_t)count * sizeof *out);
        return;
    }
    const vec factor = splat(logarithm ? 1 : 1 / (float)total);
    const vec offset = splat(logarithm ? -logf((float)total) : 0);
    for (int64_t i = 0; i < count; i += LANES) {
        store_part(out + i, mul_add(load_part(out + i, count - i), factor, offset), count - i);
    }
}

/* The mean is kept as a rough float and a correction, so that a large one costs no accuracy. */
typedef struct row_moments {
    float rough, correction, factor;
} row_moments;

INLINE row_moments find_moments(float epsilon, const float *x, int64_t count) {
    const double share = 1 / (double)count;
    double sum = 0, excess = 0, squares = 0;
    SUM_OVER_ROW(sum, count, partial += load_part(x + i, lanes))
    const float rough = (float)(sum * share);
    SUM_OVER_ROW(excess, count,
                 partial += pad_lanes(load_part(x + i, lanes) - rough, lanes, splat(0)))
    const float correction = (float)(excess * share);
    SUM_OVER_ROW(squares, count, {
        vec centred = pad_lanes(load_part(x + i, lanes) - rough - correction, lanes, splat(0));
        partial = mul_add(centred, centred, partial);
    })
    return (row_moments){rough, correction, 1 / sqrtf((float)(squares * share) + epsilon)};
}

INLINE vec normalise(row_moments moments, vec x) {
    return (x - moments.rough - moments.correction) * moments.factor;
}

ROUTINE void layer_norm(float epsilon, const float *x, const float *scale, const float *bias,
                        float *out, int64_t count) {
    const row_moments moments = find_moments(epsilon, x, count);
    for (int64_t i = 0; i < count; i += LANES) {
        vec value = normalise(moments, load_part(x + i, count - i));
        if (scale) value *= load_part(scale + i, count - i);
        if (bias) value += load_part(bias + i, count - i);
        store_part(out + i, value, count - i);
    }
}

#endif
