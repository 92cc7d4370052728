/* The arithmetic that the host and the GPU share, and the GPU kernels' arguments. */
#ifndef WEIR_KERNELS_QUANTIZE_QUANTIZE_ARGS_H
#define WEIR_KERNELS_QUANTIZE_QUANTIZE_ARGS_H

#ifndef __CUDACC__
#include <math.h>
#endif

#include "kernels/cuda/common_args.h"
#include "kernels/quantize/attrs.h"

typedef struct level_range {
    int32_t lowest, highest;
} level_range;

/* For an integer type of 8 or 16 bits. */
static inline level_range levels_of(weir_dtype dtype) {
    int32_t count = dtype == WEIR_UINT8 || dtype == WEIR_INT8 ? 1 << 8 : 1 << 16;
    int32_t lowest = dtype == WEIR_INT8 || dtype == WEIR_INT16 ? -count / 2 : 0;
    level_range levels = {lowest, lowest + count - 1};
    return levels;
}

static inline int32_t nearest_level(float steps, int32_t zero, level_range levels) {
    if (steps <= (float)(levels.lowest - zero)) return levels.lowest;
    if (steps < (float)(levels.highest - zero)) return (int32_t)rintf(steps) + zero;
    return steps > (float)(levels.lowest - zero) ? levels.highest : zero; /* Or it is a NaN. */
}

/* It always holds 0, so it starts as zeros. */
typedef struct value_range {
    float least, most;
} value_range;

static inline value_range range_with(value_range range, float least, float most) {
    if (least < range.least) range.least = least;
    if (most > range.most) range.most = most;
    return range;
}

static inline void calibrate_to(value_range range, float *pair) {
    level_range levels = levels_of(WEIR_UINT8);
    float width = range.most - range.least, scale = width == 0 ? 1 : width / (float)levels.highest;
    pair[CALIBRATED_SCALE] = scale;
    pair[CALIBRATED_ZERO] = (float)nearest_level(-range.least / scale, 0, levels);
}

typedef struct quantize_args {
    cuda_tensors tensors;
    cuda_walk walk; /* For OP_CALIBRATE, of the input alone. */
} quantize_args;

#endif
