#include "kernels/cuda/common.cuh"
#include "kernels/roi_align/roi_align_args.h"

template <int WIDTH> void roi_align(const roi_align_args &args) {
    const float *x = static_cast<const float *>(args.tensors.inputs[ROI_INPUT]);
    const float *boxes = static_cast<const float *>(args.tensors.inputs[ROI_BOXES]);
    const int32_t *images = static_cast<const int32_t *>(args.tensors.inputs[ROI_IMAGES]);
    for_each_index(args.count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels) * WIDTH;
        pack<float, WIDTH> means = splat<float, WIDTH>(0.0f);
        if (images[cuda_divide(pixel, &args.bins)] < args.geometry.batch) {
            roi_pool(&args.geometry, x, boxes, images, pixel, channel, WIDTH, means.lane);
        } else {
            atomicExch(args.tensors.status_word, args.fault);
        }
        store(args.tensors.output, index * WIDTH, means);
    });
}

LARGE_KERNEL weir_roi_align_x1(const roi_align_args args) {
    roi_align<1>(args);
}

LARGE_KERNEL weir_roi_align_x4(const roi_align_args args) {
    roi_align<CUDA_VECTOR>(args);
}
