/* A direct convolution, for whatever cuDNN declines. Each thread makes one element. A warp spans
 * neighbouring filters, which share their input (or, if depthwise, read neighbouring channels). */
#include "kernels/conv/conv_cuda_args.h"
#include "kernels/cuda/activation.cuh"
#include "kernels/cuda/window.cuh"

template <class T> void convolve(const conv_args &args) {
    auto input = [&](int i) { return static_cast<const T *>(args.tensors.inputs[i]); };
    for_each_index(args.residual.count, [&](int64_t index) {
        int64_t pixel = index, filter = peel(pixel, args.filters);
        int64_t group = cuda_divide(filter, &args.filters_per_group);
        const T *x = input(PRODUCT_INPUT) + group * args.channels_per_group;
        const T *w = input(PRODUCT_WEIGHT) + filter * args.filter_stride;

        T sum = 0;
        placed_window(args.window, pixel).for_each_tap([&](int64_t input_pixel, int64_t tap) {
            const T *values = x + input_pixel * args.channels;
            const T *weights = w + tap * args.tap_stride;
#pragma unroll 4
            for (int64_t c = 0; c < args.channels_per_group; c++) {
                sum += values[c] * weights[c * args.channel_stride];
            }
        });
        if (input(PRODUCT_BIAS)) sum += input(PRODUCT_BIAS)[filter * args.bias_stride];
        if (input(PRODUCT_RESIDUAL)) {
            sum += input(PRODUCT_RESIDUAL)[locate<2>(args.residual, index).of[1]];
        }
        store(args.tensors.output, index, activate(splat<T, 1>(sum), args.activation));
    });
}

LARGE_KERNEL weir_conv(const conv_args args) {
    convolve<float>(args);
}

KERNEL weir_conv_float64(const conv_args args) {
    convolve<double>(args);
}
