/* What padding and resizing share. */
#include "kernels/resample/resample.h"

#include "kernels/rules.h"

weir_status resample_check_fill(const op_call *call) {
    TRY(check_same_type(&call->inputs[RESAMPLE_INPUT], &call->inputs[RESAMPLE_FILL]));
    return check_sizes(&call->inputs[RESAMPLE_FILL], NULL, 0, "the value to fill with");
}

static layout layout_of(const tensor_desc *x) {
    bool channels_last = x->rank > 2 && x->dims[1] > 1 && x->strides[1] == 1;
    return channels_last ? LAYOUT_CHANNELS_LAST : LAYOUT_ROW_MAJOR;
}

layout resample_input_layout(const op_call *call, int index) {
    return layout_of(&call->inputs[index]);
}

void resample_output_layout(op_call *call) {
    desc_set_layout(&call->outputs[0], layout_of(&call->inputs[RESAMPLE_INPUT]));
}

static resample_axis unchanged_axis(int64_t size, int64_t stride) {
    return (resample_axis){.input = size, .output = size, .stride = stride, .kept = size};
}

static bool is_unchanged(const resample_axis *axis) {
    return !axis->taps && axis->kept == axis->input && axis->kept == axis->output;
}

resample_geometry resample_plain_geometry(const op_call *call) {
    const tensor_desc *x = &call->inputs[RESAMPLE_INPUT];
    resample_geometry geometry = {.rank = x->rank, .cell = 1};
    for (int i = 0; i < x->rank; i++) {
        geometry.axes[i] = unchanged_axis(x->dims[i], x->strides[i]);
        geometry.axes[i].output = call->outputs[0].dims[i];
    }
    if (call->op == OP_PAD) {
        geometry.pad = call->attrs->pad;
        pad_describe_axes(call, geometry.axes);
    } else {
        geometry.resize = call->attrs->resize;
        resize_describe_axes(call, geometry.axes);
    }
    return geometry;
}

resample_geometry resample_geometry_of(const op_call *call) {
    const resample_geometry plain = resample_plain_geometry(call);
    const bool channels_last = layout_of(&call->inputs[RESAMPLE_INPUT]) == LAYOUT_CHANNELS_LAST;
    resample_geometry geometry = {.pad = plain.pad, .resize = plain.resize, .cell = 1};
    for (int i = 0; i < plain.rank; i++) {
        resample_axis axis = plain.axes[!channels_last || i == 0 ? i : i % (plain.rank - 1) + 1];
        if (is_unchanged(&axis)) {
            geometry.cell *= axis.input;
            continue;
        }
        if (geometry.cell > 1) geometry.axes[geometry.rank++] = unchanged_axis(geometry.cell, 0);
        geometry.cell = 1;
        axis.table = geometry.table_length;
        geometry.table_length += axis.taps * axis.output;
        geometry.axes[geometry.rank++] = axis;
    }
    if (geometry.rank == 0) geometry.axes[geometry.rank++] = unchanged_axis(1, 0);
    int64_t stride = geometry.cell;
    for (int i = geometry.rank - 1; i >= 0; i--) {
        geometry.axes[i].stride = stride;
        stride *= geometry.axes[i].input;
    }
    return geometry;
}

int64_t resample_joint_taps(const resample_geometry *geometry, int rank) {
    int64_t count = 1;
    for (int i = 0; i < rank; i++) {
        if (__builtin_mul_overflow(count, MAX(geometry->axes[i].taps, 1), &count)) return INT64_MAX;
    }
    return count;
}

double resample_steps(const op_call *call) {
    enum { STEPS_PER_TAP = 16 };
    resample_geometry geometry = resample_plain_geometry(call);
    return (double)desc_count(&call->outputs[0]) *
           (double)resample_joint_taps(&geometry, geometry.rank) * STEPS_PER_TAP;
}
