/* Operators that pad, repeat, mask or regroup a tensor, by its shape alone. */
#include <inttypes.h>

#include "graph/formats/onnx/indexing.h"

graph_value *onnx_lower_pad(lowering *l) {
    static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
    graph_value *x = l->inputs[0], *axes = l->inputs[3];
    graph_value *pads = onnx_operand(l, "pads", ONNX_INTS, 11, 1);
    graph_value *fill = onnx_operand(l, "value", ONNX_FLOAT, 11, 2);
    op_attrs attrs = {.pad = (pad_kind)onnx_choice(l, "mode", modes)};
    if (!pads) return REFUSE(l, WEIR_CORRUPT, "'pads' is missing");
    if (fill && fill->desc.rank == 1 && fill->desc.dims[0] == 0) fill = NULL;
    fill = fill ? emit_cast(l, emit_as_scalar(l, fill), x->desc.dtype) : emit_scalar(l, 0, x);
    /* The reshape checks the number of pads, and makes it known if it was not. */
    graph_value *count =
        axes ? emit_size_product(l, axes, 0, axes->desc.rank) : emit_int64(l, x->desc.rank);
    pads = emit_required_equal(l, pads, emit_size_product(l, pads, 0, pads->desc.rank),
                               emit_with_scalar(l, BINARY_MUL, count, 2),
                               "there must be two pads for each axis");
    pads = emit_reshape(l, pads, EMIT_JOIN(l, emit_int64(l, 2), count));
    return EMIT(l, OP_PAD, &attrs, x, fill, emit_element(l, pads, 0, 0),
                emit_element(l, pads, 0, 1), axes);
}

graph_value *onnx_lower_center_crop_pad(lowering *l) {
    graph_value *x = l->inputs[0], *sizes = emit_shape(l, x);
    graph_value *axes = onnx_constant(l, "axes", ONNX_INTS);
    if (axes) sizes = emit_gather(l, sizes, axes, 0);
    graph_value *wanted =
        emit_reshape(l, emit_cast(l, l->inputs[1], WEIR_INT64), emit_shape(l, sizes));
    graph_value *total = emit_binary(l, BINARY_SUB, wanted, sizes);
    /* Division rounds toward zero, so an odd one goes to the end whether it pads or crops. */
    graph_value *before = emit_with_scalar(l, BINARY_DIV, total, 2);
    return EMIT(l, OP_PAD, &(op_attrs){.pad = PAD_FILL}, x, emit_scalar(l, 0, x), before,
                emit_binary(l, BINARY_SUB, total, before), axes);
}

/* The inner axes go first, while the tensor is small and its rows are short. */
graph_value *onnx_lower_tile(lowering *l) {
    graph_value *x = l->inputs[0], *repeats = onnx_input_of_rank(l, 1, 1, "a list");
    graph_value *rank = emit_int64(l, x->desc.rank);
    x = emit_required_equal(l, x, emit_size(l, repeats, 0), rank,
                            "there must be one count of repeats for each axis");
    repeats = emit_reshape(l, emit_cast(l, repeats, WEIR_INT64), rank);
    for (int axis = x->desc.rank - 1; axis >= 0 && l->status == WEIR_OK; axis--) {
        x = emit_tiled_by(l, x, axis, emit_part(l, repeats, 0, axis, axis + 1));
    }
    return x;
}

/* For each element of the last two axes, its column less its row. */
static graph_value *diagonals_of(lowering *l, graph_value *x) {
    graph_value *rows = emit_count_to(l, emit_size(l, x, lowering_axis(l, -2, x)));
    graph_value *columns = emit_count_to(l, emit_size(l, x, lowering_axis(l, -1, x)));
    return emit_binary(l, BINARY_SUB, columns, emit_at_axis(l, OP_UNSQUEEZE, rows, 1));
}

graph_value *onnx_lower_trilu(lowering *l) {
    graph_value *x = l->inputs[0], *diagonals = diagonals_of(l, x);
    graph_value *k = emit_as_scalar(l, l->inputs[1] ? l->inputs[1] : emit_int64(l, 0));
    graph_value *stays = onnx_flag(l, "upper", true)
                             ? emit_binary(l, BINARY_LESS_EQUAL, k, diagonals)
                             : emit_binary(l, BINARY_LESS_EQUAL, diagonals, k);
    return EMIT(l, OP_WHERE, NULL, stays, x, emit_scalar(l, 0, x));
}

graph_value *onnx_lower_eye_like(lowering *l) {
    graph_value *x = onnx_input_of_rank(l, 0, 2, "a matrix");
    weir_dtype dtype = x->desc.dtype;
    int64_t given = onnx_int(l, "dtype", dtype), k = onnx_int(l, "k", 0);
    if (l->status == WEIR_OK) l->status = onnx_dtype(given, &dtype);
    return emit_cast(l, emit_binary(l, BINARY_EQUAL, diagonals_of(l, x), emit_int64(l, k)), dtype);
}

/* Both work with the channels last, as the convolutions around them have them. */
enum { BATCH, HEIGHT, WIDTH, CHANNELS, IMAGE_RANK };

static graph_value *read_pixels(lowering *l, graph_value **sizes, graph_value **block) {
    int64_t side = onnx_required_int(l, "blocksize");
    if (side < 1 || side > INT32_MAX) REFUSE(l, WEIR_CORRUPT, "'blocksize' is %" PRId64, side);
    *block = emit_int64(l, side);
    graph_value *x = onnx_input_of_rank(l, 0, IMAGE_RANK, "a batch of images");
    x = emit_move_axis(l, x, 1, CHANNELS);
    for (int axis = 0; axis < IMAGE_RANK; axis++) sizes[axis] = emit_size(l, x, axis);
    return x;
}

static graph_value *regroup(lowering *l, graph_value *pixels, graph_value *split, const int *order,
                            graph_value *const *sizes) {
    pixels = emit_transpose(l, emit_reshape(l, pixels, split), order);
    return emit_move_axis(l, emit_reshape(l, pixels, emit_join(l, sizes, IMAGE_RANK)), CHANNELS, 1);
}

graph_value *onnx_lower_depth_to_space(lowering *l) {
    graph_value *sizes[IMAGE_RANK], *block, *pixels = read_pixels(l, sizes, &block);
    bool channels_first =
        l->opset >= 11 && onnx_choice(l, "mode", (const char *const[]){"DCR", "CRD", NULL});
    graph_value *area = emit_binary(l, BINARY_MUL, block, block);
    sizes[CHANNELS] = emit_binary(l, BINARY_DIV, sizes[CHANNELS], area);
    graph_value *depth = channels_first ? EMIT_JOIN(l, sizes[CHANNELS], block, block)
                                        : EMIT_JOIN(l, block, block, sizes[CHANNELS]);
    graph_value *split = EMIT_JOIN(l, emit_join(l, sizes, CHANNELS), depth);
    sizes[HEIGHT] = emit_binary(l, BINARY_MUL, sizes[HEIGHT], block);
    sizes[WIDTH] = emit_binary(l, BINARY_MUL, sizes[WIDTH], block);
    static const int orders[2][6] = {{0, 1, 3, 2, 4, 5}, {0, 1, 4, 2, 5, 3}};
    return regroup(l, pixels, split, orders[channels_first], sizes);
}

graph_value *onnx_lower_space_to_depth(lowering *l) {
    graph_value *sizes[IMAGE_RANK], *block, *pixels = read_pixels(l, sizes, &block);
    sizes[HEIGHT] = emit_binary(l, BINARY_DIV, sizes[HEIGHT], block);
    sizes[WIDTH] = emit_binary(l, BINARY_DIV, sizes[WIDTH], block);
    graph_value *split =
        EMIT_JOIN(l, sizes[BATCH], sizes[HEIGHT], block, sizes[WIDTH], block, sizes[CHANNELS]);
    graph_value *area = emit_binary(l, BINARY_MUL, block, block);
    sizes[CHANNELS] = emit_binary(l, BINARY_MUL, sizes[CHANNELS], area);
    return regroup(l, pixels, split, (const int[]){0, 1, 3, 2, 4, 5}, sizes);
}
