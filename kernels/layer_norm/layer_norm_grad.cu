#include "kernels/layer_norm/layer_norm_cuda_args.h"
#include "kernels/layer_norm/moments.cuh"

enum { OUT, DY, X, SCALE };

template <int WIDTH> void layer_norm_grad(const layer_norm_args &args) {
    using floats = pack<float, WIDTH>;
    const void *const *inputs = args.tensors.inputs;
    const float length = float(args.along.count * WIDTH);
    for_each_row(args.rows.count, [&](int64_t index, bool exists) {
        offsets<4> row_at = locate<4>(args.rows, index);
        auto load_x = [&](int64_t i) {
            return load<float, WIDTH>(inputs[X - 1], row_at.of[X] + i * WIDTH);
        };
        cached_row<float, WIDTH, decltype(load_x)> row(exists ? args.along.count : 0, load_x);
        const row_moments<float> normalise(row, length, args.epsilon);

        /* Calls visit(the normalised x, dy, dy times the scale, offset in the outputs). */
        auto for_each_pack = [&](auto visit) {
            row.for_each([&](floats x, int64_t i) {
                offsets<4> at = locate<4>(args.along, i);
                auto load_operand = [&](int operand) {
                    return load<float, WIDTH>(inputs[operand - 1],
                                              row_at.of[operand] + at.of[operand],
                                              args.along.axes[0].strides[operand]);
                };
                floats dy = load_operand(DY);
                visit(map(x, normalise), dy,
                      inputs[SCALE - 1] ? map(dy, load_operand(SCALE), times()) : dy,
                      row_at.of[OUT] + i * WIDTH);
            });
        };
        float sum = 0, weighted_sum = 0;
        for_each_pack([&](floats normal, floats dy, floats scaled, int64_t at) {
            store(args.scale_terms, at, map(dy, normal, times()));
            for (int lane = 0; lane < WIDTH; lane++) {
                sum += scaled.lane[lane];
                weighted_sum += scaled.lane[lane] * normal.lane[lane];
            }
        });
        float mean = group_reduce(sum, plus()) / length;
        float slope = group_reduce(weighted_sum, plus()) / length;
        for_each_pack([&](floats normal, floats, floats scaled, int64_t at) {
            store(args.tensors.output, at, map(scaled, normal, [&](float g, float n) {
                      return (g - mean - n * slope) * normalise.inverse_deviation;
                  }));
        });
    });
}

LARGE_KERNEL weir_layer_norm_grad_x1(const layer_norm_args args) {
    layer_norm_grad<1>(args);
}

LARGE_KERNEL weir_layer_norm_grad_x4(const layer_norm_args args) {
    layer_norm_grad<CUDA_VECTOR>(args);
}
