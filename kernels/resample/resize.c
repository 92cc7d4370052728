#include <math.h>

#include "kernels/resample/resample.h"
#include "kernels/rules.h"
#include "kernels/view/view.h"

typedef struct fraction {
    double numerator, denominator;
} fraction;

static bool has_entries(const op_call *call, int input) {
    const tensor_desc *list = &call->inputs[input];
    return desc_present(list) && !(list->rank == 1 && list->dims[0] == 0);
}

static weir_status check_floats(const op_call *call, int input, int64_t count, const char *role) {
    if (!has_entries(call, input)) return WEIR_OK;
    TRY(check_type(&call->inputs[input], TYPES_FLOAT, role));
    return check_sizes(&call->inputs[input], &count, 1, role);
}

static weir_status check_attrs(const op_call *call) {
    const resize_attrs *attrs = &call->attrs->resize;
    const tensor_desc *x = &call->inputs[RESAMPLE_INPUT];
    TRY(check_kind(attrs->filter, FILTER_CUBIC + 1, "filter"));
    TRY(check_kind(attrs->mapping, MAP_REGION + 1, "mapping"));
    TRY(check_kind(attrs->rounding, ROUND_UP_IF_SHRINKING + 1, "rounding"));
    TRY(check_kind(attrs->fit, FIT_AROUND + 1, "fit"));
    TRY(check_rank(attrs->axis_count));
    if (attrs->filter != FILTER_NEAREST) TRY(check_type(x, TYPES_FLOAT, "the input"));
    axis_list axes = {.count = attrs->axis_count};
    for (int i = 0; i < axes.count; i++) axes.values[i] = attrs->axes[i];
    unsigned bits;
    return axis_list_resolve(&axes, x->rank, x, &bits);
}

static int axis_at(const op_call *call, int entry) {
    return desc_axis(&call->inputs[RESAMPLE_INPUT], call->attrs->resize.axes[entry]);
}

/* The product is a float32's, so that 10 * 0.7f is 7, unless that would lose whole elements. */
static int64_t scaled_size(dim_context *dims, int64_t size, float scale) {
    if (scale == floorf(scale) && scale < 0x1p62f) return dim_mul(dims, size, (int64_t)scale);
    int exponent;
    if (frexpf(scale, &exponent) == 0.5f && exponent > -32 && exponent <= 0) {
        return dim_div(dims, size, INT64_C(1) << (1 - exponent));
    }
    if (!dim_is_known(size)) return dim_fresh(dims);
    double product = (double)size * scale;
    return (int64_t)(product < 0x1p16 ? (float)product : MIN(product, 0x1p62));
}

static weir_status infer_from_scales(dim_context *dims, op_call *call) {
    const float *scales = call->contents[RESIZE_SCALES];
    for (int i = 0; i < call->attrs->resize.axis_count; i++) {
        int64_t *size = &call->outputs[0].dims[axis_at(call, i)];
        if (scales && !(scales[i] > 0 && isfinite(scales[i]))) {
            return fail(WEIR_INVALID_ARGUMENT, "a scale is %g, not a positive number", scales[i]);
        }
        *size = scales ? scaled_size(dims, *size, scales[i]) : dim_fresh(dims);
    }
    return WEIR_OK;
}

/* The one scale of a call that keeps its aspect ratio. An empty axis has no say. */
static fraction common_scale(const op_call *call, const axis_list *sizes) {
    fraction best = {1, 0};
    for (int i = 0; i < sizes->count; i++) {
        double size = (double)call->inputs[RESAMPLE_INPUT].dims[axis_at(call, i)];
        fraction own = {(double)sizes->values[i], size};
        bool less = own.numerator * best.denominator < best.numerator * own.denominator;
        if (size > 0 &&
            (best.denominator == 0 || less == (call->attrs->resize.fit == FIT_INSIDE))) {
            best = own;
        }
    }
    return best.denominator > 0 ? best : (fraction){1, 1};
}

static weir_status infer_from_sizes(dim_context *dims, op_call *call) {
    const resize_attrs *attrs = &call->attrs->resize;
    const tensor_desc *x = &call->inputs[RESAMPLE_INPUT];
    axis_list sizes;
    TRY(axis_list_read(dims, call, RESIZE_SIZES, "the list of sizes", &sizes));
    TRY(check_sizes(&call->inputs[RESIZE_SIZES], &(int64_t){attrs->axis_count}, 1,
                    "the list of sizes"));
    bool known = axis_list_is_known(&sizes);
    for (int i = 0; i < sizes.count; i++) {
        known &= dim_is_known(x->dims[axis_at(call, i)]);
        if (!dim_is_known(sizes.values[i]) || sizes.values[i] >= 0) continue;
        return fail(WEIR_INVALID_ARGUMENT, "%s cannot be resized to %s, which has a negative size",
                    desc_text(x).text, axis_list_text(&sizes).text);
    }
    for (int i = 0; i < sizes.count; i++) {
        int axis = axis_at(call, i);
        int64_t *size = &call->outputs[0].dims[axis];
        if (attrs->fit == FIT_STRETCH && sizes.at_hand) {
            *size = sizes.values[i];
        } else if (known) {
            fraction scale = common_scale(call, &sizes);
            *size = (int64_t)MIN((double)*size * scale.numerator / scale.denominator + 0.5, 0x1p62);
        } else {
            *size = dim_fresh(dims);
        }
        if (x->dims[axis] == 0 && dims_differ(*size, 0)) {
            return fail(WEIR_INVALID_ARGUMENT, "axis %d of %s has no elements to resize", axis,
                        desc_text(x).text);
        }
    }
    return WEIR_OK;
}

static weir_status infer(dim_context *dims, op_call *call) {
    const int64_t count = call->attrs->resize.axis_count;
    TRY(check_attrs(call));
    TRY(resample_check_fill(call));
    TRY(check_floats(call, RESIZE_SCALES, count, "the list of scales"));
    TRY(check_floats(call, RESIZE_REGION, 2 * count, "the region"));
    tensor_desc *y = &call->outputs[0];
    *y = call->inputs[RESAMPLE_INPUT];
    bool has_scales = has_entries(call, RESIZE_SCALES), has_sizes = has_entries(call, RESIZE_SIZES);
    bool may_be_empty = !desc_is_known(&call->inputs[RESIZE_SCALES]);
    if (count == 0) return WEIR_OK;
    if (has_scales == has_sizes && !may_be_empty) {
        return fail(WEIR_INVALID_ARGUMENT, "either scales or sizes must be given, and not both");
    }
    return (has_sizes ? infer_from_sizes : infer_from_scales)(dims, call);
}

static int64_t count_taps(const resize_attrs *attrs, fraction scale) {
    if (attrs->filter == FILTER_NEAREST) return 1;
    double reach = attrs->filter == FILTER_CUBIC ? 2 : 1;
    if (attrs->antialias && scale.numerator < scale.denominator) {
        reach = MIN(ceil(reach * scale.denominator / scale.numerator), 0x1p60);
    }
    return 2 * (int64_t)reach;
}

static fraction scale_at(const op_call *call, int entry, const resample_axis *axis) {
    if (has_entries(call, RESIZE_SCALES)) {
        return (fraction){((const float *)call->contents[RESIZE_SCALES])[entry], 1};
    }
    axis_list sizes;
    if (call->attrs->resize.fit != FIT_STRETCH &&
        axis_list_read(&(dim_context){0}, call, RESIZE_SIZES, "", &sizes) == WEIR_OK) {
        return common_scale(call, &sizes);
    }
    return (fraction){(double)axis->output, (double)axis->input};
}

void resize_describe_axes(const op_call *call, resample_axis *axes) {
    const resize_attrs *attrs = &call->attrs->resize;
    bool crops = attrs->mapping == MAP_REGION && has_entries(call, RESIZE_REGION);
    const float *region = call->contents[RESIZE_REGION];
    for (int i = 0; i < attrs->axis_count; i++) {
        resample_axis *axis = &axes[axis_at(call, i)];
        fraction scale = scale_at(call, i, axis);
        axis->numerator = scale.numerator;
        axis->denominator = scale.denominator;
        axis->start = crops ? region[i] : 0;
        axis->end = crops ? region[attrs->axis_count + i] : 1;
        axis->from_floats = crops || has_entries(call, RESIZE_SCALES);
        if (scale.numerator != scale.denominator || axis->start != 0 || axis->end != 1) {
            axis->taps = count_taps(attrs, scale);
        }
    }
}

const op_def resize_op = {
    .name = "resize",
    .min_inputs = RESIZE_SCALES,
    .max_inputs = RESIZE_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(RESIZE_SCALES) | OP_INPUT(RESIZE_SIZES) | OP_INPUT(RESIZE_REGION),
    .infer = infer,
    .input_layout = resample_input_layout,
    .output_layout = resample_output_layout,
    .steps = resample_steps,
    .reference = resample_reference,
    .cpu = resample_cpu_kernels,
    .cuda = CUDA_LADDER(resample_cuda_kernels),
};
