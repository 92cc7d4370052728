#include "kernels/reduce/reduce.h"

#include <math.h>

#include "engine/base/util.h"
#include "kernels/element.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/loops.h"

enum { PIECE = 128 };

static const struct reduction {
    binary_kind step;
    double start;
} reductions[] = {
    [REDUCE_SUM] = {BINARY_ADD, 0},         [REDUCE_MEAN] = {BINARY_ADD, 0},
    [REDUCE_MAX] = {BINARY_MAX, -INFINITY}, [REDUCE_MIN] = {BINARY_MIN, INFINITY},
    [REDUCE_PRODUCT] = {BINARY_MUL, 1},
};

/* Whichever of the two suits the type. */
typedef struct total {
    double real;
    int64_t whole;
} total;

static void take_in(total *total, binary_kind step, element_run run, const void *x) {
    if (dtype_is_float(run.dtype)) {
        double values[PIECE];
        elements_double(run, x, values);
        for (int64_t i = 0; i < run.count; i++) {
            total->real = binary_apply(step, total->real, values[i]);
        }
    } else {
        int64_t values[PIECE];
        elements_int(run, x, values);
        total->whole = binary_fold_ints(step, run.dtype, total->whole, values, run.count);
    }
}

weir_status reduce_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const reduce_kind kind = call->attrs->reduce.kind;
    const tensor_desc *x = &call->inputs[0], y = reduce_kept_output(call);
    loop_nest kept = loop_nest_over(LOOP_OPERANDS(x, &y), ~reduce_axes(call));
    loop_nest reduced = loop_nest_over(LOOP_OPERANDS(x), reduce_axes(call));
    const int64_t length = reduced.row_length, step = reduced.row_strides[0];
    const int64_t divisor = kind == REDUCE_MEAN ? reduced.rows * length : 1;

    LOOP_FOR_EACH (place, &kept) {
        int64_t from = place.offsets[0], to = place.offsets[1];
        total total = {reductions[kind].start, 0};
        if (!dtype_is_float(y.dtype)) {
            /* Storing saturates an infinity to the type's end. */
            element_set_double(y.dtype, outputs[0], to, total.real);
            total.whole = element_int(y.dtype, outputs[0], to);
        }
        LOOP_FOR_EACH_ROW (row, &reduced) {
            for (int64_t done = 0; done < length; done += PIECE) {
                element_run run = {x->dtype, from + row.offsets[0] + done * step, step,
                                   MIN(PIECE, length - done)};
                take_in(&total, reductions[kind].step, run, inputs[0]);
            }
        }
        if (dtype_is_float(y.dtype)) {
            element_set_double(y.dtype, outputs[0], to, total.real / (double)divisor);
        } else {
            element_set_int(y.dtype, outputs[0], to,
                            binary_apply_int(BINARY_DIV, y.dtype, total.whole, divisor));
        }
    }
    return WEIR_OK;
}
