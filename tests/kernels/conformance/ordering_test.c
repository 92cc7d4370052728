/* Trials of the primitives that rank or accumulate along an axis. */
#include "tests/kernels/conformance/trial.h"

#include <math.h>

#include "kernels/element.h"
#include "kernels/rules.h"

/* In an integer tensor, the infinities become the type's ends. */
static const double specials[] = {INFINITY, -INFINITY, 0, -0.0, NAN, -NAN};

static weir_dtype pick_number(const trial *trial) {
    return nth_dtype_of(TYPES_NUMBER, trial->number % 2 ? trial->number / 2 : 0);
}

/* With ties, and half of the time with no NaN, which would win nearly every row. */
static void set_ranked_input(trial *trial, const tensor_desc *x, int64_t length) {
    set_input(trial, 0, x, -40, 40);
    if (one_in(trial, 2)) sprinkle(trial, 0, (const double[]){40, -40}, 2, 6);
    sprinkle(trial, 0, specials, one_in(trial, 2) ? 4 : COUNT_OF(specials), (int)length / 2 + 1);
}

static void generate_locate(trial *trial) {
    tensor_desc x = pick_shape(trial, pick_number(trial), 1);
    int axis = (int)pick(trial, -x.rank, x.rank - 1);
    trial->attrs.locate =
        (locate_attrs){axis, one_in(trial, 2), one_in(trial, 2), one_in(trial, 2)};
    if (trial->number % 20 == 18) x.dims[desc_axis(&x, axis)] = 0;
    set_ranked_input(trial, &x, x.dims[desc_axis(&x, axis)]);
}

static void generate_sort(trial *trial) {
    tensor_desc x = {.dtype = pick_number(trial), .rank = (int)pick(trial, 1, 3)};
    int axis = one_in(trial, 2) ? -1 : (int)pick(trial, -x.rank, x.rank - 1);
    trial->attrs.sort = (sort_attrs){axis, one_in(trial, 2), !one_in(trial, 3)};
    for (int i = 0; i < x.rank; i++) x.dims[i] = pick(trial, 1, 3);
    int64_t length = x.dims[desc_axis(&x, axis)] = pick_size(trial, trial->small ? 70 : 300);
    if (!trial->small && one_in(trial, 4)) length = x.dims[desc_axis(&x, axis)] = 300;
    set_ranked_input(trial, &x, length);
    if (one_in(trial, 4)) return;
    set_input(trial, 1, &(tensor_desc){.dtype = WEIR_INT64}, 1,
              one_in(trial, 2) ? 5 : (double)length + 1);
}

static void generate_accumulate(trial *trial) {
    tensor_desc x = pick_shape(trial, pick_number(trial), 1);
    accumulate_attrs *attrs = &trial->attrs.accumulate;
    int axis = (int)pick(trial, -x.rank, x.rank - 1);
    *attrs = (accumulate_attrs){axis, one_in(trial, 3), one_in(trial, 2), one_in(trial, 2)};
    double length = (double)x.dims[desc_axis(&x, axis)];
    if (!dtype_is_float(x.dtype)) {
        set_input_bits(trial, 0, &x);
    } else {
        set_input(trial, 0, &x, 0.99, 1.01);
        if (one_in(trial, 4)) sprinkle(trial, 0, specials, COUNT_OF(specials), (int)length + 1);
        /* Both types accumulate in float64, so float32 is rounded only once. */
        trial->relative = x.dtype == WEIR_FLOAT32 ? 1.2e-7 : 2.4e-7 * sqrt(length);
    }
    if (one_in(trial, 3)) {
        set_input(trial, 1, &(tensor_desc){.dtype = WEIR_INT32}, axis, axis);
        attrs->axis = 0;
    }
}

CONFORMANCE(locate, OP_LOCATE, 200, 60)
CONFORMANCE(sort, OP_SORT, 200, 40)
CONFORMANCE(accumulate, OP_ACCUMULATE, 160, 60)
