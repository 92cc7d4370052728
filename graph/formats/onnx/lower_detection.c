/* The operators of object detectors, and others whose results' shapes depend on data. */
#include <inttypes.h>

#include "graph/formats/onnx/indexing.h"

/* Unique sorts slices once for each of their elements. */
#define MAX_UNIQUE_SLICE 256

/* The coordinates in `like` of its flat `positions`: for each of its first `count` axes, a list
 * with a new axis at `place`. */
static void list_coordinates(lowering *l, graph_value *positions, graph_value *like, int count,
                             int place, graph_value **lists) {
    for (int axis = 0; axis < count; axis++) {
        lists[axis] =
            emit_at_axis(l, OP_UNSQUEEZE, emit_coordinates(l, positions, like, axis), place);
    }
}

static graph_value *lower_non_zero(lowering *l) {
    graph_value *x = l->inputs[0], *rows[WEIR_MAX_RANK];
    graph_value *positions = emit_true_positions(l, emit_flat(l, emit_cast(l, x, WEIR_BOOL)));
    if (x->desc.rank == 0)
        return emit_part(l, emit_at_axis(l, OP_UNSQUEEZE, positions, 0), 0, 0, 0);
    list_coordinates(l, positions, x, x->desc.rank, 0, rows);
    return x->desc.rank == 1 ? rows[0] : emit_node(l, OP_CONCAT, NULL, rows, x->desc.rank);
}

/* Input 0, flattened unless the node names an axis. */
static graph_value *along_axis_or_flat(lowering *l, int *axis) {
    const onnx_attribute *given = onnx_attribute_of(l, "axis", ONNX_INT);
    *axis = given ? lowering_axis(l, given->integer, l->inputs[0]) : 0;
    return given ? l->inputs[0] : emit_flat(l, l->inputs[0]);
}

static graph_value *lower_compress(lowering *l) {
    int axis;
    graph_value *x = along_axis_or_flat(l, &axis);
    return emit_gather(l, x, emit_true_positions(l, l->inputs[1]), axis);
}

static graph_value *rising_order(lowering *l, graph_value *list) {
    if (list->desc.dtype == WEIR_BOOL) list = emit_cast(l, list, WEIR_INT32);
    return EMIT(l, OP_SORT, &(op_attrs){.sort.positions = true}, list);
}

/* A list that has values[i] at order[i]. */
static graph_value *placed(lowering *l, graph_value *values, graph_value *order) {
    return EMIT(l, OP_SCATTER, NULL, values, order, values);
}

/* The sort is stable, so sorting by each column from the last leaves the rows in order. */
static graph_value *order_of_rows(lowering *l, graph_value *rows) {
    int64_t width = rows->desc.dims[1];
    if (!dim_is_known(width) || width > MAX_UNIQUE_SLICE) {
        return REFUSE(
            l, WEIR_UNSUPPORTED,
            "slices of a size that varies, or of more than %d elements, are not supported",
            MAX_UNIQUE_SLICE);
    }
    if (width == 0) return emit_count_to(l, emit_size(l, rows, 0));
    graph_value *order = rising_order(l, emit_element(l, rows, 1, width - 1));
    for (int64_t column = width - 2; column >= 0; column--) {
        graph_value *keys = emit_gather(l, emit_element(l, rows, 1, column), order, 0);
        order = emit_gather(l, order, rising_order(l, keys), 0);
    }
    return order;
}

/* For each row, whether it is the first or differs from the one before. */
static graph_value *starts_a_run(lowering *l, graph_value *rows) {
    graph_value *same = emit_binary(l, BINARY_EQUAL, emit_part(l, rows, 0, 1, INT64_MAX),
                                    emit_part(l, rows, 0, 0, -1));
    same =
        emit_reduce(l, (reduce_attrs){REDUCE_MIN, 1u << 1, false}, emit_cast(l, same, WEIR_INT32));
    graph_value *first = emit_with_scalar(l, BINARY_MIN, emit_size(l, rows, 0), 1);
    same = emit_pad(l, same, 0, first, emit_int64(l, 0), PAD_FILL, NULL);
    return emit_with_scalar(l, BINARY_EQUAL, same, 0);
}

static graph_value *lower_unique(lowering *l) {
    enum { FIRSTS = 1, INVERSE, COUNTS };
    int axis;
    graph_value *x = along_axis_or_flat(l, &axis);
    graph_value *rows = EMIT(l, OP_FLATTEN, &(op_attrs){.axis = 1}, emit_move_axis(l, x, axis, 0));
    graph_value *order = order_of_rows(l, rows);
    graph_value *is_start = starts_a_run(l, emit_gather(l, rows, order, 0));
    graph_value *starts = emit_true_positions(l, is_start);
    graph_value *bounds = EMIT_JOIN(l, starts, emit_size(l, rows, 0));
    graph_value *runs = EMIT(l, OP_ACCUMULATE, NULL, emit_cast(l, is_start, WEIR_INT64));
    graph_value *results[] = {
        [FIRSTS] = emit_gather(l, order, starts, 0),
        [INVERSE] = placed(l, emit_with_scalar(l, BINARY_SUB, runs, 1), order),
        [COUNTS] = emit_binary(l, BINARY_SUB, emit_part(l, bounds, 0, 1, INT64_MAX), starts)};
    if (!onnx_flag(l, "sorted", true)) {
        graph_value *as_met = rising_order(l, results[FIRSTS]);
        graph_value *ranks = placed(l, emit_count_to(l, emit_size(l, as_met, 0)), as_met);
        results[FIRSTS] = emit_gather(l, results[FIRSTS], as_met, 0);
        results[INVERSE] = emit_gather(l, ranks, results[INVERSE], 0);
        results[COUNTS] = emit_gather(l, results[COUNTS], as_met, 0);
    }
    for (int i = FIRSTS; i <= COUNTS && i < l->node->output_count; i++) l->outputs[i] = results[i];
    return emit_gather(l, x, results[FIRSTS], axis);
}

/* NULL if it is absent or empty. */
static graph_value *optional_scalar(lowering *l, int index) {
    graph_value *x = l->inputs[index];
    return x && !(x->desc.rank == 1 && x->desc.dims[0] == 0) ? emit_as_scalar(l, x) : NULL;
}

static graph_value *lower_non_max_suppression(lowering *l) {
    op_attrs attrs = {
        .suppress = {.centered = onnx_flag(l, "center_point_box", false), .any_corners = true}};
    graph_value *most = optional_scalar(l, 2);
    if (!most) most = emit_as_scalar(l, emit_int64(l, 0));
    graph_value *kept = EMIT(l, OP_SUPPRESS, &attrs, l->inputs[0], NULL, NULL, l->inputs[1], most,
                             optional_scalar(l, 3), optional_scalar(l, 4));
    graph_value *flat = emit_flat(l, kept), *columns[3];
    graph_value *positions =
        emit_true_positions(l, emit_binary(l, BINARY_LESS_EQUAL, emit_int64(l, 0), flat));
    list_coordinates(l, positions, kept, 2, 1, columns);
    columns[2] = emit_at_axis(l, OP_UNSQUEEZE, emit_gather(l, flat, positions, 0), 1);
    return emit_node(l, OP_CONCAT, &(op_attrs){.axis = 1}, columns, COUNT_OF(columns));
}

static int int_attribute(lowering *l, const char *name, int fallback) {
    int64_t value = onnx_int(l, name, fallback);
    if (value >= INT32_MIN && value <= INT32_MAX) return (int)value;
    REFUSE(l, WEIR_CORRUPT, "the attribute '%s' cannot be %" PRId64, name, value);
    return fallback;
}

static graph_value *lower_roi_align(lowering *l) {
    static const char *const mappings[] = {"half_pixel", "output_half_pixel", NULL};
    op_attrs attrs = {0};
    roi_align_attrs *roi = &attrs.roi_align;
    roi->size[0] = int_attribute(l, "output_height", 1);
    roi->size[1] = int_attribute(l, "output_width", 1);
    roi->samples = int_attribute(l, "sampling_ratio", 0);
    roi->samples = MAX(roi->samples, 0);
    roi->scale = onnx_float(l, "spatial_scale", 1);
    roi->maximum = onnx_choice(l, "mode", (const char *const[]){"avg", "max", NULL});
    roi->half_pixel = l->opset >= 16 && !onnx_choice(l, "coordinate_transformation_mode", mappings);
    graph_value *x = onnx_input_of_rank(l, 0, 4, "a batch of images");
    graph_value *images = emit_checked_below(l, l->inputs[2], emit_size(l, x, 0));
    return EMIT(l, OP_ROI_ALIGN, &attrs, x, l->inputs[1], emit_cast(l, images, WEIR_INT32));
}

const lowering_row onnx_detection_rows[] = {
    {"Compress", 2, 2, lower_compress, 0},
    {"NonMaxSuppression", 2, 5, lower_non_max_suppression, 0},
    {"NonZero", 1, 1, lower_non_zero, 0},
    {"RoiAlign", 3, 3, lower_roi_align, 0},
    {"Unique", 1, 1, lower_unique, 0},
    {0},
};
