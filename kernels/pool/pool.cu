#include "kernels/cuda/window.cuh"
#include "kernels/pool/pool_cuda_args.h"

template <int WIDTH> void pool(const pool_args &args) {
    for_each_index(args.count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels);
        placed_window window(args.window, pixel);
        bool is_max = args.kind == POOL_MAX;
        pack<float, WIDTH> total = splat<float, WIDTH>(is_max ? -FLOAT_INFINITY : 0.0f);
        window.for_each_tap([&](int64_t input_pixel, int64_t) {
            int64_t offset = (input_pixel * args.channels.value + channel) * WIDTH;
            pack<float, WIDTH> values = load<float, WIDTH>(args.tensors.inputs[0], offset);
            total = is_max ? map(total, values, greater()) : map(total, values, plus());
        });
        if (args.kind == POOL_AVERAGE) {
            float taps = window.count_taps(args.count_pads);
            total = map(total, [=](float sum) { return sum / taps; });
        }
        store(args.tensors.output, index * WIDTH, total);
    });
}

KERNEL weir_pool_x1(const pool_args args) {
    pool<1>(args);
}

KERNEL weir_pool_x4(const pool_args args) {
    pool<CUDA_VECTOR>(args);
}

KERNEL weir_pool_index(const pool_args args) {
    const float *x = static_cast<const float *>(args.tensors.inputs[0]);
    const cuda_window_axis *axes = args.window.axes;
    const int64_t channels = args.channels.value,
                  plane = axes[0].extent * axes[1].extent * axes[2].extent;
    for_each_index(args.count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels), best = -1;
        placed_window window(args.window, pixel);
        float highest = 0.0f;
        window.for_each_tap([&](int64_t input_pixel, int64_t) {
            float value = x[input_pixel * channels + channel];
            if (best >= 0 && !(value > highest)) return;
            highest = value;
            best = input_pixel + (window.image * (channels - 1) + channel) * plane;
        });
        static_cast<int64_t *>(args.tensors.output)[index] = best;
    });
}
