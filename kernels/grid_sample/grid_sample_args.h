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

/* A point along one axis: `count` pixels from `first`, and how far it is past a pixel's centre. */
typedef struct grid_span {
    int64_t first;
    int count;
    float share;
} grid_span;

static inline grid_span grid_span_at(const grid_sample_attrs *attrs, float at, int64_t size) {
    if (attrs->units == GRID_EDGES) at = ((at + 1) * (float)size - 1) / 2;
    if (attrs->units == GRID_CENTERS) at = (at + 1) / 2 * (float)(size - 1);
    at = at > -GRID_FAR ? at : -GRID_FAR;
    at = at < GRID_FAR ? at : GRID_FAR;
    int64_t low = (int64_t)at;
    low -= (float)low > at;
    grid_span span = {low, 2, at - (float)low};
    if (attrs->filter == FILTER_NEAREST) {
        span.first += span.share > 0.5f || (span.share == 0.5f && (low & 1));
        span.count = 1;
    } else if (attrs->filter == FILTER_CUBIC) {
        span.first--;
        span.count = GRID_MOST_TAPS;
    }
    return span;
}

/* Pixel `i` of the span. Its index is -1 if it is a zero. */
static inline resample_tap grid_tap(const grid_sample_attrs *attrs, grid_span span, int i,
                                    int64_t size) {
    resample_tap tap = {span.first + i, 1};
    if ((uint64_t)tap.index >= (uint64_t)size) tap.index = grid_fold(attrs, tap.index, size);
    if (span.count == 2) tap.weight = i ? span.share : 1 - span.share;
    if (span.count == GRID_MOST_TAPS) {
        float place = (float)(i - 1);
        tap.weight = cubic_weight(i > 1 ? place - span.share : span.share - place, -0.75f);
    }
    return tap;
}

static inline void grid_list_taps(const grid_sample_attrs *attrs, float at, int64_t size,
                                  int64_t stride, grid_taps *taps) {
    const grid_span span = grid_span_at(attrs, at, size);
    taps->count = 0;
    for (int i = 0; i < span.count; i++) {
        const resample_tap tap = grid_tap(attrs, span, i, size);
        if (tap.index < 0) continue;
        taps->weights[taps->count] = tap.weight;
        taps->offsets[taps->count++] = tap.index * stride;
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

typedef struct grid_sample_args {
    cuda_tensors tensors;
    grid_geometry geometry;
    cuda_divisor channels, points;
    int64_t count;
} grid_sample_args;

#endif
