#ifndef WEIR_KERNELS_RESAMPLE_ATTRS_H
#define WEIR_KERNELS_RESAMPLE_ATTRS_H

#include <stdbool.h>

#include <weir/shape.h>

/* x of any type, a scalar fill, host pads before, host pads after, [host axes]. Negative pads cut
 * first, and the margins are made of what is left. MIRROR does not repeat the edge, and goes back
 * and forth as often as it must. */
typedef enum pad_kind { PAD_FILL, PAD_MIRROR, PAD_NEAREST, PAD_WRAP } pad_kind;

/* NEAREST takes any type, and the others float32. */
typedef enum resize_filter { FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC } resize_filter;

/* Where output o lies in the input. */
typedef enum resize_mapping {
    MAP_HALF_PIXEL,           /* (o + 0.5) / scale - 0.5 */
    MAP_HALF_PIXEL_SYMMETRIC, /* The same, centred if the output's size was rounded. */
    MAP_HALF_PIXEL_OR_FIRST,  /* The same, but 0 in an output of size 1. */
    MAP_HALF_PIXEL_UNSHIFTED, /* (o + 0.5) / scale */
    MAP_CORNERS,              /* o * (input - 1) / (input * scale - 1) */
    MAP_ASYMMETRIC,           /* o / scale */
    MAP_REGION /* Evenly from the region's start to its end. Outside the input is the fill. */
} resize_mapping;

typedef enum resize_rounding {
    ROUND_HALF_DOWN,
    ROUND_HALF_UP,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_UP_IF_SHRINKING /* And otherwise down. */
} resize_rounding;

/* Whether each axis gets the size that is given, or all get the least or the greatest scale. */
typedef enum resize_fit { FIT_STRETCH, FIT_INSIDE, FIT_AROUND } resize_fit;

/* x, a scalar fill, and then as host lists: [float32 scales], [sizes], [float32 region]. Just one
 * of the first two has entries, one for each of `axes`. The region lists starts and then ends, as
 * fractions. A filter that reaches past the edge repeats it. */
typedef struct resize_attrs {
    resize_filter filter;
    resize_mapping mapping;
    resize_rounding rounding; /* For NEAREST. */
    resize_fit fit;
    float cubic_a;
    bool antialias;        /* Widens the filter by as much as the axis shrinks. */
    bool excludes_outside; /* Drops what is past the edge, and scales up the other weights. */
    int axis_count, axes[WEIR_MAX_RANK];
} resize_attrs;

#endif
