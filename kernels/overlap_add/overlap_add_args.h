/* What the host and the GPU both know of OP_OVERLAP_ADD. */
#ifndef WEIR_KERNELS_OVERLAP_ADD_OVERLAP_ADD_ARGS_H
#define WEIR_KERNELS_OVERLAP_ADD_OVERLAP_ADD_ARGS_H

#include "kernels/cuda/common_args.h"

typedef struct overlap_axis {
    int64_t input, output, size, stride, dilation, pad;
} overlap_axis;

/* The axes past the call's have sizes of 1. */
typedef struct overlap_geometry {
    overlap_axis axes[MAX_SPATIAL_RANK];
    int64_t groups, taps, group_channels;
} overlap_geometry;

/* The inputs whose patches span an output position. */
typedef struct overlap_span {
    int64_t position, first, end;
} overlap_span;

static inline overlap_span overlap_span_at(const overlap_axis *axis, int64_t output) {
    int64_t position = output + axis->pad, before = position - (axis->size - 1) * axis->dilation;
    int64_t end = position < 0 ? 0 : position / axis->stride + 1;
    overlap_span span = {position, before > 0 ? (before - 1) / axis->stride + 1 : 0,
                         end < axis->input ? end : axis->input};
    return span;
}

/* The tap of one of those inputs that lands there, or -1 if its dilation steps over it. */
static inline int64_t overlap_tap(const overlap_axis *axis, const overlap_span *span,
                                  int64_t input) {
    int64_t distance = span->position - input * axis->stride;
    if (axis->dilation == 1) return distance;
    return distance % axis->dilation ? -1 : distance / axis->dilation;
}

/* An output pixel, and what reaches it. */
typedef struct overlap_pixel {
    int64_t image;
    overlap_span spans[MAX_SPATIAL_RANK];
} overlap_pixel;

/* `number` counts through the batch. */
static inline overlap_pixel overlap_pixel_at(const overlap_geometry *geometry, int64_t number) {
    overlap_pixel pixel;
    for (int i = MAX_SPATIAL_RANK - 1; i >= 0; i--) {
        pixel.spans[i] = overlap_span_at(&geometry->axes[i], number % geometry->axes[i].output);
        number /= geometry->axes[i].output;
    }
    pixel.image = number;
    return pixel;
}

/* Adds to `sums` what lands on `count` channels of a pixel in each of `groups` groups. `start` is
 * where the first of them is among an input pixel's channels, which are last. */
static inline void overlap_collect(const overlap_geometry *geometry, const float *patches,
                                   const overlap_pixel *pixel, int64_t start, int64_t groups,
                                   int64_t count, float *sums) {
    const overlap_axis *axes = geometry->axes;
    const overlap_span *spans = pixel->spans;
    const int64_t width = geometry->group_channels, patch = geometry->taps * width;
    for (int64_t a = spans[0].first; a < spans[0].end; a++) {
        int64_t tap_a = overlap_tap(&axes[0], &spans[0], a);
        for (int64_t b = spans[1].first; tap_a >= 0 && b < spans[1].end; b++) {
            int64_t tap_b = overlap_tap(&axes[1], &spans[1], b);
            for (int64_t c = spans[2].first; tap_b >= 0 && c < spans[2].end; c++) {
                int64_t tap_c = overlap_tap(&axes[2], &spans[2], c);
                if (tap_c < 0) continue;
                int64_t input =
                    ((pixel->image * axes[0].input + a) * axes[1].input + b) * axes[2].input + c;
                int64_t tap = (tap_a * axes[1].size + tap_b) * axes[2].size + tap_c;
                const float *from =
                    patches + input * geometry->groups * patch + start + tap * width;
                for (int64_t group = 0; group < groups; group++) {
                    float *to = sums + group * width;
                    for (int64_t i = 0; i < count; i++) to[i] += from[group * patch + i];
                }
            }
        }
    }
}

typedef struct overlap_add_args {
    cuda_tensors tensors;
    overlap_geometry geometry;
    cuda_divisor channels;
    int64_t count;
} overlap_add_args;

#endif
