#include "kernels/window.h"

#include <inttypes.h>

#include "kernels/rules.h"

/* What the attributes say of one axis, with `input` and `size` perhaps symbols. */
static window_axis declared_axis(const op_call *call, int axis, padding_mode *padding) {
    bool pools = call->op == OP_POOL;
    const window_attrs *window = pools ? &call->attrs->pool.window : &call->attrs->conv.window;
    *padding = window->padding;
    bool is_explicit = window->padding == PADDING_EXPLICIT;
    return (window_axis){
        .input = call->inputs[0].dims[2 + axis],
        .size = pools ? call->attrs->pool.size[axis] : call->inputs[PRODUCT_WEIGHT].dims[2 + axis],
        .stride = window->strides[axis],
        .dilation = window->dilations[axis],
        .pad_begin = is_explicit ? window->pads_begin[axis] : 0,
        .pad_end = is_explicit ? window->pads_end[axis] : 0,
    };
}

weir_status window_check_range(const char *what, int64_t value, int64_t least) {
    if (value >= least && value <= INT32_MAX) return WEIR_OK;
    return fail(value < least ? WEIR_INVALID_ARGUMENT : WEIR_UNSUPPORTED,
                "the window's %s is %" PRId64 ", outside %" PRId64 " to %d", what, value, least,
                INT32_MAX);
}

static int64_t divide_up(dim_context *dims, int64_t size, int64_t stride) {
    return dim_div(dims, dim_add(dims, size, stride - 1), stride);
}

static weir_status infer_axis(dim_context *dims, const op_call *call, int index, int64_t *out) {
    padding_mode padding;
    window_axis axis = declared_axis(call, index, &padding);
    bool pools = call->op == OP_POOL;
    TRY(check_kind(padding, PADDING_SAME_LOWER + 1, "padding"));
    if (pools || dim_is_known(axis.size)) TRY(window_check_range("size", axis.size, 1));
    TRY(window_check_range("stride", axis.stride, 1));
    TRY(window_check_range("dilation", axis.dilation, 1));
    TRY(window_check_range("pad", axis.pad_begin, 0));
    TRY(window_check_range("pad", axis.pad_end, 0));
    if (padding != PADDING_EXPLICIT) {
        *out = divide_up(dims, axis.input, axis.stride);
        return WEIR_OK;
    }

    int64_t extent = dim_add(dims, dim_mul(dims, dim_sub(dims, axis.size, 1), axis.dilation), 1);
    int64_t before_end_pad = dim_add(dims, axis.input, axis.pad_begin);
    int64_t slack = dim_sub(dims, dim_add(dims, before_end_pad, axis.pad_end), extent);
    if (pools && call->attrs->pool.ceil_mode) {
        *out = dim_min(dims, dim_add(dims, divide_up(dims, slack, axis.stride), 1),
                       divide_up(dims, before_end_pad, axis.stride));
    } else {
        *out = dim_add(dims, dim_div(dims, slack, axis.stride), 1);
    }
    if (dim_is_known(*out) && *out < 1) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "axis %d of %s, with its pads, is shorter than the window", 2 + index,
                    desc_text(&call->inputs[0]).text);
    }
    return WEIR_OK;
}

weir_status window_check_rank(const tensor_desc *x) {
    if (x->rank < 3 || x->rank > 2 + MAX_SPATIAL_RANK) {
        return fail(x->rank < 3 ? WEIR_INVALID_ARGUMENT : WEIR_UNSUPPORTED,
                    "the input is %s, not a batch and channels with 1 to %d more axes",
                    desc_text(x).text, MAX_SPATIAL_RANK);
    }
    return WEIR_OK;
}

weir_status window_infer(dim_context *dims, op_call *call) {
    const tensor_desc *x = &call->inputs[0];
    TRY(window_check_rank(x));
    tensor_desc *y = &call->outputs[0];
    *y = *x;
    for (int axis = 0; axis < x->rank - 2; axis++) {
        TRY(infer_axis(dims, call, axis, &y->dims[2 + axis]));
    }
    return WEIR_OK;
}

void window_output_layout(op_call *call) {
    desc_set_layout(&call->outputs[0], LAYOUT_CHANNELS_LAST);
}

window_geometry window_of(const op_call *call) {
    window_geometry window = {.rank = call->inputs[0].rank - 2};
    for (int index = 0; index < MAX_SPATIAL_RANK; index++) {
        window_axis *axis = &window.axes[index];
        if (index >= window.rank) {
            *axis = (window_axis){.input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1};
            continue;
        }
        padding_mode padding;
        *axis = declared_axis(call, index, &padding);
        axis->output = call->outputs[0].dims[2 + index];
        int64_t reach = (axis->output - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1;
        int64_t missing = MAX(reach - axis->input - axis->pad_begin - axis->pad_end, 0);
        if (padding == PADDING_EXPLICIT) {
            axis->overhang = missing;
        } else {
            axis->pad_begin = (missing + (padding == PADDING_SAME_LOWER)) / 2;
            axis->pad_end = missing - axis->pad_begin;
        }
    }
    return window;
}

/* How many taps of a window that begins at `start` read before `limit`. */
static int64_t taps_before(const window_axis *axis, int64_t start, int64_t limit) {
    return limit <= start ? 0 : MIN(ceil_div(limit - start, axis->dilation), axis->size);
}

window_taps window_taps_at(const window_geometry *window, const int64_t *position) {
    window_taps taps = {.padded_count = 1};
    for (int index = 0; index < MAX_SPATIAL_RANK; index++) {
        const window_axis *axis = &window->axes[index];
        int64_t start = position[index] * axis->stride - axis->pad_begin;
        taps.first[index] = taps_before(axis, start, 0);
        taps.count[index] = taps_before(axis, start, axis->input) - taps.first[index];
        taps.input[index] = start + taps.first[index] * axis->dilation;
        taps.padded_count *= (double)taps_before(axis, start, axis->input + axis->pad_end);
    }
    return taps;
}

tensor_desc window_full_rank(const tensor_desc *desc) {
    tensor_desc full = *desc;
    for (; full.rank < 2 + MAX_SPATIAL_RANK; full.rank++) {
        full.dims[full.rank] = 1;
        full.strides[full.rank] = 0;
    }
    return full;
}

bool window_may_miss_input(const window_geometry *window) {
    bool may = false;
    for (int i = 0; i < window->rank; i++) {
        const window_axis *axis = &window->axes[i];
        may |= axis->dilation > axis->input ||
               MAX(axis->pad_begin, axis->pad_end) > (axis->size - 1) * axis->dilation;
    }
    return may;
}

double window_taps_per_output(const op_call *call) {
    window_geometry window = window_of(call);
    double taps = 1;
    for (int i = 0; i < window.rank; i++) {
        taps *= (double)MIN(window.axes[i].size, window.axes[i].input);
    }
    return taps;
}
