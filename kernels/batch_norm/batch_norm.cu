/* Batch norm and its gradient, on rows of channels. Each is three launches: blocks summarise parts
 * of the rows, the parts are merged in a fixed order, and the result is applied. In all of them
 * threadIdx.x runs along the channels, and threadIdx.y and blockIdx.y down the rows. */
#include "kernels/batch_norm/batch_norm_cuda_args.h"
#include "kernels/cuda/common.cuh"

/* Calls body(first of WIDTH channels, whether they exist). The whole block must reach each
 * merge_down_block, so threads past the last channel come too, and must touch no memory. */
template <int WIDTH, class Body> void for_each_column(const batch_norm_args &args, Body body) {
    int64_t span = blockDim.x * WIDTH;
#pragma unroll 1
    for (int64_t first = blockIdx.x * span; first < args.channels; first += gridDim.x * span) {
        int64_t channel = first + threadIdx.x * WIDTH;
        body(channel, channel < args.channels);
    }
}

inline int64_t first_row() {
    return blockIdx.y * blockDim.y + threadIdx.y;
}

/* Calls body(offset) for this thread's share of a column. */
template <class Body> void go_down(int64_t rows, int64_t channels, int64_t channel, Body body) {
    int64_t step = gridDim.y * blockDim.y * channels, end = rows * channels;
#pragma unroll 4
    for (int64_t at = first_row() * channels + channel; at < end; at += step) body(at);
}

/* Chan's formula, which does not subtract large squares. */
inline channel_moments merge(channel_moments a, channel_moments b) {
    if (b.count == 0) return a;
    float count = a.count + b.count, share = b.count / count, gap = b.mean - a.mean;
    return {count, a.mean + gap * share, a.squares + b.squares + gap * (gap * a.count * share)};
}

inline channel_slopes merge(channel_slopes a, channel_slopes b) {
    return {a.plain + b.plain, a.centred + b.centred};
}

/* Leaves the merger of each column's summaries with its thread of threadIdx.y 0. */
template <class Summary, int WIDTH> void merge_down_block(Summary (&own)[WIDTH]) {
    __shared__ Summary passed[WIDTH][CUDA_BLOCK];
    unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (unsigned half = CUDA_BLOCK / 2; half >= blockDim.x; half /= 2) {
        if (thread >= half && thread < 2 * half) {
            for (int i = 0; i < WIDTH; i++) passed[i][thread] = own[i];
        }
        __syncthreads();
        if (thread < half) {
            for (int i = 0; i < WIDTH; i++) own[i] = merge(own[i], passed[i][thread + half]);
        }
    }
    __syncthreads(); /* The next call writes where this one has read. */
}

/* The first launch. summarise(channel, summaries) covers this thread's rows. */
template <class Summary, int WIDTH, class Summarise>
void summarise_part(const batch_norm_args &args, Summarise summarise) {
    for_each_column<WIDTH>(args, [&](int64_t channel, bool exists) {
        Summary own[WIDTH] = {};
        if (exists && first_row() < args.rows) summarise(channel, own);
        merge_down_block(own);
        if (!exists || threadIdx.y > 0) return;
        Summary *part = static_cast<Summary *>(args.tensors.parts) + blockIdx.y * args.channels;
        for (int i = 0; i < WIDTH; i++) part[channel + i] = own[i];
    });
}

/* The second launch, whose rows are the parts. It ends with finish(channel, summary). */
template <class Summary, class Finish>
void merge_parts(const batch_norm_args &args, Finish finish) {
    const Summary *parts = static_cast<const Summary *>(args.tensors.parts);
    for_each_column<1>(args, [&](int64_t channel, bool exists) {
        Summary own[1] = {};
        go_down(exists ? args.parts : 0, args.channels, channel,
                [&](int64_t at) { own[0] = merge(own[0], parts[at]); });
        merge_down_block(own);
        if (exists && threadIdx.y == 0) finish(channel, own[0]);
    });
}

/* From a list with an element for each channel, which need not be aligned. */
template <int WIDTH> pack<float, WIDTH> of_channels(const float *list, int64_t channel) {
    pack<float, WIDTH> values;
    for (int i = 0; i < WIDTH; i++) values.lane[i] = list[channel + i];
    return values;
}

inline float deviation_of(const batch_norm_args &args, int64_t channel) {
    return sqrtf(args.tensors.variance[channel] + args.attrs.epsilon);
}

/* x is read once. A thread sums distances from its own first row, which keeps the squares small. */
template <int WIDTH> void find_moments(const batch_norm_args &args) {
    using values = pack<float, WIDTH>;
    summarise_part<channel_moments, WIDTH>(args, [&](int64_t channel, channel_moments *own) {
        values origin = load<float, WIDTH>(args.tensors.x, first_row() * args.channels + channel);
        values sums = {}, squares = {};
        unsigned count = 0;
        go_down(args.rows, args.channels, channel, [&](int64_t at) {
            values gaps = map(load<float, WIDTH>(args.tensors.x, at), origin, minus());
            sums = map(sums, gaps, plus());
            squares = map(squares, gaps, [](float sum, float gap) { return sum + gap * gap; });
            count++;
        });
        for (int i = 0; i < WIDTH; i++) {
            float gap = sums.lane[i] / count;
            own[i] = {float(count), origin.lane[i] + gap,
                      greater()(squares.lane[i] - gap * sums.lane[i], 0.0f)};
        }
    });
}

KERNEL weir_batch_norm_merge(const batch_norm_args args) {
    merge_parts<channel_moments>(args, [&](int64_t channel, channel_moments all) {
        args.tensors.mean[channel] = all.mean;
        args.tensors.variance[channel] = all.squares / args.divisor;
    });
}

template <int WIDTH> void normalise(const batch_norm_args &args) {
    using values = pack<float, WIDTH>;
    const batch_norm_tensors &tensors = args.tensors;
    for_each_column<WIDTH>(args, [&](int64_t channel, bool exists) {
        if (!exists) return;
        values mean = of_channels<WIDTH>(tensors.mean, channel);
        values bias = of_channels<WIDTH>(tensors.bias, channel);
        values factor = of_channels<WIDTH>(tensors.scale, channel);
        for (int i = 0; i < WIDTH; i++) factor.lane[i] /= deviation_of(args, channel + i);
        go_down(args.rows, args.channels, channel, [&](int64_t at) {
            values y = load<float, WIDTH>(tensors.x, at), residual = {};
            if (tensors.residual) residual = load<float, WIDTH>(tensors.residual, at);
            for (int i = 0; i < WIDTH; i++) {
                float sum =
                    (y.lane[i] - mean.lane[i]) * factor.lane[i] + bias.lane[i] + residual.lane[i];
                y.lane[i] = args.attrs.rectifies && sum < 0 ? 0 : sum;
            }
            store(tensors.result, at, y);
        });
    });
}

template <int WIDTH> pack<float, WIDTH> gated_dy(const batch_norm_tensors &tensors, int64_t at) {
    pack<float, WIDTH> dy = load<float, WIDTH>(tensors.dy, at);
    if (!tensors.gate) return dy;
    return map(dy, load<float, WIDTH>(tensors.gate, at),
               [](float slope, float gate) { return gate > 0 ? slope : 0; });
}

template <int WIDTH> void find_slopes(const batch_norm_args &args) {
    using values = pack<float, WIDTH>;
    summarise_part<channel_slopes, WIDTH>(args, [&](int64_t channel, channel_slopes *own) {
        values mean = of_channels<WIDTH>(args.tensors.mean, channel);
        go_down(args.rows, args.channels, channel, [&](int64_t at) {
            values x = load<float, WIDTH>(args.tensors.x, at),
                   dy = gated_dy<WIDTH>(args.tensors, at);
            for (int i = 0; i < WIDTH; i++) {
                own[i].plain += dy.lane[i];
                own[i].centred += dy.lane[i] * (x.lane[i] - mean.lane[i]);
            }
        });
    });
}

KERNEL weir_batch_norm_grad_merge(const batch_norm_args args) {
    merge_parts<channel_slopes>(args, [&](int64_t channel, channel_slopes all) {
        args.tensors.dbias[channel] = all.plain;
        args.tensors.dscale[channel] = all.centred / deviation_of(args, channel);
    });
}

template <int WIDTH> void differentiate(const batch_norm_args &args) {
    using values = pack<float, WIDTH>;
    const batch_norm_tensors &tensors = args.tensors;
    for_each_column<WIDTH>(args, [&](int64_t channel, bool exists) {
        if (!exists) return;
        values mean = of_channels<WIDTH>(tensors.mean, channel), factor, level, tilt;
        for (int i = 0; i < WIDTH; i++) {
            float deviation = deviation_of(args, channel + i);
            factor.lane[i] = tensors.scale[channel + i] / deviation;
            level.lane[i] = tensors.dbias[channel + i] / args.divisor;
            tilt.lane[i] = tensors.dscale[channel + i] / (args.divisor * deviation);
        }
        go_down(args.rows, args.channels, channel, [&](int64_t at) {
            values x = load<float, WIDTH>(tensors.x, at), dx = gated_dy<WIDTH>(tensors, at);
            for (int i = 0; i < WIDTH; i++) {
                float shared = level.lane[i] + (x.lane[i] - mean.lane[i]) * tilt.lane[i];
                dx.lane[i] = (dx.lane[i] - shared) * factor.lane[i];
            }
            store(tensors.result, at, dx);
        });
    });
}

#define KERNELS(name, WIDTH, summarise, apply)                                                     \
    LARGE_KERNEL weir_##name##_parts_x##WIDTH(const batch_norm_args args) {                        \
        summarise<WIDTH>(args);                                                                    \
    }                                                                                              \
    LARGE_KERNEL weir_##name##_apply_x##WIDTH(const batch_norm_args args) {                        \
        apply<WIDTH>(args);                                                                        \
    }
KERNELS(batch_norm, 1, find_moments, normalise)
KERNELS(batch_norm, 4, find_moments, normalise)
KERNELS(batch_norm_grad, 1, find_slopes, differentiate)
KERNELS(batch_norm_grad, 4, find_slopes, differentiate)
