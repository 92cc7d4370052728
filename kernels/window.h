/* The sliding window that convolution and pooling share. */
#ifndef WEIR_KERNELS_WINDOW_H
#define WEIR_KERNELS_WINDOW_H

#include "kernels/op.h"

/* Along one axis, output o reads the inputs o * stride - pad_begin + tap * dilation. */
typedef struct window_axis {
    int64_t input, output, size, stride, dilation;
    int64_t pad_begin, pad_end; /* With SAME padding worked out. */
    int64_t overhang;           /* How far ceil_mode takes the last window past pad_end. */
} window_axis;

/* The axes past `rank` have sizes of 1 and no pads, so three loops serve every rank. */
typedef struct window_geometry {
    int rank;
    window_axis axes[MAX_SPATIAL_RANK];
} window_geometry;

/* Of an inferred OP_CONV or OP_POOL of known sizes. */
window_geometry window_of(const op_call *call);

/* For their shape rules: checks the window, and sets the output's type, rank and all its sizes but
 * the channels. */
weir_status window_infer(dim_context *dims, op_call *call);
/* Two of those checks. The range is from `least` to INT32_MAX. */
weir_status window_check_rank(const tensor_desc *x);
weir_status window_check_range(const char *what, int64_t value, int64_t least);

/* For their op_defs. */
void window_output_layout(op_call *call);

/* For their references: the taps of one output position that fall inside the input. */
typedef struct window_taps {
    int64_t first[MAX_SPATIAL_RANK], count[MAX_SPATIAL_RANK];
    int64_t input[MAX_SPATIAL_RANK]; /* Where the first of them reads. */
    double padded_count;             /* Of the taps inside the input or its pads. */
} window_taps;
window_taps window_taps_at(const window_geometry *window, const int64_t *position);

static inline bool window_has_taps(const window_taps *taps) {
    return taps->count[0] > 0 && taps->count[1] > 0 && taps->count[2] > 0;
}

/* Steps `tap`, which counts from `first` and starts as zeros. False after the last. */
static inline bool window_next_tap(const window_taps *taps, int64_t *tap) {
    for (int axis = MAX_SPATIAL_RANK - 1; axis >= 0; axis--) {
        if (++tap[axis] < taps->count[axis]) return true;
        tap[axis] = 0;
    }
    return false;
}

/* Where that tap reads within one channel of `x`, which has the full rank. */
static inline int64_t window_tap_offset(const window_geometry *window, const window_taps *taps,
                                        const int64_t *tap, const tensor_desc *x) {
    int64_t offset = 0;
    for (int axis = 0; axis < MAX_SPATIAL_RANK; axis++) {
        offset +=
            (taps->input[axis] + tap[axis] * window->axes[axis].dilation) * x->strides[2 + axis];
    }
    return offset;
}

/* `desc` with axes of size 1 added up to MAX_SPATIAL_RANK spatial ones. */
tensor_desc window_full_rank(const tensor_desc *desc);

/* False if each position of the window surely covers an element. */
bool window_may_miss_input(const window_geometry *window);

/* The most elements of one channel that a window covers. */
double window_taps_per_output(const op_call *call);

#endif
