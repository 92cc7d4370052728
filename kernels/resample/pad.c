#include <inttypes.h>

#include "kernels/resample/resample.h"
#include "kernels/rules.h"
#include "kernels/view/view.h"

/* No axis is this long, and sums of such pads cannot wrap. */
#define LONGEST_PAD (INT64_C(1) << 50)

typedef struct pad_lists {
    axis_list before, after, axes;
} pad_lists;

static weir_status read_lists(const dim_context *dims, const op_call *call, pad_lists *lists) {
    const tensor_desc *x = &call->inputs[RESAMPLE_INPUT];
    TRY(axis_list_read(dims, call, PAD_BEFORE, "the list of pads", &lists->before));
    TRY(axis_list_read(dims, call, PAD_AFTER, "the list of pads", &lists->after));
    lists->axes = (axis_list){x->rank, true, {0, 1, 2, 3, 4, 5, 6, 7}};
    if (desc_present(&call->inputs[PAD_AXES])) {
        TRY(axis_list_read(dims, call, PAD_AXES, "the list of axes", &lists->axes));
    }
    if (lists->before.count != lists->axes.count || lists->after.count != lists->axes.count) {
        return fail(WEIR_INVALID_ARGUMENT, "%d pads are given for %d axes of %s",
                    lists->before.count + lists->after.count, lists->axes.count, desc_text(x).text);
    }
    unsigned bits;
    return axis_list_is_known(&lists->axes) ? axis_list_resolve(&lists->axes, x->rank, x, &bits)
                                            : WEIR_OK;
}

static int64_t kept_between(int64_t size, int64_t before, int64_t after) {
    return MAX(size + MIN(before, 0) + MIN(after, 0), 0);
}

static weir_status infer_axis(dim_context *dims, const op_call *call, int axis, int64_t before,
                              int64_t after) {
    const tensor_desc *x = &call->inputs[RESAMPLE_INPUT];
    const int64_t pads[] = {before, after};
    for (size_t i = 0; i < COUNT_OF(pads); i++) {
        if (!dim_is_known(pads[i]) || (pads[i] >= -LONGEST_PAD && pads[i] <= LONGEST_PAD)) continue;
        return fail(WEIR_UNSUPPORTED, "a pad of %" PRId64 " is too large for any tensor", pads[i]);
    }
    int64_t size = dim_add(dims, x->dims[axis], dim_add(dims, before, after));
    call->outputs[0].dims[axis] = size;
    if (dim_is_known(size) && size < 0) {
        return fail(WEIR_INVALID_ARGUMENT, "the pads cut more than all of axis %d of %s", axis,
                    desc_text(x).text);
    }
    bool known = dim_is_known(x->dims[axis]) && dim_is_known(before) && dim_is_known(after);
    if (known && call->attrs->pad != PAD_FILL && size > 0 &&
        kept_between(x->dims[axis], before, after) == 0) {
        return fail(WEIR_INVALID_ARGUMENT, "axis %d of %s has no elements left to pad with", axis,
                    desc_text(x).text);
    }
    return WEIR_OK;
}

static weir_status infer(dim_context *dims, op_call *call) {
    tensor_desc *y = &call->outputs[0];
    pad_lists lists;
    TRY(check_kind(call->attrs->pad, PAD_WRAP + 1, "padding"));
    TRY(resample_check_fill(call));
    TRY(read_lists(dims, call, &lists));
    *y = call->inputs[RESAMPLE_INPUT];
    if (!axis_list_is_known(&lists.axes)) {
        set_unknown_dims(dims, y, y->rank);
        return WEIR_OK;
    }
    for (int i = 0; i < lists.axes.count; i++) {
        int axis = (int)lists.axes.values[i];
        if (lists.before.at_hand && lists.after.at_hand) {
            TRY(infer_axis(dims, call, axis, lists.before.values[i], lists.after.values[i]));
        } else {
            y->dims[axis] = dim_fresh(dims);
        }
    }
    return WEIR_OK;
}

void pad_describe_axes(const op_call *call, resample_axis *axes) {
    pad_lists lists;
    if (read_lists(&(dim_context){0}, call, &lists) != WEIR_OK) return;
    for (int i = 0; i < lists.axes.count; i++) {
        resample_axis *axis = &axes[lists.axes.values[i]];
        int64_t before = lists.before.values[i];
        axis->first = MAX(-before, 0);
        axis->before = MIN(MAX(before, 0), axis->output);
        axis->kept = kept_between(axis->input, before, lists.after.values[i]);
    }
}

const op_def pad_op = {
    .name = "pad",
    .min_inputs = PAD_AXES,
    .max_inputs = PAD_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(PAD_BEFORE) | OP_INPUT(PAD_AFTER) | OP_INPUT(PAD_AXES),
    .infer = infer,
    .trace = trace_by_moving,
    .input_layout = resample_input_layout,
    .output_layout = resample_output_layout,
    .steps = resample_steps,
    .reference = resample_reference,
    .cpu = resample_cpu_kernels,
    .cuda = CUDA_LADDER(resample_cuda_kernels),
};
