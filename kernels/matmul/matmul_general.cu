/* Products of float64 or integers. A tile is one element, and a thread makes it. */
#include "kernels/cuda/types.cuh"
#include "kernels/matmul/matmul_cuda_args.h"

template <class T> void multiply(const matmul_args &args) {
    const matmul_geometry &geometry = args.geometry;
    const int64_t *down = geometry.row_strides, *across = geometry.column_strides;
    auto read = [&](int input, int64_t at) {
        return read_wide<T>(args.dtype, args.tensors.inputs[input], at);
    };
    for_each_index(geometry.batch.count * geometry.m * geometry.n, [&](int64_t index) {
        int64_t column = peel(index, args.tiles_across), row = peel(index, args.tiles_down);
        offsets<MATMUL_OPERANDS> at = locate<MATMUL_OPERANDS>(geometry.batch, index);
        auto offset = [&](int operand, int64_t i, int64_t j) {
            return at.of[operand] + i * down[operand] + j * across[operand];
        };
        T sum = 0;
#pragma unroll 1
        for (int64_t k = 0; k < geometry.k; k++) {
            sum = plus()(sum, times()(read(PRODUCT_INPUT, offset(MATMUL_A, row, k)),
                                      read(PRODUCT_WEIGHT, offset(MATMUL_B, k, column))));
        }
        sum = times()(sum, T(args.attrs.alpha));
        if (args.tensors.inputs[PRODUCT_BIAS]) {
            sum = plus()(sum, read(PRODUCT_BIAS, column * args.bias_stride));
        }
        if (args.tensors.inputs[PRODUCT_RESIDUAL]) {
            sum = plus()(sum, read(PRODUCT_RESIDUAL, offset(MATMUL_RESIDUAL, row, column)));
        }
        write_narrow(args.dtype, args.tensors.output, offset(MATMUL_OUTPUT, row, column), sum);
    });
}

KERNEL weir_matmul_real(const matmul_args args) {
    multiply<double>(args);
}

KERNEL weir_matmul_integer(const matmul_args args) {
    multiply<int64_t>(args);
}
