#include "kernels/grid_sample/grid_sample.h"

#include <math.h>

#include "kernels/rules.h"
#include "kernels/window.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const grid_sample_attrs *attrs = &call->attrs->grid_sample;
    const tensor_desc *x = &call->inputs[GRID_INPUT], *grid = &call->inputs[GRID_POINTS];
    TRY(check_kind(attrs->filter, FILTER_CUBIC + 1, "filter"));
    TRY(check_kind(attrs->units, GRID_PIXELS + 1, "unit"));
    TRY(check_kind(attrs->outside, OUTSIDE_MIRRORED + 1, "padding"));
    TRY(check_type(x, TYPES_FLOAT, "the input"));
    TRY(check_type(grid, TYPES_FLOAT, "the grid"));
    TRY(window_check_rank(x));
    tensor_desc wanted = *grid, *y = &call->outputs[0];
    wanted.dims[0] = x->dims[0];
    wanted.dims[x->rank - 1] = x->rank - 2;
    TRY(check_sizes(grid, wanted.dims, x->rank, "the grid"));
    *y = *x;
    for (int axis = 2; axis < x->rank; axis++) y->dims[axis] = grid->dims[axis - 1];
    return WEIR_OK;
}

grid_geometry grid_geometry_of(const op_call *call) {
    const tensor_desc *x = &call->inputs[GRID_INPUT];
    grid_geometry geometry = {.attrs = call->attrs->grid_sample,
                              .rank = x->rank - 2,
                              .image_stride = x->strides[0],
                              .points = 1};
    for (int i = 0; i < geometry.rank; i++) {
        geometry.sizes[i] = x->dims[x->rank - 1 - i];
        geometry.strides[i] = x->strides[x->rank - 1 - i];
        geometry.points *= call->outputs[0].dims[2 + i];
    }
    return geometry;
}

static double blend(const grid_taps *taps, int axis, const float *x, int64_t offset) {
    if (axis < 0) return x[offset];
    double sum = 0;
    for (int i = 0; i < taps[axis].count; i++) {
        sum += taps[axis].weights[i] * blend(taps, axis - 1, x, offset + taps[axis].offsets[i]);
    }
    return sum;
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const tensor_desc *x = &call->inputs[GRID_INPUT], *grid = &call->inputs[GRID_POINTS];
    const tensor_desc *y = &call->outputs[0];
    const grid_geometry geometry = grid_geometry_of(call);
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        int64_t point[WEIR_MAX_RANK] = {index[0]};
        for (int axis = 2; axis < y->rank; axis++) point[axis - 1] = index[axis];
        grid_taps taps[MAX_SPATIAL_RANK] = {{0}};
        grid_point_taps(&geometry, (const float *)inputs[GRID_POINTS] + desc_offset(grid, point),
                        grid->strides[grid->rank - 1], taps);
        ((float *)outputs[0])[desc_offset(y, index)] =
            (float)blend(taps, geometry.rank - 1, inputs[GRID_INPUT],
                         index[0] * x->strides[0] + index[1] * x->strides[1]);
    } while (desc_next_index(y, index));
    return WEIR_OK;
}

static double steps(const op_call *call) {
    const tensor_desc *y = &call->outputs[0];
    return (double)desc_count(y) * pow(GRID_MOST_TAPS, y->rank - 1);
}

const op_def grid_sample_op = {
    .name = "grid_sample",
    .min_inputs = GRID_INPUT_COUNT,
    .max_inputs = GRID_INPUT_COUNT,
    .output_count = 1,
    .infer = infer,
    .input_layout = first_input_channels_last,
    .output_layout = window_output_layout,
    .steps = steps,
    .reference = reference,
    .cpu = grid_sample_cpu_kernels,
    .cuda = CUDA_LADDER(grid_sample_cuda_kernels),
};
