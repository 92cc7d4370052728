/* The reference's elimination. A block takes a matrix, and a thread one of its columns. */
#include "kernels/cuda/types.cuh"
#include "kernels/determinant/determinant_args.h"

KERNEL weir_determinant(const determinant_args args) {
    __shared__ double matrix[DETERMINANT_MAX_SIDE][DETERMINANT_MAX_SIDE];
    const int side = args.side, column = threadIdx.x;
    for (int64_t index = blockIdx.x; index < args.count; index += gridDim.x) {
        __syncthreads(); /* The previous matrix may still have readers. */
        for (int row = 0; column < side && row < side; row++) {
            int64_t at = (index * side + row) * side + column;
            matrix[row][column] = read_wide<double>(args.dtype, args.tensors.inputs[0], at);
        }
        double product = 1;
        for (int step = 0; step < side; step++) {
            __syncthreads();
            if (column < step || column >= side) continue;
            int best = step;
            for (int row = step + 1; row < side; row++) {
                double size = fabs(matrix[row][step]);
                if (size > fabs(matrix[best][step]) || size != size) best = row;
            }
            const double pivot = matrix[best][step], above = matrix[best][column];
            product *= best == step ? pivot : -pivot;
            /* Row `step` takes the place of the best. Column `step`, which all read, is not
             * written. */
            for (int row = step + 1; column > step && row < side; row++) {
                const double *source = matrix[row == best ? step : row];
                matrix[row][column] =
                    source[column] - (pivot == 0 ? 0 : source[step] / pivot) * above;
            }
        }
        if (column == max(side - 1, 0))
            write_narrow(args.dtype, args.tensors.output, index, product);
    }
}
