/* What the host and the GPU both know of OP_ROI_ALIGN. */
#ifndef WEIR_KERNELS_ROI_ALIGN_ROI_ALIGN_ARGS_H
#define WEIR_KERNELS_ROI_ALIGN_ROI_ALIGN_ARGS_H

#include "kernels/cuda/common_args.h"

enum { ROI_INPUT, ROI_BOXES, ROI_IMAGES, ROI_INPUT_COUNT };

#define ROI_LOWEST (-0x1.fffffep127f)

/* A bin along one axis: 0 is the height, and 1 the width. */
typedef struct roi_bin {
    float start, length;
    int samples;
} roi_bin;

/* The box's four numbers lie `step` apart. */
static inline roi_bin roi_bin_of(const roi_align_attrs *attrs, const float *box, int64_t step,
                                 int axis, int64_t index) {
    float shift = attrs->half_pixel ? 0.5f : 0;
    float start = box[(1 - axis) * step] * attrs->scale - shift;
    float side = box[(3 - axis) * step] * attrs->scale - shift - start;
    if (!attrs->half_pixel && side < 1) side = 1;
    float length = side / (float)attrs->size[axis];
    roi_bin bin = {start + (float)index * length, length, attrs->samples};
    if (bin.samples == 0 && length > 0) {
        bin.samples = length < ROI_MAX_SAMPLES ? (int)length : ROI_MAX_SAMPLES - 1;
        bin.samples += (float)bin.samples < length;
    }
    return bin;
}

/* The two pixels that a sample lies between. */
typedef struct roi_sample {
    int64_t low, high;
    float share; /* Of the high one. */
} roi_sample;

/* False if it is off an axis of `size` pixels. */
static inline bool roi_sample_at(const roi_bin *bin, int index, int64_t size, roi_sample *out) {
    float at = bin->start + ((float)index + 0.5f) * bin->length / (float)bin->samples;
    if (!(at >= -1 && at <= (float)size) || size == 0) return false;
    if (at < 0) at = 0;
    bool last = (int64_t)at >= size - 1;
    out->low = last ? size - 1 : (int64_t)at;
    out->high = out->low + !last;
    out->share = last ? 0 : at - (float)out->low;
    return true;
}

typedef struct roi_geometry {
    roi_align_attrs attrs;
    int64_t batch, height, width, channels;
} roi_geometry;

/* Adds `weight` times the blend of a pixel and the one `right` floats on, which has `share`. */
static inline void roi_add_pair(const float *pixel, int64_t right, float share, float weight,
                                int64_t step, int64_t count, float *out) {
    float near = weight * (1 - share), far = weight * share;
    if (step == 1) { /* Apart, so that it becomes a vector loop. */
        for (int64_t i = 0; i < count; i++) out[i] += near * pixel[i] + far * pixel[right + i];
        return;
    }
    for (int64_t i = 0; i < count; i++)
        out[i] += near * pixel[i * step] + far * pixel[right + i * step];
}

/* Raises `out` to the weighted pixels of such a pair. A NaN is passed over. */
static inline void roi_raise_pair(const float *pixel, int64_t right, float share, float weight,
                                  int64_t step, int64_t count, float *out) {
    for (int64_t i = 0; i < count; i++) {
        float near = weight * (1 - share) * pixel[i * step];
        float far = weight * share * pixel[right + i * step];
        out[i] = near > out[i] ? near : out[i];
        out[i] = far > out[i] ? far : out[i];
    }
}

static inline bool roi_is_inside(const roi_bin *bin, int64_t size) {
    roi_sample sample;
    return bin->samples > 0 && roi_sample_at(bin, 0, size, &sample) &&
           roi_sample_at(bin, bin->samples - 1, size, &sample);
}

/* Sets `count` channels of the output's `pixel`, which counts through all boxes. Both tensors have
 * their channels last, and no image is past the batch. */
static inline void roi_pool(const roi_geometry *geometry, const float *x, const float *boxes,
                            const int32_t *images, int64_t pixel, int64_t channel, int64_t count,
                            float *out) {
    const roi_align_attrs *attrs = &geometry->attrs;
    const int64_t bins = (int64_t)attrs->size[0] * attrs->size[1];
    const int64_t region = pixel / bins, bin = pixel % bins;
    for (int64_t i = 0; i < count; i++) out[i] = 0;
    if (images[region] < 0) return;

    const int64_t step = attrs->position_sensitive ? bins : 1;
    const int64_t line = geometry->width * geometry->channels;
    const int64_t start = images[region] * geometry->height * line + channel * step + bin % step;
    roi_bin down = roi_bin_of(attrs, boxes + 4 * region, 1, 0, bin / attrs->size[1]);
    roi_bin across = roi_bin_of(attrs, boxes + 4 * region, 1, 1, bin % attrs->size[1]);
    if (attrs->maximum && roi_is_inside(&down, geometry->height) &&
        roi_is_inside(&across, geometry->width)) {
        for (int64_t i = 0; i < count; i++) out[i] = ROI_LOWEST;
    }
    roi_sample row, column;
    for (int j = 0; j < down.samples; j++) {
        if (!roi_sample_at(&down, j, geometry->height, &row)) continue;
        for (int k = 0; k < across.samples; k++) {
            if (!roi_sample_at(&across, k, geometry->width, &column)) continue;
            const float *corner = x + start + row.low * line + column.low * geometry->channels;
            int64_t below = (row.high - row.low) * line;
            int64_t right = (column.high - column.low) * geometry->channels;
            if (attrs->maximum) {
                roi_raise_pair(corner, right, column.share, 1 - row.share, step, count, out);
                roi_raise_pair(corner + below, right, column.share, row.share, step, count, out);
                continue;
            }
            float weight = 1 / (float)(down.samples * across.samples);
            float upper = (1 - row.share) * weight, lower = row.share * weight;
            roi_add_pair(corner, right, column.share, upper, step, count, out);
            roi_add_pair(corner + below, right, column.share, lower, step, count, out);
        }
    }
}

typedef struct roi_align_args {
    cuda_tensors tensors;
    roi_geometry geometry;
    cuda_divisor channels, bins;
    int64_t count;
    int32_t fault; /* For the status word. */
} roi_align_args;

#endif
