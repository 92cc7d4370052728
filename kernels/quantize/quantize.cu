#include "kernels/cuda/rows.cuh"
#include "kernels/quantize/quantize_args.h"

template <class T, int WIDTH>
pack<T, WIDTH> operand(const quantize_args &args, const offsets<4> &at, int index) {
    const void *tensor = args.tensors.inputs[index];
    if (!tensor) return splat<T, WIDTH>(0);
    return load<T, WIDTH>(tensor, at.of[1 + index], args.walk.axes[0].strides[1 + index]);
}

template <class T, int WIDTH> void quantize(const quantize_args &args) {
    for_each_index(args.walk.count, [&](int64_t index) {
        offsets<4> at = locate<4>(args.walk, index);
        auto x = operand<float, WIDTH>(args, at, QUANTIZE_INPUT);
        auto scale = operand<float, WIDTH>(args, at, QUANTIZE_SCALE);
        auto y = operand<T, WIDTH>(args, at, QUANTIZE_ZERO);
        for (int i = 0; i < WIDTH; i++) {
            y.lane[i] =
                nearest_level(x.lane[i] / scale.lane[i], y.lane[i], {lowest<T>(), highest<T>()});
        }
        store(args.tensors.output, at.of[0], y);
    });
}

template <class T, int WIDTH> void dequantize(const quantize_args &args) {
    for_each_index(args.walk.count, [&](int64_t index) {
        offsets<4> at = locate<4>(args.walk, index);
        auto x = operand<T, WIDTH>(args, at, QUANTIZE_INPUT);
        auto y = operand<float, WIDTH>(args, at, QUANTIZE_SCALE);
        auto zero = operand<T, WIDTH>(args, at, QUANTIZE_ZERO);
        for (int i = 0; i < WIDTH; i++) y.lane[i] *= float(int64_t(x.lane[i]) - zero.lane[i]);
        store(args.tensors.output, at.of[0], y);
    });
}

#define CONVERSION(name, type)                                                                     \
    KERNEL weir_##name##_##type##_x1(const quantize_args args) {                                   \
        name<type##_t, 1>(args);                                                                   \
    }                                                                                              \
    KERNEL weir_##name##_##type##_x4(const quantize_args args) {                                   \
        name<type##_t, CUDA_VECTOR>(args);                                                         \
    }
#define BOTH_WAYS(type) CONVERSION(quantize, type) CONVERSION(dequantize, type)
BOTH_WAYS(uint8)
BOTH_WAYS(int8)
BOTH_WAYS(uint16)
BOTH_WAYS(int16)
CONVERSION(dequantize, int32)

/* A grid of one block writes the pair, and a larger one the range of each block's share. */
KERNEL weir_calibrate(const quantize_args args) {
    value_range range = {};
    for_each_index(args.walk.count, [&](int64_t index) {
        float x = load<float, 1>(args.tensors.inputs[0], locate<1>(args.walk, index).of[0]).lane[0];
        range = range_with(range, x, x);
    });
    range = {group_reduce(range.least, lesser()), group_reduce(range.most, greater())};
    if (threadIdx.x != 0) return;
    if (gridDim.x == 1) {
        calibrate_to(range, static_cast<float *>(args.tensors.output));
    } else {
        static_cast<value_range *>(args.tensors.output)[blockIdx.x] = range;
    }
}
