#include "kernels/determinant/determinant.h"

#include <math.h>

#include "kernels/determinant/determinant_args.h"
#include "kernels/element.h"

/* Gaussian elimination, with the largest of each column as its pivot. A NaN counts as that. */
static double eliminate(double matrix[][DETERMINANT_MAX_SIDE], int64_t side) {
    double product = 1;
    for (int64_t step = 0; step < side; step++) {
        int64_t best = step;
        for (int64_t row = step + 1; row < side; row++) {
            double size = fabs(matrix[row][step]);
            if (size > fabs(matrix[best][step]) || isnan(size)) best = row;
        }
        for (int64_t column = step; column < side; column++) {
            double held = matrix[best][column];
            matrix[best][column] = matrix[step][column];
            matrix[step][column] = held;
        }
        double pivot = matrix[step][step];
        product *= best == step ? pivot : -pivot;
        for (int64_t row = step + 1; row < side; row++) {
            double factor = pivot == 0 ? 0 : matrix[row][step] / pivot;
            for (int64_t column = step + 1; column < side; column++) {
                matrix[row][column] -= factor * matrix[step][column];
            }
        }
    }
    return product;
}

weir_status determinant_reference(const op_call *call, const void *const *inputs,
                                  void *const *outputs) {
    const tensor_desc *x = &call->inputs[0], *y = &call->outputs[0];
    const int64_t side = x->dims[y->rank];
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        double matrix[DETERMINANT_MAX_SIDE][DETERMINANT_MAX_SIDE];
        for (int64_t row = 0; row < side; row++) {
            int64_t first = desc_offset(x, index) + row * x->strides[y->rank];
            elements_double((element_run){x->dtype, first, x->strides[y->rank + 1], side},
                            inputs[0], matrix[row]);
        }
        element_set_double(y->dtype, outputs[0], desc_offset(y, index), eliminate(matrix, side));
    } while (desc_next_index(y, index));
    return WEIR_OK;
}
