#include "kernels/cuda/common.cuh"
#include "kernels/overlap_add/overlap_add_args.h"

template <int WIDTH> void overlap_add(const overlap_add_args &args) {
    const float *patches = static_cast<const float *>(args.tensors.inputs[0]);
    const float *bias = static_cast<const float *>(args.tensors.inputs[1]);
    for_each_index(args.count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels) * WIDTH;
        pack<float, WIDTH> sums;
        for (int i = 0; i < WIDTH; i++) sums.lane[i] = bias ? bias[channel + i] : 0.0f;
        const int64_t width = args.geometry.group_channels;
        const int64_t start = channel / width * args.geometry.taps * width + channel % width;
        const overlap_pixel place = overlap_pixel_at(&args.geometry, pixel);
        overlap_collect(&args.geometry, patches, &place, start, 1, WIDTH, sums.lane);
        store(args.tensors.output, index * WIDTH, sums);
    });
}

LARGE_KERNEL weir_overlap_add_x1(const overlap_add_args args) {
    overlap_add<1>(args);
}

LARGE_KERNEL weir_overlap_add_x4(const overlap_add_args args) {
    overlap_add<CUDA_VECTOR>(args);
}
