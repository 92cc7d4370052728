#include "tests/kernels/conformance/trial.h"

#include "kernels/determinant/determinant_args.h"
#include "kernels/rules.h"

static void generate_determinant(trial *trial) {
    int64_t side = trial->number % 10 == 9 ? DETERMINANT_MAX_SIDE : pick(trial, 0, 9);
    tensor_desc x = {
        .dtype = nth_dtype_of(TYPES_REAL, trial->number / 3), 3, {pick(trial, 1, 3), side, side}};
    set_input(trial, 0, &x, -0.5, 0.5);
    /* Both types are eliminated in float64. Rounding there grows with the matrix's condition. */
    trial->relative = x.dtype == WEIR_FLOAT32 ? 1.2e-7 : 1e-3;
}

CONFORMANCE(determinant, OP_DETERMINANT, 30, 20)
