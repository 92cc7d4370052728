/* Each element of dx gathers from the windows that read it. For a maximum, an earlier launch notes
 * where each window's lies, so that x is searched once. */
#include "kernels/cuda/reverse_window.cuh"
#include "kernels/pool_grad/pool_grad_cuda_args.h"

template <int WIDTH> void find_maxima(const pool_grad_args &args) {
    for_each_index(args.dy_count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels);
        pack<float, WIDTH> highest = {};
        pack<uint32_t, WIDTH> winners = {};
        bool is_first = true;
        placed_window(args.window.forward, pixel).for_each_tap([&](int64_t input_pixel, int64_t) {
            int64_t offset = (input_pixel * args.channels.value + channel) * WIDTH;
            pack<float, WIDTH> values = load<float, WIDTH>(args.tensors.x, offset);
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                if (!is_first && !(values.lane[i] > highest.lane[i])) continue;
                highest.lane[i] = values.lane[i];
                winners.lane[i] = uint32_t(input_pixel);
            }
            is_first = false;
        });
        store(args.tensors.winners, index * WIDTH, winners);
    });
}

/* share(dy, its offset, its pixel, the pixel of dx) is what one window passes on. */
template <int WIDTH, class Share> void gather(const pool_grad_args &args, Share share) {
    for_each_index(args.dx_count, [&](int64_t index) {
        int64_t pixel = index, channel = peel(pixel, args.channels);
        pack<float, WIDTH> sum = {};
        window_readers(args.window, pixel).for_each([&](int64_t output_pixel, int64_t) {
            int64_t offset = (output_pixel * args.channels.value + channel) * WIDTH;
            pack<float, WIDTH> dy = load<float, WIDTH>(args.tensors.dy, offset);
            sum = map(sum, share(dy, offset, output_pixel, pixel), plus());
        });
        store(args.tensors.dx, index * WIDTH, sum);
    });
}

template <int WIDTH> void gather_won(const pool_grad_args &args) {
    gather<WIDTH>(args, [&](pack<float, WIDTH> dy, int64_t offset, int64_t, int64_t pixel) {
        pack<uint32_t, WIDTH> winners = load<uint32_t, WIDTH>(args.tensors.winners, offset);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            if (winners.lane[i] != uint32_t(pixel)) dy.lane[i] = 0;
        }
        return dy;
    });
}

template <int WIDTH> void gather_all(const pool_grad_args &args) {
    gather<WIDTH>(args, [&](pack<float, WIDTH> dy, int64_t, int64_t output_pixel, int64_t) {
        if (!args.averages) return dy;
        float taps = placed_window(args.window.forward, output_pixel).count_taps(args.count_pads);
        return map(dy, [=](float whole) { return whole / taps; });
    });
}

#define KERNELS(WIDTH)                                                                             \
    KERNEL weir_find_maxima_x##WIDTH(const pool_grad_args args) {                                  \
        find_maxima<WIDTH>(args);                                                                  \
    }                                                                                              \
    LARGE_KERNEL weir_max_pool_grad_x##WIDTH(const pool_grad_args args) {                          \
        gather_won<WIDTH>(args);                                                                   \
    }                                                                                              \
    LARGE_KERNEL weir_sum_pool_grad_x##WIDTH(const pool_grad_args args) {                          \
        gather_all<WIDTH>(args);                                                                   \
    }
KERNELS(1)
KERNELS(4)
