#include "kernels/cuda/rows.cuh"
#include "kernels/softmax/softmax_cuda_args.h"

template <int WIDTH> void softmax_grad(const softmax_args &args) {
    using floats = pack<float, WIDTH>;
    const int64_t *strides = args.along.axes[0].strides;
    const bool is_log = args.attrs.log;
    for_each_row(args.rows.count, [&](int64_t index, bool exists) {
        offsets<3> row_at = locate<3>(args.rows, index);
        auto load_input = [&](int input, int64_t i) {
            int64_t stride = strides[1 + input];
            return load<float, WIDTH>(args.tensors.inputs[input], row_at.of[1 + input] + i * stride,
                                      stride);
        };
        auto load_dy = [&](int64_t i) { return load_input(0, i); };
        cached_row<float, WIDTH, decltype(load_dy)> row(exists ? args.along.count : 0, load_dy);

        float sum = 0;
        row.for_each([&](floats dy, int64_t i) {
            for (float term : (is_log ? dy : map(dy, load_input(1, i), times())).lane) sum += term;
        });
        sum = group_reduce(sum, plus());
        row.for_each([&](floats given, int64_t i) {
            floats dx = map(given, load_input(1, i), [&](float dy, float y) {
                return (is_log ? dy - expf(y) * sum : y * (dy - sum)) * args.attrs.scale;
            });
            store(args.tensors.output, row_at.of[0] + i * strides[0], dx);
        });
    });
}

KERNEL weir_softmax_grad_x1(const softmax_args args) {
    softmax_grad<1>(args);
}

LARGE_KERNEL weir_softmax_grad_x4(const softmax_args args) {
    softmax_grad<CUDA_VECTOR>(args);
}
