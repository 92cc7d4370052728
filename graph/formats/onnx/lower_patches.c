/* Operators that undo a sliding window, or bend one. */
#include "graph/formats/onnx/indexing.h"
#include "graph/formats/transposed_conv.h"
#include "kernels/window.h"

static const int64_t ones[MAX_SPATIAL_RANK] = {1, 1, 1};

/* Afterwards, sums and products of a few of them fit in 64 bits. */
static void check_range(lowering *l, const char *what, const int64_t *list, int rank, int least) {
    for (int axis = 0; axis < rank && l->status == WEIR_OK; axis++) {
        l->status = window_check_range(what, list[axis], least);
    }
}

static window_attrs read_window(lowering *l, int rank, bool may_pad_itself) {
    window_attrs window = onnx_window(l, rank);
    if (!may_pad_itself && window.padding != PADDING_EXPLICIT) {
        REFUSE(l, WEIR_CORRUPT, "it has no attribute 'auto_pad'");
    }
    check_range(l, "stride", window.strides, rank, 1);
    check_range(l, "dilation", window.dilations, rank, 1);
    check_range(l, "pad", window.pads_begin, rank, 0);
    check_range(l, "pad", window.pads_end, rank, 0);
    return window;
}

/* Input 1, checked against `kernel_shape`, which then is in `size`. Without that, `size` is the
 * weights' own, and may hold symbols. */
static graph_value *read_weights(lowering *l, int rank, int64_t *size) {
    graph_value *weights = onnx_input_of_rank(l, 1, 2 + rank, "of the input's rank");
    bool given = onnx_ints(l, "kernel_shape", size, rank);
    if (given) check_range(l, "size", size, rank, 1);
    for (int axis = 0; axis < rank; axis++) {
        if (!given) size[axis] = weights->desc.dims[2 + axis];
        if (size[axis] == weights->desc.dims[2 + axis]) continue;
        weights = emit_required_equal(l, weights, emit_size(l, weights, 2 + axis),
                                      emit_int64(l, size[axis]),
                                      "'kernel_shape' does not match the weights");
    }
    return weights;
}

/* `y` reaches `spare` past its full size on this axis, and is cut down to `size`. */
static graph_value *cut_to(lowering *l, graph_value *y, int axis, int64_t spare, int64_t size,
                           bool odd_pad_last) {
    graph_value *wanted = emit_int64(l, size), *whole = emit_size(l, y, axis);
    y = emit_required(l, y, wanted, whole, "'output_shape' is more than a stride too large");
    graph_value *pads =
        emit_binary(l, BINARY_SUB, whole, emit_int64(l, size + spare - !odd_pad_last));
    graph_value *start =
        emit_with_scalar(l, BINARY_DIV, emit_with_scalar(l, BINARY_MAX, pads, 0), 2);
    return emit_slice(l, y, axis, start, emit_binary(l, BINARY_ADD, start, wanted));
}

/* Some files list the batch and the channels too. */
static bool read_output_shape(lowering *l, int rank, int64_t *sizes) {
    const graph_value *list = onnx_constant(l, "output_shape", ONNX_INTS);
    if (!list || l->status != WEIR_OK || list->desc.dims[0] == 0) return false;
    int64_t skipped = list->desc.dims[0] - rank;
    if (skipped != 0 && skipped != 2) {
        REFUSE(l, WEIR_CORRUPT, "'output_shape' does not have a size for each of %d axes", rank);
        return false;
    }
    for (int i = 0; i < rank; i++) sizes[i] = ((const int64_t *)list->contents)[skipped + i];
    check_range(l, "size", sizes, rank, 1);
    return true;
}

graph_value *onnx_lower_conv_transpose(lowering *l) {
    const int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    overlap_add_attrs attrs = {read_window(l, rank, true), .groups = onnx_int(l, "group", 1)};
    graph_value *weights = read_weights(l, rank, attrs.size);
    int64_t extra[MAX_SPATIAL_RANK] = {0}, sizes[MAX_SPATIAL_RANK] = {0};
    onnx_ints(l, "output_padding", extra, rank);
    const bool has_sizes = read_output_shape(l, rank, sizes);
    for (int axis = 0; axis < rank; axis++) {
        if (dim_is_known(attrs.size[axis])) continue;
        REFUSE(l, WEIR_UNSUPPORTED, "a kernel whose size varies is not supported");
    }
    check_range(l, "size", attrs.size, rank, 1);
    check_range(l, "pad", extra, rank, 0);
    if (l->status != WEIR_OK) return weights;

    window_attrs *window = &attrs.window;
    const padding_mode padding = window->padding;
    window->padding = PADDING_EXPLICIT;
    for (int axis = 0; axis < rank; axis++) {
        int64_t *begin = &window->pads_begin[axis], *end = &window->pads_end[axis];
        if (has_sizes) {
            *begin = 0;
            *end = 1 - window->strides[axis];
        } else if (padding != PADDING_EXPLICIT) {
            int64_t reach = (attrs.size[axis] - 1) * window->dilations[axis] + 1;
            int64_t total = reach + extra[axis] - window->strides[axis];
            *begin = (MAX(total, 0) + (padding == PADDING_SAME_LOWER)) / 2;
            *end = total - *begin;
        }
        *end -= extra[axis];
    }
    graph_value *y = emit_transposed_conv(l, &attrs, l->inputs[0], weights, l->inputs[2], NULL);
    for (int axis = 0; has_sizes && axis < rank; axis++) {
        y = cut_to(l, y, 2 + axis, window->strides[axis] - 1, sizes[axis],
                   padding == PADDING_SAME_UPPER);
    }
    return y;
}

/* The indices count in the shape that the window implies, as in ONNX's own test of it. */
graph_value *onnx_lower_max_unpool(lowering *l) {
    const int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    const window_attrs window = read_window(l, rank, false);
    int64_t size[MAX_SPATIAL_RANK] = {0};
    if (!onnx_ints(l, "kernel_shape", size, rank)) {
        return REFUSE(l, WEIR_CORRUPT, "the attribute 'kernel_shape' is missing");
    }
    check_range(l, "size", size, rank, 1);
    graph_value *x = l->inputs[0], *shape = emit_part(l, emit_shape(l, x), 0, 0, 2);
    for (int axis = 0; axis < rank && l->status == WEIR_OK; axis++) {
        int64_t added = (size[axis] - 1) * window.dilations[axis] + 1 - window.strides[axis] -
                        window.pads_begin[axis] - window.pads_end[axis];
        shape = EMIT_JOIN(l, shape,
                          emit_scale_and_shift(l, emit_size(l, x, 2 + axis),
                                               emit_int64(l, window.strides[axis]),
                                               emit_int64(l, added)));
    }
    graph_value *zero = emit_scalar(l, 0, x), *y = EMIT(l, OP_EXPAND, NULL, zero, shape);
    y = EMIT(l, OP_SCATTER, &(op_attrs){.scatter.places.refuses_negative = true}, emit_flat(l, y),
             emit_flat(l, l->inputs[1]), emit_flat(l, x));
    y = emit_reshape(l, y, shape);
    if (!l->inputs[2]) return y;
    graph_value *wanted = emit_reshape(l, l->inputs[2], emit_int64(l, 2 + rank));
    graph_value *after = emit_binary(l, BINARY_SUB, wanted, shape);
    y = emit_required(l, y, emit_int64(l, 0),
                      emit_reduce(l, (reduce_attrs){REDUCE_MIN, 1, true}, after),
                      "'output_shape' is smaller than the window implies");
    return EMIT(l, OP_PAD, &(op_attrs){.pad = PAD_FILL}, y, zero, emit_filled(l, 0, after), after);
}

/* Windows and their taps, each numbered in row-major order. The two broadcast together. */
typedef struct window_walk {
    const window_attrs *window;
    graph_value *windows, *taps;
} window_walk;

/* Takes the last digit off `numbers`. */
static graph_value *peel(lowering *l, graph_value **numbers, graph_value *base) {
    graph_value *digits = emit_binary(l, BINARY_MOD, *numbers, base);
    *numbers = emit_binary(l, BINARY_DIV, *numbers, base);
    return digits;
}

/* Where each tap lies along an axis of `count` windows of `size`. Take the axes from the last. */
static graph_value *walk_axis(lowering *l, window_walk *walk, int axis, graph_value *count,
                              graph_value *size) {
    graph_value *starts = emit_scale_and_shift(l, peel(l, &walk->windows, count),
                                               emit_int64(l, walk->window->strides[axis]),
                                               emit_int64(l, -walk->window->pads_begin[axis]));
    return emit_scale_and_shift(l, peel(l, &walk->taps, size),
                                emit_int64(l, walk->window->dilations[axis]), starts);
}

/* How many windows fit. `x` is made to fail unless one does. */
static graph_value *count_windows(lowering *l, const window_attrs *window, int axis,
                                  graph_value *extent, graph_value *size, graph_value **x) {
    static const char complaint[] = "a window's size is out of range";
    graph_value *one = emit_int64(l, 1), *dilation = emit_int64(l, window->dilations[axis]);
    *x = emit_required(l, *x, one, size, complaint);
    *x = emit_required(l, *x, size, emit_int64(l, INT32_MAX), complaint);
    graph_value *reach =
        emit_scale_and_shift(l, emit_binary(l, BINARY_SUB, size, one), dilation, one);
    graph_value *padded = emit_binary(
        l, BINARY_ADD, extent, emit_int64(l, window->pads_begin[axis] + window->pads_end[axis]));
    *x = emit_required(l, *x, reach, padded, "the window is larger than the padded image");
    graph_value *steps = emit_binary(l, BINARY_DIV, emit_binary(l, BINARY_SUB, padded, reach),
                                     emit_int64(l, window->strides[axis]));
    return emit_binary(l, BINARY_ADD, steps, one);
}

static graph_value *entry(lowering *l, graph_value *list, int index) {
    return emit_part(l, list, 0, index, index + 1);
}

/* The block's shape is an operand, so this is a scatter and no OP_OVERLAP_ADD. Taps that fall in
 * the pads go to one spare pixel. */
graph_value *onnx_lower_col2im(lowering *l) {
    graph_value *x = onnx_input_of_rank(l, 0, 3, "a batch of columns");
    graph_value *image = onnx_input_of_rank(l, 1, 1, "a list");
    if (image->desc.dims[0] < 1 || image->desc.dims[0] > MAX_SPATIAL_RANK) {
        return REFUSE(l, WEIR_UNSUPPORTED, "an image_shape of %s is not supported; the limit is %d",
                      desc_text(&image->desc).text, MAX_SPATIAL_RANK);
    }
    const int rank = (int)image->desc.dims[0];
    const window_attrs window = read_window(l, rank, false);
    if (l->status != WEIR_OK) return x;
    graph_value *block = emit_reshape(l, l->inputs[2], emit_int64(l, rank));
    graph_value *counts[MAX_SPATIAL_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        counts[axis] =
            count_windows(l, &window, axis, entry(l, image, axis), entry(l, block, axis), &x);
    }
    /* The reshape checks all of the sizes, and so their products below do not wrap. */
    graph_value *planes = emit_size(l, x, 0), *windows = emit_size(l, x, 2);
    x = emit_reshape(l, x, EMIT_JOIN(l, planes, emit_size(l, x, 1), emit_join(l, counts, rank)));
    graph_value *taps = emit_reduce(l, (reduce_attrs){REDUCE_PRODUCT, 1, true}, block);
    planes = EMIT_JOIN(l, planes, emit_binary(l, BINARY_DIV, emit_size(l, x, 1), taps));
    x = emit_reshape(l, x, EMIT_JOIN(l, planes, block, windows));
    x = emit_reshape(l, x, EMIT_JOIN(l, planes, taps, windows));

    window_walk walk = {&window, emit_count_to(l, windows),
                        emit_at_axis(l, OP_UNSQUEEZE, emit_count_to(l, taps), 1)};
    graph_value *places = emit_int64(l, 0), *pixels = emit_int64(l, 1), *inside = NULL;
    for (int axis = rank - 1; axis >= 0; axis--) {
        graph_value *extent = entry(l, image, axis);
        graph_value *at = walk_axis(l, &walk, axis, counts[axis], entry(l, block, axis));
        graph_value *fits = emit_binary(l, BINARY_AND, emit_binary(l, BINARY_LESS, at, extent),
                                        emit_binary(l, BINARY_LESS_EQUAL, emit_int64(l, 0), at));
        inside = inside ? emit_binary(l, BINARY_AND, inside, fits) : fits;
        places = emit_scale_and_shift(l, at, pixels, places);
        pixels = emit_binary(l, BINARY_MUL, pixels, extent);
    }
    places = emit_at_axis(l, OP_UNSQUEEZE, EMIT(l, OP_WHERE, NULL, inside, places, pixels), 2);
    graph_value *y = EMIT(l, OP_EXPAND, NULL, emit_scalar(l, 0, x),
                          EMIT_JOIN(l, emit_with_scalar(l, BINARY_ADD, pixels, 1), planes));
    const op_attrs attrs = {.scatter = {{.tuples = true}, SCATTER_ADD}};
    y = EMIT(l, OP_SCATTER, &attrs, y, places, emit_transpose(l, x, (const int[]){2, 3, 0, 1}));
    y = emit_move_axis(l, emit_part(l, y, 0, 0, -1), 0, 2);
    return emit_reshape(l, y, EMIT_JOIN(l, planes, image));
}

/* Input `index`, which has `per_tap` channels for each tap of each group, as (images * groups,
 * windows, taps, per_tap). */
static graph_value *by_window(lowering *l, int index, graph_value *const *counts, int rank,
                              graph_value *images, graph_value *taps, int per_tap) {
    graph_value *x = onnx_input_of_rank(l, index, 2 + rank, "of the input's rank");
    static const char complaint[] = "the offsets or the mask do not have the output's size";
    x = emit_required_equal(l, x, emit_size(l, x, 0), emit_size(l, l->inputs[0], 0), complaint);
    for (int axis = 0; axis < rank; axis++) {
        x = emit_required_equal(l, x, emit_size(l, x, 2 + axis), counts[axis], complaint);
    }
    graph_value *windows = emit_size_product(l, x, 2, 2 + rank);
    x = emit_reshape(l, x, EMIT_JOIN(l, images, taps, emit_int64(l, per_tap), windows));
    return emit_move_axis(l, x, 3, 1);
}

/* Samples each window's taps into a row, and convolves the rows. */
graph_value *onnx_lower_deform_conv(lowering *l) {
    enum { OFFSETS = 2, BIAS, MASK };
    const int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    const window_attrs window = read_window(l, rank, false);
    const int64_t offset_groups = onnx_int(l, "offset_group", 1);
    check_range(l, "count of groups", &offset_groups, 1, 1);
    int64_t size[MAX_SPATIAL_RANK];
    graph_value *x = l->inputs[0], *weights = read_weights(l, rank, size);
    if (l->status != WEIR_OK) return x;
    graph_value *counts[MAX_SPATIAL_RANK] = {0}, *columns[MAX_SPATIAL_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        counts[axis] = count_windows(l, &window, axis, emit_size(l, x, 2 + axis),
                                     emit_size(l, weights, 2 + axis), &x);
    }
    graph_value *batch = emit_size(l, x, 0), *channels = emit_size(l, x, 1);
    graph_value *groups = emit_int64(l, offset_groups), *one = emit_int64(l, 1);
    graph_value *images = emit_binary(l, BINARY_MUL, batch, groups);
    graph_value *planes = EMIT_JOIN(l, images, emit_binary(l, BINARY_DIV, channels, groups));
    graph_value *taps = emit_size_product(l, weights, 2, 2 + rank);
    graph_value *offsets = by_window(l, OFFSETS, counts, rank, images, taps, rank);
    graph_value *windows = emit_size(l, offsets, 1);

    window_walk walk = {&window, emit_at_axis(l, OP_UNSQUEEZE, emit_count_to(l, windows), 1),
                        emit_count_to(l, taps)};
    for (int axis = rank - 1; axis >= 0; axis--) {
        graph_value *at = walk_axis(l, &walk, axis, counts[axis], emit_size(l, weights, 2 + axis));
        columns[rank - 1 - axis] = emit_at_axis(l, OP_UNSQUEEZE, at, 2);
    }
    graph_value *unbent = emit_node(l, OP_CONCAT, &(op_attrs){.axis = 2}, columns, rank);
    graph_value *points = emit_binary(l, BINARY_ADD, emit_reversed(l, offsets, 3),
                                      emit_cast(l, unbent, offsets->desc.dtype));
    points = emit_reshape(l, points,
                          EMIT_JOIN(l, images, emit_binary(l, BINARY_MUL, windows, taps),
                                    emit_int64s(l, ones, rank - 1), emit_int64(l, rank)));
    const op_attrs sampling = {.grid_sample = {FILTER_LINEAR, GRID_PIXELS, OUTSIDE_ZEROS}};
    graph_value *rows = EMIT(l, OP_GRID_SAMPLE, &sampling,
                             emit_reshape(l, x, emit_shape_with(l, x, 0, 2, planes)), points);
    rows = emit_reshape(l, rows, EMIT_JOIN(l, planes, windows, taps));
    if (l->inputs[MASK]) {
        graph_value *mask = by_window(l, MASK, counts, rank, images, taps, 1);
        rows = emit_binary(l, BINARY_MUL, rows, emit_move_axis(l, mask, 3, 1));
    }

    rows = emit_reshape(l, rows, EMIT_JOIN(l, batch, channels, windows, taps));
    weights =
        emit_reshape(l, weights, emit_shape_with(l, weights, 2, 2 + rank, EMIT_JOIN(l, one, taps)));
    const op_attrs product = {
        .conv = {{.strides = {1, 1}, .dilations = {1, 1}}, .groups = onnx_int(l, "group", 1)}};
    graph_value *y = EMIT(l, OP_CONV, &product, rows, weights, l->inputs[BIAS]);
    return emit_reshape(l, y, emit_shape_with(l, y, 2, 4, emit_join(l, counts, rank)));
}
