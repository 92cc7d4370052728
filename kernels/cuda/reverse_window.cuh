#pragma once

#include "kernels/cuda/reverse_window_args.h"
#include "kernels/cuda/window.cuh"

/* The windows that read one input pixel. A gradient that gathers from them needs no atomics. */
struct window_readers {
    const cuda_window_axis *axes;
    int64_t image;
    int64_t padded[MAX_SPATIAL_RANK];                       /* The pixel, counting the pads. */
    int64_t first[MAX_SPATIAL_RANK], end[MAX_SPATIAL_RANK]; /* The windows that span it. */

    window_readers(const cuda_reverse_window &window, int64_t pixel) : axes(window.forward.axes) {
#pragma unroll
        for (int i = MAX_SPATIAL_RANK - 1; i >= 0; i--) {
            padded[i] = peel(pixel, window.extents[i]) + axes[i].pad_begin;
            int64_t earliest_start = padded[i] - (axes[i].size - 1) * axes[i].dilation.value;
            first[i] =
                earliest_start > 0 ? cuda_divide(earliest_start - 1, &window.strides[i]) + 1 : 0;
            end[i] = min(cuda_divide(padded[i], &window.strides[i]) + 1, axes[i].positions.value);
        }
        image = pixel;
    }

    /* Calls visit(output pixel, tap), numbered as placed_window numbers them. */
    template <class Visit> void for_each(Visit visit) const {
        along<0>(image, 0, visit);
    }

  private:
    template <int AXIS, class Visit> void along(int64_t pixel, int64_t tap, Visit &visit) const {
        if constexpr (AXIS == MAX_SPATIAL_RANK) {
            visit(pixel, tap);
        } else {
            const cuda_window_axis &axis = axes[AXIS];
#pragma unroll 1
            for (int64_t position = first[AXIS]; position < end[AXIS]; position++) {
                int64_t own_tap = padded[AXIS] - position * axis.stride;
                if (peel(own_tap, axis.dilation) != 0) continue;
                along<AXIS + 1>(pixel * axis.positions.value + position, tap * axis.size + own_tap,
                                visit);
            }
        }
    }
};
