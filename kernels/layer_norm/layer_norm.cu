#include "kernels/layer_norm/layer_norm_cuda_args.h"
#include "kernels/layer_norm/moments.cuh"

template <class T, int WIDTH> void layer_norm(const layer_norm_args &args) {
    const void *const *inputs = args.tensors.inputs;
    T length = T(args.along.count * WIDTH);
    for_each_row(args.rows.count, [&](int64_t index, bool exists) {
        offsets<4> row_at = locate<4>(args.rows, index);
        auto load_x = [&](int64_t i) {
            return load<T, WIDTH>(inputs[0], row_at.of[1] + i * WIDTH);
        };
        cached_row<T, WIDTH, decltype(load_x)> row(exists ? args.along.count : 0, load_x);
        const row_moments<T> normalise(row, length, args.epsilon);

        row.for_each([&](pack<T, WIDTH> values, int64_t i) {
            offsets<4> at = locate<4>(args.along, i);
            auto load_operand = [&](int operand) {
                return load<T, WIDTH>(inputs[operand - 1], row_at.of[operand] + at.of[operand],
                                      args.along.axes[0].strides[operand]);
            };
            values = map(values, normalise);
            if (inputs[1]) values = map(values, load_operand(2), times());
            if (inputs[2]) values = map(values, load_operand(3), plus());
            store(args.tensors.output, row_at.of[0] + i * WIDTH, values);
        });
    });
}

KERNEL weir_layer_norm_float32_x1(const layer_norm_args args) {
    layer_norm<float, 1>(args);
}

LARGE_KERNEL weir_layer_norm_float32_x4(const layer_norm_args args) {
    layer_norm<float, CUDA_VECTOR>(args);
}

LARGE_KERNEL weir_layer_norm_float64_x1(const layer_norm_args args) {
    layer_norm<double, 1>(args);
}
