/* Direct gradients of a convolution, for whatever cuDNN declines. Each thread makes one sum, and a
 * warp spans neighbouring channels. */
#include "kernels/conv_grad/conv_grad_cuda_args.h"
#include "kernels/cuda/reverse_window.cuh"

inline const float *input(const conv_grad_args &args, int index) {
    return static_cast<const float *>(args.tensors.inputs[index]);
}

inline float *output(const conv_grad_args &args) {
    return static_cast<float *>(args.tensors.output);
}

LARGE_KERNEL weir_conv_grad_input(const conv_grad_args args) {
    const int64_t filter_stride = args.channels_per_group.value * args.taps.value;
    for_each_index(args.count, [&](int64_t index) {
        int64_t pixel = index, group = peel(pixel, args.channels);
        int64_t channel = peel(group, args.channels_per_group);
        int64_t first_filter = group * args.filters_per_group.value;

        float sum = 0;
        window_readers(args.window, pixel).for_each([&](int64_t output_pixel, int64_t tap) {
            const float *dy = input(args, 0) + output_pixel * args.filters.value + first_filter;
            const float *w =
                input(args, 1) + first_filter * filter_stride + channel * args.taps.value + tap;
#pragma unroll 4
            for (int64_t k = 0; k < args.filters_per_group.value; k++) {
                sum += dy[k] * w[k * filter_stride];
            }
        });
        output(args)[index] = input(args, 2) ? sum + input(args, 2)[index] : sum;
    });
}

/* The input pixel that a window reads `reach` from its start, or -1 if that is padding. */
inline int64_t pixel_read(const cuda_window &window, int64_t pixel, const int64_t *reach) {
    int64_t within_image = 0, stride = 1;
    bool is_inside = true;
#pragma unroll
    for (int i = MAX_SPATIAL_RANK - 1; i >= 0; i--) {
        const cuda_window_axis &axis = window.axes[i];
        int64_t at = peel(pixel, axis.positions) * axis.stride + reach[i];
        is_inside &= at >= 0 && at < axis.extent;
        within_image += (is_inside ? at : 0) * stride;
        stride *= axis.extent;
    }
    return is_inside ? pixel * stride + within_image : -1;
}

/* Layer i of the grid sums part i, into the ith row-major filter of the output. */
LARGE_KERNEL weir_conv_grad_weight(const conv_grad_args args) {
    const cuda_window &window = args.window.forward;
    const int64_t first = blockIdx.y * args.part_length;
    const int64_t end = min(first + args.part_length, args.pixels);
    for_each_index(args.count, [&](int64_t tap) {
        int64_t channel = peel(tap, args.channels_per_group), filter = peel(tap, args.filters);
        int64_t group = cuda_divide(filter, &args.filters_per_group);
        int64_t at = (filter * args.channels_per_group.value + channel) * args.taps.value + tap;
        channel += group * args.channels_per_group.value;
        int64_t reach[MAX_SPATIAL_RANK];
#pragma unroll
        for (int i = MAX_SPATIAL_RANK - 1; i >= 0; i--) {
            const cuda_window_axis &axis = window.axes[i];
            reach[i] = peel(tap, args.sizes[i]) * axis.dilation.value - axis.pad_begin;
        }

        float sum = 0;
#pragma unroll 1
        for (int64_t pixel = first; pixel < end; pixel++) {
            int64_t read = pixel_read(window, pixel, reach);
            if (read < 0) continue;
            sum += input(args, 0)[pixel * args.filters.value + filter] *
                   input(args, 1)[read * args.channels.value + channel];
        }
        output(args)[blockIdx.y * args.count + at] = sum;
    });
}

KERNEL weir_sum_parts(const conv_grad_args args) {
    for_each_index(args.count, [&](int64_t index) {
        float sum = 0;
#pragma unroll 4
        for (int64_t part = 0; part < args.parts; part++) {
            sum += input(args, 0)[part * args.count + index];
        }
        output(args)[index] = sum;
    });
}
