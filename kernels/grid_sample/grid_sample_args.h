/* What the host and the GPU both know of OP_GRID_SAMPLE. */
#ifndef WEIR_KERNELS_GRID_SAMPLE_GRID_SAMPLE_ARGS_H
#define WEIR_KERNELS_GRID_SAMPLE_GRID_SAMPLE_ARGS_H

#include "kernels/resample/resample_args.h"

enum { GRID_INPUT, GRID_POINTS, GRID_INPUT_COUNT };
enum { GRID_MOST_TAPS = 4 };

/* Past the end of any axis, and still an int64. */
#define GRID_FAR 0x1p50f

/* The pixels along one axis that a point reads. Those that are zeros are left out. */
typedef struct grid_taps {
    int count;
    float weights[GRID_MOST_TAPS];
    int64_t offsets[GRID_MOST_TAPS];
} grid_taps;

/* The pixel that stands in for one outside, or -1. */
static inline int64_t grid_fold(const grid_sample_attrs *attrs, int64_t index, int64_t size) {
    if (attrs->outside == OUTSIDE_ZEROS || size == 0) return -1;
    if (attrs->outside == OUTSIDE_BORDER) return pad_fold(PAD_NEAREST, index, size);
    if (attrs->units == GRID_CENTERS) return pad_fold(PAD_MIRROR, index, size);
    index = pad_fold(PAD_WRAP, index, 2 * size);
    return index < size ? index : 2 * size - 1 - index;
}

static inline void grid_add_tap(const grid_sample_attrs *attrs, int64_t index, float weight,
                                int64_t size, int64_t stride, grid_taps *taps) {
    if ((uint64_t)index >= (uint64_t)size) index = grid_fold(attrs, index, size);
    if (index < 0) return;
    taps->weights[taps->count] = weight;
    taps->offsets[taps->count++] = index * stride;
}

static inline void grid_list_taps(const grid_sample_attrs *attrs, float at, int64_t size,
                                  int64_t stride, grid_taps *taps) {
    if (attrs->units == GRID_EDGES) at = ((at + 1) * (float)size - 1) / 2;
    if (attrs->units == GRID_CENTERS) at = (at + 1) / 2 * (float)(size - 1);
    at = at > -GRID_FAR ? at : -GRID_FAR;
    at = at < GRID_FAR ? at : GRID_FAR;
    int64_t low = (int64_t)at;
    low -= (float)low > at;
    const float share = at - (float)low;
    taps->count = 0;
    if (attrs->filter == FILTER_NEAREST) {
        low += share > 0.5f || (share == 0.5f && (low & 1));
        grid_add_tap(attrs, low, 1, size, stride, taps);
    } else if (attrs->filter == FILTER_LINEAR) {
        grid_add_tap(attrs, low, 1 - share, size, stride, taps);
        grid_add_tap(attrs, low + 1, share, size, stride, taps);
    } else {
        for (int i = -1; i <= 2; i++) {
            float distance = i > 0 ? (float)i - share : share - (float)i;
            grid_add_tap(attrs, low + i, cubic_weight(distance, -0.75f), size, stride, taps);
        }
    }
}

/* The axes are in the order of a point's coordinates. */
typedef struct grid_geometry {
    grid_sample_attrs attrs;
    int rank;
    int64_t sizes[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK], image_stride;
    int64_t points; /* For each image. */
} grid_geometry;

/* An axis past the rank has one tap. The coordinates lie `step` apart. */
static inline void grid_point_taps(const grid_geometry *geometry, const float *point, int64_t step,
                                   grid_taps taps[MAX_SPATIAL_RANK]) {
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        if (i < geometry->rank) {
            grid_list_taps(&geometry->attrs, point[i * step], geometry->sizes[i],
                           geometry->strides[i], &taps[i]);
        } else {
            taps[i].count = 1;
            taps[i].weights[0] = 1;
            taps[i].offsets[0] = 0;
        }
    }
}

/* Sets `out` to `count` neighbouring channels of a point, of which the first starts at x[start]. */
static inline void grid_blend(const grid_taps taps[MAX_SPATIAL_RANK], const float *x, int64_t start,
                              int64_t count, float *out) {
    for (int64_t i = 0; i < count; i++) out[i] = 0;
    for (int c = 0; c < taps[2].count; c++) {
        for (int b = 0; b < taps[1].count; b++) {
            for (int a = 0; a < taps[0].count; a++) {
                const float weight = taps[2].weights[c] * taps[1].weights[b] * taps[0].weights[a];
                const float *pixel =
                    x + start + taps[2].offsets[c] + taps[1].offsets[b] + taps[0].offsets[a];
                for (int64_t i = 0; i < count; i++) out[i] += weight * pixel[i];
            }
        }
    }
}

typedef struct grid_sample_args {
    cuda_tensors tensors;
    grid_geometry geometry;
    cuda_divisor channels, points;
    int64_t count;
} grid_sample_args;

#endif
