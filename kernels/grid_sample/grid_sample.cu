#include "kernels/cuda/common.cuh"
#include "kernels/grid_sample/grid_sample_args.h"

/* Calls visit(offset, weight) for each pixel that the point reads along the axes up to AXIS. Lists
 * of taps would not stay in registers, so each is worked out where it is used. */
template <int AXIS, class Visit>
void for_each_pixel(const grid_geometry &geometry, const float *point, int64_t offset, float weight,
                    Visit visit) {
    if constexpr (AXIS < 0) {
        visit(offset, weight);
    } else {
        const bool exists = AXIS < geometry.rank;
        const int64_t size = exists ? geometry.sizes[AXIS] : 1;
        const grid_span span =
            exists ? grid_span_at(&geometry.attrs, point[AXIS], size) : grid_span{0, 1, 0};
#pragma unroll 1
        for (int i = 0; i < span.count; i++) {
            const resample_tap tap = grid_tap(&geometry.attrs, span, i, size);
            if (tap.index < 0) continue;
            for_each_pixel<AXIS - 1>(geometry, point, offset + tap.index * geometry.strides[AXIS],
                                     weight * tap.weight, visit);
        }
    }
}

template <int WIDTH> void grid_sample(const grid_sample_args &args) {
    const float *grid = static_cast<const float *>(args.tensors.inputs[GRID_POINTS]);
    for_each_index(args.count, [&](int64_t index) {
        int64_t point = index, channel = peel(point, args.channels) * WIDTH;
        int64_t start = cuda_divide(point, &args.points) * args.geometry.image_stride + channel;
        const float *x = static_cast<const float *>(args.tensors.inputs[GRID_INPUT]);
        pack<float, WIDTH> sums = splat<float, WIDTH>(0.0f);
        for_each_pixel<MAX_SPATIAL_RANK - 1>(args.geometry, grid + point * args.geometry.rank,
                                             start, 1.0f, [&](int64_t offset, float weight) {
#pragma unroll
                                                 for (int i = 0; i < WIDTH; i++)
                                                     sums.lane[i] += weight * x[offset + i];
                                             });
        store(args.tensors.output, index * WIDTH, sums);
    });
}

LARGE_KERNEL weir_grid_sample_x1(const grid_sample_args args) {
    grid_sample<1>(args);
}

LARGE_KERNEL weir_grid_sample_x4(const grid_sample_args args) {
    grid_sample<CUDA_VECTOR>(args);
}
