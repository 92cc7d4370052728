#include "kernels/cuda/window.h"

#include "kernels/cuda/walk.h"

cuda_window cuda_window_from(window_geometry geometry) {
    cuda_window window;
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        /* The axes that only fill up the rank move to the front. */
        const window_axis *axis = &geometry.axes[(i + geometry.rank) % MAX_SPATIAL_RANK];
        window.axes[i] = (cuda_window_axis){
            .positions = cuda_divisor_of(axis->output),
            .dilation = cuda_divisor_of(axis->dilation),
            .extent = axis->input,
            .size = axis->size,
            .stride = axis->stride,
            .pad_begin = axis->pad_begin,
            .pad_end = axis->pad_end,
        };
    }
    return window;
}

cuda_reverse_window cuda_reverse_window_from(window_geometry geometry) {
    cuda_reverse_window reverse = {.forward = cuda_window_from(geometry)};
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        reverse.extents[i] = cuda_divisor_of(reverse.forward.axes[i].extent);
        reverse.strides[i] = cuda_divisor_of(reverse.forward.axes[i].stride);
    }
    return reverse;
}
