/* What the host and the GPU both know of OP_PAD and OP_RESIZE. Both treat each axis on its own. */
#ifndef WEIR_KERNELS_RESAMPLE_RESAMPLE_ARGS_H
#define WEIR_KERNELS_RESAMPLE_RESAMPLE_ARGS_H

#include "kernels/cuda/common_args.h"
#include "kernels/resample/cubic_args.h"

enum { RESAMPLE_INPUT, RESAMPLE_FILL };
enum { PAD_BEFORE = RESAMPLE_FILL + 1, PAD_AFTER, PAD_AXES, PAD_INPUT_COUNT };
enum { RESIZE_SCALES = RESAMPLE_FILL + 1, RESIZE_SIZES, RESIZE_REGION, RESIZE_INPUT_COUNT };

/* An axis is resized if it has taps. Any other is padded, if only by nothing. */
typedef struct resample_axis {
    int64_t input, output, stride;
    /* The `kept` inputs from `first` on go to the outputs from `before` on. */
    int64_t first, kept, before;
    int64_t taps;  /* For each output. */
    int64_t table; /* Where they start among those of all axes. */
    /* The scale is a fraction, so that sizes map exactly. */
    double numerator, denominator;
    double start, end; /* Of the region. */
    bool from_floats;  /* The scale or the region was a float32. */
} resample_axis;

/* An index of -1 stands for the fill. */
typedef struct resample_tap {
    int64_t index;
    float weight;
} resample_tap;

/* An index from 0 up to `size` for any `index`. */
static inline int64_t pad_fold(pad_kind kind, int64_t index, int64_t size) {
    if (kind == PAD_NEAREST || size == 1) return index < 0 ? 0 : index < size ? index : size - 1;
    int64_t period = kind == PAD_WRAP ? size : 2 * (size - 1);
    if (index < -period || index >= period) index %= period;
    if (index < 0) index += period;
    return index < size ? index : period - index;
}

static inline int64_t pad_source(pad_kind kind, const resample_axis *axis, int64_t output) {
    int64_t index = output - axis->before;
    if (index >= 0 && index < axis->kept) return axis->first + index;
    return kind == PAD_FILL ? -1 : axis->first + pad_fold(kind, index, axis->kept);
}

/* A scale of 0.6f is meant to take 3 to 5, and does in float32. Far out, that is too coarse. */
static inline double resize_narrow(const resample_axis *axis, double at) {
    return axis->from_floats && at < 0x1p16 ? (float)at : at;
}

static inline double resize_center(resize_mapping mapping, const resample_axis *axis,
                                   int64_t output) {
    const double o = (double)output, input = (double)axis->input, size = (double)axis->output;
    const double unrounded = input * axis->numerator / axis->denominator;
    if (mapping == MAP_REGION) {
        double share = axis->output > 1 ? o / (size - 1) : 0.5;
        return resize_narrow(axis, (axis->start + share * (axis->end - axis->start)) * (input - 1));
    }
    if (mapping == MAP_CORNERS) {
        double span = axis->from_floats ? resize_narrow(axis, unrounded) : size;
        return output ? o * (input - 1) / (span - 1) : 0;
    }
    if (mapping == MAP_HALF_PIXEL_OR_FIRST && axis->output == 1) return 0;
    double half = mapping == MAP_ASYMMETRIC ? 0 : 0.5;
    double at = resize_narrow(axis, (o + half) * axis->denominator / axis->numerator);
    if (mapping == MAP_HALF_PIXEL_SYMMETRIC) at += input / 2 * (1 - size / unrounded);
    return mapping == MAP_HALF_PIXEL_UNSHIFTED ? at : at - half;
}

/* The inputs that one output is made of. */
typedef struct resize_span {
    bool is_fill;
    int64_t first;
    float distance; /* From the first to the centre. */
    float squeeze;  /* From inputs to the filter's own unit. */
    float total;    /* What the weights are divided by. */
} resize_span;

static inline bool resize_rounds_up(resize_rounding rounding, const resample_axis *axis,
                                    double fraction) {
    switch (rounding) {
    case ROUND_HALF_DOWN: return fraction > 0.5;
    case ROUND_HALF_UP: return fraction >= 0.5;
    case ROUND_DOWN: return false;
    case ROUND_UP: return fraction > 0;
    default: return fraction > 0 && axis->numerator < axis->denominator;
    }
}

static inline resample_tap resize_tap(const resize_attrs *attrs, const resample_axis *axis,
                                      const resize_span *span, int64_t number) {
    int64_t index = span->first + number;
    resample_tap tap = {span->is_fill ? -1 : pad_fold(PAD_NEAREST, index, axis->input), 1};
    if (attrs->filter == FILTER_NEAREST) return tap;
    float distance = ((float)number - span->distance) * span->squeeze;
    if (distance < 0) distance = -distance;
    tap.weight = attrs->filter == FILTER_CUBIC ? cubic_weight(distance, attrs->cubic_a)
                 : distance < 1                ? 1 - distance
                                               : 0;
    tap.weight = attrs->excludes_outside && tap.index != index ? 0 : tap.weight / span->total;
    return tap;
}

static inline resize_span resize_span_at(const resize_attrs *attrs, const resample_axis *axis,
                                         int64_t output) {
    double center = resize_center(attrs->mapping, axis, output);
    resize_span span = {false, 0, 0, 1, 1};
    span.is_fill =
        attrs->mapping == MAP_REGION && !(center >= 0 && center <= (double)(axis->input - 1));
    if (span.is_fill) return span;
    span.first = (int64_t)center;
    span.first -= (double)span.first > center;
    if (attrs->filter == FILTER_NEAREST) {
        span.first += resize_rounds_up(attrs->rounding, axis, center - (double)span.first);
        return span;
    }
    span.first -= axis->taps / 2 - 1;
    span.distance = (float)(center - (double)span.first);
    if (attrs->antialias && axis->numerator < axis->denominator) {
        span.squeeze = (float)(axis->numerator / axis->denominator);
    }
    if (!attrs->antialias && !attrs->excludes_outside) return span;
    double total = 0;
    for (int64_t i = 0; i < axis->taps; i++) total += resize_tap(attrs, axis, &span, i).weight;
    if (total != 0) span.total = (float)total;
    return span;
}

/* A call on dense tensors. The axes are in the order of memory, and there is at least one. What
 * follows the last that changes is a cell, which moves as a whole. */
typedef struct resample_geometry {
    pad_kind pad;
    resize_attrs resize;
    int rank;
    resample_axis axes[WEIR_MAX_RANK];
    int64_t cell;
    int64_t table_length;
} resample_geometry;

/* Writes the taps of one output of a resized axis. */
static inline void resample_list_taps(const resample_geometry *geometry, const resample_axis *axis,
                                      int64_t output, resample_tap *table) {
    resize_span span = resize_span_at(&geometry->resize, axis, output);
    resample_tap *taps = table + axis->table + output * axis->taps;
    for (int64_t i = 0; i < axis->taps; i++)
        taps[i] = resize_tap(&geometry->resize, axis, &span, i);
}

/* The first input that an output reads, or -1. */
static inline int64_t resample_source(const resample_geometry *geometry, const resample_axis *axis,
                                      int64_t output, const resample_tap *table) {
    if (!axis->taps) return pad_source(geometry->pad, axis, output);
    return table[axis->table + output * axis->taps].index;
}

/* Joins to `joint` the tap of one axis that the lowest digit of `number` names, and drops that
 * digit. */
static inline void resample_join_axis(const resample_axis *axis, int64_t position,
                                      const resample_tap *table, int64_t *number,
                                      resample_tap *joint) {
    resample_tap tap = {position, 1};
    if (axis->taps) {
        tap = table[axis->table + position * axis->taps + *number % axis->taps];
        *number /= axis->taps;
    }
    joint->index += tap.index * axis->stride;
    joint->weight *= tap.weight;
}

/* Tap `number` among all that the first `rank` axes of the output at `position` make together. Its
 * index is an offset in the input. No axis gives the fill there. */
static inline resample_tap resample_joint_tap(const resample_geometry *geometry, int rank,
                                              const int64_t *position, const resample_tap *table,
                                              int64_t number) {
    resample_tap joint = {0, 1};
    for (int i = rank - 1; i >= 0; i--)
        resample_join_axis(&geometry->axes[i], position[i], table, &number, &joint);
    return joint;
}

typedef struct resample_args {
    cuda_tensors tensors;
    resample_geometry geometry;
    cuda_divisor outputs[WEIR_MAX_RANK], cell; /* The cell counts what a thread moves at once. */
    int64_t count, outer_taps;
    resample_tap *table;
} resample_args;

#endif
