#include "kernels/overlap_add/overlap_add.h"

#include <inttypes.h>

#include "kernels/rules.h"
#include "kernels/view/view.h"
#include "kernels/window.h"

/* The output's size before any pad is cut off. */
static int64_t full_size(dim_context *dims, const op_call *call, int axis) {
    const overlap_add_attrs *attrs = &call->attrs->overlap_add;
    int64_t last = dim_sub(dims, call->inputs[OVERLAP_PATCHES].dims[2 + axis], 1);
    return dim_add(dims, dim_mul(dims, last, attrs->window.strides[axis]),
                   (attrs->size[axis] - 1) * attrs->window.dilations[axis] + 1);
}

static weir_status infer_axis(dim_context *dims, const op_call *call, const axis_list *sizes,
                              int axis, int64_t *out) {
    const tensor_desc *x = &call->inputs[OVERLAP_PATCHES];
    const window_attrs *window = &call->attrs->overlap_add.window;
    TRY(window_check_range("size", call->attrs->overlap_add.size[axis], 1));
    TRY(window_check_range("stride", window->strides[axis], 1));
    TRY(window_check_range("dilation", window->dilations[axis], 1));
    TRY(window_check_range("pad", window->pads_begin[axis], -INT32_MAX));
    TRY(window_check_range("pad", window->pads_end[axis], -INT32_MAX));
    int64_t full = full_size(dims, call, axis);
    if (window->padding == PADDING_EXPLICIT) {
        *out = dim_sub(dims, full, window->pads_begin[axis] + window->pads_end[axis]);
    } else if (!sizes->count) {
        *out = dim_mul(dims, x->dims[2 + axis], window->strides[axis]);
    } else {
        *out = sizes->at_hand ? sizes->values[axis] : dim_fresh(dims);
    }
    if (!dim_is_known(*out) || *out >= 1) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "the pads leave nothing of axis %d of %s", 2 + axis,
                desc_text(x).text);
}

static weir_status infer(dim_context *dims, op_call *call) {
    const overlap_add_attrs *attrs = &call->attrs->overlap_add;
    const tensor_desc *x = &call->inputs[OVERLAP_PATCHES], *bias = &call->inputs[OVERLAP_BIAS];
    TRY(check_type(x, TYPES_FLOAT, "the input"));
    TRY(check_type(bias, TYPES_FLOAT, "the bias"));
    TRY(window_check_rank(x));
    TRY(check_kind(attrs->window.padding, PADDING_SAME_LOWER + 1, "padding"));
    TRY(window_check_range("count of groups", attrs->groups, 1));
    axis_list sizes = {0};
    if (desc_present(&call->inputs[OVERLAP_SIZES])) {
        TRY(axis_list_read(dims, call, OVERLAP_SIZES, "the list of sizes", &sizes));
        if (sizes.count != x->rank - 2) {
            return fail(WEIR_INVALID_ARGUMENT, "%s has %d spatial axes, but %d sizes are given",
                        desc_text(x).text, x->rank - 2, sizes.count);
        }
    }
    tensor_desc *y = &call->outputs[0];
    *y = *x;
    int64_t taps = 1;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        TRY(infer_axis(dims, call, &sizes, axis, &y->dims[2 + axis]));
        taps = dim_mul(dims, taps, attrs->size[axis]);
    }
    if (dim_is_known(x->dims[1]) && x->dims[1] % dim_mul(dims, taps, attrs->groups) != 0) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the channels of %s are not %" PRId64 " groups of %" PRId64 " taps",
                    desc_text(x).text, attrs->groups, taps);
    }
    y->dims[1] = dim_div(dims, x->dims[1], taps);
    return check_sizes(bias, &y->dims[1], 1, "the bias");
}

overlap_geometry overlap_geometry_of(const op_call *call) {
    const overlap_add_attrs *attrs = &call->attrs->overlap_add;
    const tensor_desc *x = &call->inputs[OVERLAP_PATCHES], *y = &call->outputs[0];
    overlap_geometry geometry = {
        .groups = attrs->groups, .taps = 1, .group_channels = y->dims[1] / attrs->groups};
    dim_context no_symbols = {0};
    for (int axis = 0; axis < MAX_SPATIAL_RANK; axis++) {
        geometry.axes[axis] = (overlap_axis){1, 1, 1, 1, 1, 0};
        if (axis >= x->rank - 2) continue;
        int64_t pad = attrs->window.pads_begin[axis];
        if (attrs->window.padding != PADDING_EXPLICIT) {
            int64_t excess = MAX(full_size(&no_symbols, call, axis) - y->dims[2 + axis], 0);
            pad = (excess + (attrs->window.padding == PADDING_SAME_LOWER)) / 2;
        }
        geometry.axes[axis] = (overlap_axis){.input = x->dims[2 + axis],
                                             .output = y->dims[2 + axis],
                                             .size = attrs->size[axis],
                                             .stride = attrs->window.strides[axis],
                                             .dilation = attrs->window.dilations[axis],
                                             .pad = pad};
        geometry.taps *= attrs->size[axis];
    }
    return geometry;
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[0]);
}

const op_def overlap_add_op = {
    .name = "overlap_add",
    .min_inputs = 1,
    .max_inputs = OVERLAP_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(OVERLAP_SIZES),
    .infer = infer,
    .input_layout = first_input_channels_last,
    .output_layout = window_output_layout,
    .steps = steps,
    .reference = overlap_add_reference,
    .cpu = overlap_add_cpu_kernels,
    .cuda = CUDA_LADDER(overlap_add_cuda_kernels),
};
