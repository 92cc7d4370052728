/* Trials of the primitives that pick, place, pad and resample. */
#include "tests/kernels/conformance/trial.h"

#include <math.h>

#include "kernels/compact/compact.h"
#include "kernels/element.h"
#include "kernels/gather/address.h"
#include "kernels/grid_sample/grid_sample.h"
#include "kernels/resample/resample.h"
#include "kernels/scatter/scatter.h"

static tensor_desc list_of(weir_dtype dtype, int64_t length) {
    return (tensor_desc){.dtype = dtype, .rank = 1, .dims = {length}};
}

/* Sets x and the indices, of which a sixth of the trials have one out of range. */
static void set_places(trial *trial, weir_dtype dtype, pick_attrs *attrs) {
    tensor_desc x = {.dtype = dtype, .rank = (int)pick(trial, 1, 4)};
    for (int axis = 0; axis < x.rank; axis++) x.dims[axis] = pick(trial, 1, 4);
    x.dims[x.rank - 1] = pick_size(trial, trial->small ? 16 : 600);
    *attrs = (pick_attrs){(int)pick(trial, 0, x.rank - 1), one_in(trial, 2), one_in(trial, 4)};
    tensor_desc indices = x;
    indices.dtype = one_in(trial, 2) ? WEIR_INT32 : WEIR_INT64;
    indices.dims[attrs->axis] = pick_size(trial, 12);
    int64_t depth = 1;
    if (attrs->tuples) {
        depth = pick(trial, 0, x.rank - attrs->axis);
        indices.rank = attrs->axis + (int)pick(trial, 1, 2);
        indices.dims[indices.rank - 1] = depth;
    } else if (one_in(trial, 2)) {
        indices.dims[0] = pick(trial, 1, x.dims[0]);
    }
    if (dtype_is_float(dtype)) {
        set_input(trial, 0, &x, -2, 2);
    } else {
        set_input_bits(trial, 0, &x);
    }
    void *values = set_input(trial, 1, &indices, 0, 0);
    const int64_t count = desc_count(&indices);
    const int64_t spoilt = trial->number % 6 == 5 && count ? pick(trial, 0, count - 1) : -1;
    for (int64_t i = 0; i < count; i++) {
        int64_t size = x.dims[attrs->axis + i % depth], least = attrs->refuses_negative ? 0 : -size;
        int64_t bad = one_in(trial, 2) ? size : least - 1;
        element_set_int(indices.dtype, values, i, i == spoilt ? bad : pick(trial, least, size - 1));
    }
}

static void generate_pick(trial *trial) {
    set_places(trial, nth_dtype(one_in(trial, 2) ? 0 : trial->number), &trial->attrs.pick);
}

static void generate_scatter(trial *trial) {
    static const weir_dtype combined[] = {WEIR_FLOAT32, WEIR_FLOAT64, WEIR_INT32, WEIR_INT64,
                                          WEIR_UINT64};
    scatter_attrs *attrs = &trial->attrs.scatter;
    attrs->kind = one_in(trial, 3) ? SCATTER_REPLACE : (scatter_kind)(1 + trial->number % 4);
    weir_dtype dtype = attrs->kind == SCATTER_REPLACE
                           ? nth_dtype(trial->number)
                           : combined[trial->number % COUNT_OF(combined)];
    set_places(trial, dtype, &attrs->places);
    tensor_desc updates;
    CHECK_OK(pick_infer_parts(&trial->call, &attrs->places, &updates));
    if (dtype_is_float(dtype)) {
        set_input(trial, SCATTER_UPDATES, &updates, -2, 2);
        sprinkle(trial, SCATTER_UPDATES, (const double[]){NAN, INFINITY}, 2, 40);
    } else {
        set_input_bits(trial, SCATTER_UPDATES, &updates);
    }
}

static void generate_compact(trial *trial) {
    int64_t length = trial->number % 4 ? pick(trial, 0, 70) : pick(trial, 1000, 2500);
    tensor_desc flags = list_of(WEIR_BOOL, length), count = list_of(WEIR_INT64, 1);
    set_input(trial, COMPACT_FLAGS, &flags, 0, 0);
    sprinkle(trial, COMPACT_FLAGS, (const double[]){1}, 1, one_in(trial, 2) ? 2 : 30);
    if (trial->number % 3) set_input(trial, COMPACT_COUNT, &count, 1, (double)length + 1);
}

/* Half of them have their channels last, which the layout then follows. */
static tensor_desc set_image(trial *trial, weir_dtype dtype) {
    tensor_desc x = {.dtype = dtype, .rank = (int)pick(trial, 1, 4)};
    for (int axis = 0; axis < x.rank; axis++) {
        x.dims[axis] =
            axis == 0 && x.rank > 1 ? pick(trial, 1, 2) : pick_size(trial, trial->small ? 8 : 18);
    }
    set_input(trial, RESAMPLE_INPUT, &x, 0, 1);
    set_input(trial, RESAMPLE_FILL, &(tensor_desc){.dtype = dtype}, 1, 1);
    if (trial->attrs.resize.filter == FILTER_NEAREST || trial->call.op == OP_PAD) {
        set_input_bits(trial, RESAMPLE_INPUT, &x);
    }
    if (one_in(trial, 2)) desc_set_layout(&trial->inputs[RESAMPLE_INPUT], LAYOUT_CHANNELS_LAST);
    return x;
}

static void generate_pad(trial *trial) {
    trial->attrs.pad = (pad_kind)(trial->number % (PAD_WRAP + 1));
    tensor_desc x = set_image(trial, nth_dtype(trial->number)), pads = list_of(WEIR_INT64, x.rank);
    int64_t *before = set_input(trial, PAD_BEFORE, &pads, 0, 0);
    int64_t *after = set_input(trial, PAD_AFTER, &pads, 0, 0);
    for (int axis = 0; axis < x.rank; axis++) {
        if (one_in(trial, 2)) continue;
        int64_t spare = x.dims[axis] - (trial->attrs.pad != PAD_FILL);
        before[axis] = pick(trial, -spare, 5);
        after[axis] = pick(trial, -spare - MIN(before[axis], 0), 5);
    }
}

static void generate_resize(trial *trial) {
    resize_attrs *attrs = &trial->attrs.resize;
    *attrs = (resize_attrs){.filter = (resize_filter)(trial->number % (FILTER_CUBIC + 1)),
                            .mapping = (resize_mapping)(trial->number % (MAP_REGION + 1)),
                            .rounding = (resize_rounding)pick(trial, 0, ROUND_UP_IF_SHRINKING),
                            .cubic_a = -0.75f,
                            .antialias = one_in(trial, 3),
                            .excludes_outside = one_in(trial, 3)};
    tensor_desc x =
        set_image(trial, nth_dtype(attrs->filter == FILTER_NEAREST ? trial->number : 0));
    for (int axis = x.rank - 1; axis >= 0 && attrs->axis_count < 3 - trial->small; axis--) {
        if (!one_in(trial, 3)) attrs->axes[attrs->axis_count++] = axis;
    }
    tensor_desc scales = list_of(WEIR_FLOAT32, attrs->axis_count);
    tensor_desc sizes = list_of(WEIR_INT64, attrs->axis_count);
    tensor_desc region = list_of(WEIR_FLOAT32, 2 * (int64_t)attrs->axis_count);
    if (one_in(trial, 2)) {
        set_input(trial, RESIZE_SCALES, &scales, 0.3, 2.2);
    } else {
        attrs->fit = one_in(trial, 4) ? FIT_INSIDE : FIT_STRETCH;
        set_input(trial, RESIZE_SIZES, &sizes, 1, trial->small ? 8 : 24);
    }
    set_input(trial, RESIZE_REGION, &region, -0.2, 1.2);
    trial->relative = trial->absolute = attrs->filter == FILTER_NEAREST ? 0 : 1e-5;
}

static void generate_grid_sample(trial *trial) {
    static const double far[] = {NAN, INFINITY, -INFINITY, 3e38, -1e12};
    trial->attrs.grid_sample =
        (grid_sample_attrs){(resize_filter)(trial->number % 3), (grid_units)(trial->number / 3 % 3),
                            (grid_outside)(trial->number / 9 % 3)};
    int rank = (int)pick(trial, 1, MAX_SPATIAL_RANK);
    tensor_desc x = {.dtype = WEIR_FLOAT32, .rank = 2 + rank, .dims = {pick(trial, 1, 2)}},
                grid = x;
    x.dims[1] = pick_size(trial, trial->small ? 8 : 40);
    grid.dims[1 + rank] = rank;
    for (int axis = 0; axis < rank; axis++) {
        x.dims[2 + axis] = pick(trial, 1, 6);
        grid.dims[1 + axis] = pick(trial, 1, (trial->small ? 9 : 24) / rank);
    }
    set_input(trial, GRID_INPUT, &x, -1, 1);
    /* Sixteenths, so that no result turns on how a kernel rounds. */
    float *points = set_input(trial, GRID_POINTS, &grid, -2.5, 2.5);
    for (int64_t i = 0; i < desc_count(&grid); i++) points[i] = roundf(16 * points[i]) / 16;
    if (one_in(trial, 3)) sprinkle(trial, GRID_POINTS, far, COUNT_OF(far), 6);
    trial->absolute = 1e-5;
}

CONFORMANCE(pick, OP_PICK, 120, 48)
CONFORMANCE(scatter, OP_SCATTER, 160, 60)
CONFORMANCE(compact, OP_COMPACT, 48, 12)
CONFORMANCE(pad, OP_PAD, 104, 52)
CONFORMANCE(resize, OP_RESIZE, 126, 42)
CONFORMANCE(grid_sample, OP_GRID_SAMPLE, 81, 27)
