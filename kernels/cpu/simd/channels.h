/* The two passes of batch norm, which are also those of its gradient. */
#ifndef WEIR_KERNELS_CPU_SIMD_CHANNELS_H
#define WEIR_KERNELS_CPU_SIMD_CHANNELS_H

#include "kernels/cpu/simd/vec.h"

/* Sums stay in registers for this many rows, so memory is still read almost in order. */
enum { SUMMED_ROWS = 4 };

INLINE vec gated_other(const channel_rows *in, bool gated, int64_t at, int64_t lanes) {
    vec other = load_part(in->other + at, lanes);
    return gated ? (vec)((vec_mask)other & (load_part(in->gate + at, lanes) > 0)) : other;
}

INLINE void sum_channels_as(channel_rows in, bool has_other, bool gated, float *sums,
                            float *products) {
    for (int64_t first = 0; first < in.rows; first += SUMMED_ROWS) {
        const int64_t end = MIN(first + SUMMED_ROWS, in.rows);
        for (int64_t c = 0; c < in.channels; c += LANES) {
            const vec centre = load(in.centres + c);
            vec sum = splat(0), product = splat(0);
            for (int64_t row = first; row < end; row++) {
                const int64_t at = row * in.channels + c, lanes = in.channels - c;
                vec centred = load_part(in.x + at, lanes) - centre;
                vec value = has_other ? gated_other(&in, gated, at, lanes) : centred;
                sum += value;
                product = mul_add(value, centred, product);
            }
            store(sums + c, first ? load(sums + c) + sum : sum);
            store(products + c, first ? load(products + c) + product : product);
        }
    }
}

ROUTINE void sum_channels(const channel_rows *rows, float *sums, float *products) {
    if (rows->gate) {
        sum_channels_as(*rows, true, true, sums, products);
    } else if (rows->other) {
        sum_channels_as(*rows, true, false, sums, products);
    } else {
        sum_channels_as(*rows, false, false, sums, products);
    }
}

INLINE void map_channels_as(channel_rows in, bool has_other, bool gated, channel_map map,
                            float *out) {
    for (int64_t row = 0; row < in.rows; row++) {
        for (int64_t c = 0; c < in.channels; c += LANES) {
            const int64_t at = row * in.channels + c, lanes = in.channels - c;
            vec centred = load_part(in.x + at, lanes) - load(in.centres + c);
            vec value = mul_add(centred, load(map.x_factors + c), load(map.shifts + c));
            if (has_other) {
                value =
                    mul_add(gated_other(&in, gated, at, lanes), load(map.other_factors + c), value);
            }
            store_part(out + at, at_least(splat(map.low), value), lanes);
        }
    }
}

ROUTINE void map_channels(const channel_rows *rows, const channel_map *map, float *out) {
    if (rows->gate) {
        map_channels_as(*rows, true, true, *map, out);
    } else if (rows->other) {
        map_channels_as(*rows, true, false, *map, out);
    } else {
        map_channels_as(*rows, false, false, *map, out);
    }
}

#endif
