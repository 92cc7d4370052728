/* Exact products of bytes, in 32-bit integers. */
#include "kernels/cuda/activation.cuh"
#include "kernels/cuda/window.cuh"
#include "kernels/quantized_matmul/quantized_matmul_cuda_args.h"

inline int32_t byte_at(const quantized_operand &operand, int64_t offset) {
    uint8_t byte = static_cast<const uint8_t *>(operand.address)[offset];
    return operand.dtype == WEIR_INT8 ? int32_t(int8_t(byte)) : int32_t(byte);
}

inline int32_t zero_point(const quantized_operand &zeros, int64_t channel) {
    return zeros.address ? byte_at(zeros, channel * zeros.channel_step) : 0;
}

template <class T> T of_channel(const quantized_operand &list, int64_t channel) {
    return static_cast<const T *>(list.address)[channel * list.channel_step];
}

/* Scaling and adding are never fused, so that results which are quantised again round as the CPU's
 * do. */
inline void finish(const quantized_tensors &tensors, int64_t index, int64_t channel, uint32_t sum) {
    const quantized_operand &bias = tensors.inputs[PRODUCT_BIAS];
    const quantized_operand &scale = tensors.inputs[QUANTIZED_SCALE];
    if (bias.dtype == WEIR_INT32) sum += of_channel<uint32_t>(bias, channel);
    if (!scale.address) return store(tensors.output, index, splat<uint32_t, 1>(sum));
    float value = __fmul_rn(float(int32_t(sum)), of_channel<float>(scale, channel));
    if (bias.dtype == WEIR_FLOAT32) value += of_channel<float>(bias, channel);
    if (auto residual = static_cast<const float *>(tensors.inputs[PRODUCT_RESIDUAL].address)) {
        value += residual[locate<2>(tensors.residual, index).of[1]];
    }
    store(tensors.output, index, activate(splat<float, 1>(value), tensors.activation));
}

constexpr int DEPTH = 16; /* Of a slice of the operands in shared memory. */
constexpr int SHARE = 4;  /* A thread makes this many rows and columns of its block's tile. */
constexpr int STRIPS = QUANTIZED_TILE / SHARE;
static_assert(STRIPS * STRIPS == CUDA_BLOCK);

using strip = pack<int32_t, SHARE>;
/* The extra strip spreads a column over the banks. */
using slice = strip[DEPTH][STRIPS + 1];

/* Where a block's tile begins. */
struct tile_place {
    offsets<3> matrix;
    int64_t row, column;
};

/* Less their zero points. Neighbouring threads read neighbouring addresses. */
inline void read_slices(const quantized_matmul_args &args, const tile_place &tile, int64_t first,
                        slice &a, slice &b) {
    const quantized_operand *inputs = args.tensors.inputs;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < QUANTIZED_TILE * DEPTH; i += CUDA_BLOCK) {
        unsigned line = i / DEPTH, k = i % DEPTH;
        int64_t row = tile.row + line;
        a[k][line / SHARE].lane[line % SHARE] =
            row < args.rows && first + k < args.depth
                ? byte_at(inputs[PRODUCT_INPUT], tile.matrix.of[1] + row * args.depth + first + k) -
                      zero_point(inputs[QUANTIZED_INPUT_ZERO], 0)
                : 0;
        line = i % QUANTIZED_TILE, k = i / QUANTIZED_TILE;
        int64_t column = tile.column + line;
        b[k][line / SHARE].lane[line % SHARE] =
            column < args.columns && first + k < args.depth
                ? byte_at(inputs[PRODUCT_WEIGHT],
                          tile.matrix.of[2] + (first + k) * args.columns + column) -
                      zero_point(inputs[QUANTIZED_WEIGHT_ZERO], column)
                : 0;
    }
}

LARGE_KERNEL weir_quantized_matmul(const quantized_matmul_args args) {
    __shared__ slice a, b;
    const unsigned down = threadIdx.x / STRIPS, across = threadIdx.x % STRIPS;
    const int64_t tiles = args.matrices.count * args.tiles_down.value * args.tiles_across.value;
    for (int64_t index = blockIdx.x; index < tiles; index += gridDim.x) {
        int64_t product = index;
        tile_place tile;
        tile.column = peel(product, args.tiles_across) * QUANTIZED_TILE;
        tile.row = peel(product, args.tiles_down) * QUANTIZED_TILE;
        tile.matrix = locate<3>(args.matrices, product);
        const int64_t row = tile.row + down * SHARE, column = tile.column + across * SHARE;
        const bool has_work = row < args.rows && column < args.columns;

        uint32_t sums[SHARE][SHARE] = {};
        for (int64_t first = 0; first < args.depth; first += DEPTH) {
            read_slices(args, tile, first, a, b);
            __syncthreads();
#pragma unroll 4
            for (int k = 0; has_work && k < DEPTH; k++) {
                strip left = a[k][down], right = b[k][across];
                for (int i = 0; i < SHARE; i++) {
                    for (int j = 0; j < SHARE; j++) sums[i][j] += left.lane[i] * right.lane[j];
                }
            }
            __syncthreads();
        }
#pragma unroll
        for (int i = 0; i < SHARE * SHARE; i++) {
            int64_t y = row + i / SHARE, x = column + i % SHARE;
            if (y >= args.rows || x >= args.columns) continue;
            finish(args.tensors, tile.matrix.of[0] + y * args.columns + x, x,
                   sums[i / SHARE][i % SHARE]);
        }
    }
}

/* Each thread makes one element. */
LARGE_KERNEL weir_quantized_conv(const quantized_conv_args args) {
    const quantized_operand *inputs = args.tensors.inputs;
    for_each_index(args.tensors.residual.count, [&](int64_t index) {
        int64_t pixel = index, filter = peel(pixel, args.filters);
        int64_t first = cuda_divide(filter, &args.filters_per_group) * args.channels_per_group;
        int32_t x_zero = zero_point(inputs[QUANTIZED_INPUT_ZERO], 0);
        int32_t w_zero = zero_point(inputs[QUANTIZED_WEIGHT_ZERO], filter);
        uint32_t sum = 0;
        placed_window(args.window, pixel).for_each_tap([&](int64_t input_pixel, int64_t tap) {
            int64_t x = input_pixel * args.channels + first;
            int64_t w = filter * args.channels_per_group * args.taps + tap;
#pragma unroll 1
            for (int64_t c = 0; c < args.channels_per_group; c++, w += args.taps) {
                sum += (byte_at(inputs[PRODUCT_INPUT], x + c) - x_zero) *
                       (byte_at(inputs[PRODUCT_WEIGHT], w) - w_zero);
            }
        });
        finish(args.tensors, index, filter, sum);
    });
}
