#include "kernels/cuda/common.cuh"
#include "kernels/resample/resample_args.h"

KERNEL weir_resample_table(const resample_args args) {
#pragma unroll 1
    for (int i = 0; i < args.geometry.rank; i++) {
        const resample_axis &axis = args.geometry.axes[i];
        for_each_index(axis.taps ? axis.output : 0, [&](int64_t output) {
            resample_list_taps(&args.geometry, &axis, output, args.table);
        });
    }
}

/* Stores the fill, or else value_of(number of the cell, offset of the first input, offset in the
 * cell). */
template <class T, int WIDTH, class Value>
void for_each_output(const resample_args &args, Value value_of) {
    const resample_geometry &geometry = args.geometry;
    for_each_index(args.count, [&](int64_t index) {
        int64_t rest = index, within = peel(rest, args.cell) * WIDTH, offset = 0;
        const int64_t cell = rest;
        bool is_fill = false;
#pragma unroll 1
        for (int i = geometry.rank - 1; i >= 0; i--) {
            int64_t source = resample_source(&geometry, &geometry.axes[i],
                                             peel(rest, args.outputs[i]), args.table);
            is_fill |= source < 0;
            offset += source * geometry.axes[i].stride;
        }
        store(args.tensors.output, index * WIDTH,
              is_fill ? load<T, WIDTH>(args.tensors.inputs[RESAMPLE_FILL], 0, 0)
                      : value_of(cell, offset, within));
    });
}

template <class T, int WIDTH> void move(const resample_args &args) {
    for_each_output<T, WIDTH>(args, [&](int64_t, int64_t offset, int64_t within) {
        return load<T, WIDTH>(args.tensors.inputs[RESAMPLE_INPUT], offset + within);
    });
}

/* The last axis is always a resized one. */
template <int WIDTH> void blend(const resample_args &args) {
    const int last = args.geometry.rank - 1;
    const resample_axis &axis = args.geometry.axes[last];
    for_each_output<float, WIDTH>(args, [&](int64_t cell, int64_t, int64_t within) {
        const resample_tap *taps =
            args.table + axis.table + peel(cell, args.outputs[last]) * axis.taps;
        pack<float, WIDTH> sums = splat<float, WIDTH>(0.0f);
#pragma unroll 1
        for (int64_t i = 0; i < args.outer_taps; i++) {
            /* A list of positions would not stay in registers, so they are peeled anew. */
            resample_tap row = {0, 1};
            int64_t rest = cell, number = i;
#pragma unroll 1
            for (int outer = last - 1; outer >= 0; outer--) {
                resample_join_axis(&args.geometry.axes[outer], peel(rest, args.outputs[outer]),
                                   args.table, &number, &row);
            }
#pragma unroll 1
            for (int64_t j = 0; j < axis.taps; j++) {
                int64_t offset = row.index + taps[j].index * axis.stride + within;
                float weight = row.weight * taps[j].weight;
                sums = map(sums, load<float, WIDTH>(args.tensors.inputs[RESAMPLE_INPUT], offset),
                           [&](float sum, float value) { return sum + weight * value; });
            }
        }
        return sums;
    });
}

#define MOVE(bytes, T)                                                                             \
    KERNEL weir_move_##bytes##_x1(const resample_args args) {                                      \
        move<T, 1>(args);                                                                          \
    }                                                                                              \
    KERNEL weir_move_##bytes##_x4(const resample_args args) {                                      \
        move<T, CUDA_VECTOR>(args);                                                                \
    }
FOR_EACH_ELEMENT_SIZE(MOVE)

KERNEL weir_blend_x1(const resample_args args) {
    blend<1>(args);
}

KERNEL weir_blend_x4(const resample_args args) {
    blend<CUDA_VECTOR>(args);
}
