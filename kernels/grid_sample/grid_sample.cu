#include "kernels/cuda/common.cuh"
#include "kernels/grid_sample/grid_sample_args.h"

template <int WIDTH> void grid_sample(const grid_sample_args &args) {
    const float *x = static_cast<const float *>(args.tensors.inputs[GRID_INPUT]);
    const float *grid = static_cast<const float *>(args.tensors.inputs[GRID_POINTS]);
    for_each_index(args.count, [&](int64_t index) {
        int64_t point = index, channel = peel(point, args.channels) * WIDTH;
        int64_t image = cuda_divide(point, &args.points);
        grid_taps taps[MAX_SPATIAL_RANK];
        grid_point_taps(&args.geometry, grid + point * args.geometry.rank, 1, taps);
        pack<float, WIDTH> values;
        grid_blend(taps, x, image * args.geometry.image_stride + channel, WIDTH, values.lane);
        store(args.tensors.output, index * WIDTH, values);
    });
}

LARGE_KERNEL weir_grid_sample_x1(const grid_sample_args args) {
    grid_sample<1>(args);
}

LARGE_KERNEL weir_grid_sample_x4(const grid_sample_args args) {
    grid_sample<CUDA_VECTOR>(args);
}
