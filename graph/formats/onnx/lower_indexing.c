/* Operators that pick, place or repeat elements. */
#include "graph/formats/onnx/indexing.h"

graph_value *onnx_input_of_rank(lowering *l, int index, int rank, const char *what) {
    graph_value *x = l->inputs[index];
    if (x->desc.rank == rank) return x;
    return REFUSE(l, WEIR_CORRUPT, "input %d is %s, but must be %s", index,
                  desc_text(&x->desc).text, what);
}

static graph_value *lower_gather_elements(lowering *l) {
    graph_value *x = l->inputs[0];
    return emit_gather_elements(l, x, l->inputs[1], lowering_axis(l, onnx_int(l, "axis", 0), x));
}

static graph_value *lower_gather_nd(lowering *l) {
    int64_t batch_rank = l->opset >= 12 ? onnx_int(l, "batch_dims", 0) : 0;
    if (batch_rank < 0) return REFUSE(l, WEIR_CORRUPT, "'batch_dims' is negative");
    op_attrs attrs = {.pick = {lowering_axis(l, batch_rank, l->inputs[0]), .tuples = true}};
    return emit_node(l, OP_PICK, &attrs, l->inputs, 2);
}

/* A type that OP_SCATTER can combine, and that gives the same result once it is cast back. */
static weir_dtype combined_type(weir_dtype dtype) {
    if (dtype == WEIR_FLOAT16 || dtype == WEIR_BFLOAT16) return WEIR_FLOAT32;
    if (dtype == WEIR_UINT32) return WEIR_INT64;
    return weir_dtype_size(dtype) < 4 ? WEIR_INT32 : dtype;
}

/* ScatterND's indices. If the length of their tuples varies, the ranks tell what it must be. */
static graph_value *tuples_of_known_length(lowering *l) {
    graph_value *indices = l->inputs[1];
    const int last = indices->desc.rank - 1;
    if (last < 0 || dim_is_known(indices->desc.dims[last])) return indices;
    int64_t length = l->inputs[0]->desc.rank + last - l->inputs[2]->desc.rank;
    graph_value *size = emit_int64(l, MAX(length, 0));
    return emit_reshape(l, indices, emit_shape_with(l, indices, last, last + 1, size));
}

static graph_value *lower_scatter(lowering *l) {
    static const char *const kinds[] = {"none", "add", "mul", "max", "min", NULL};
    graph_value *x = l->inputs[0], *updates = l->inputs[2];
    const weir_dtype dtype = x->desc.dtype;
    op_attrs attrs = {.scatter.places.tuples = l->variant};
    if (!l->variant) attrs.scatter.places.axis = lowering_axis(l, onnx_int(l, "axis", 0), x);
    if (l->opset >= 16) attrs.scatter.kind = (scatter_kind)onnx_choice(l, "reduction", kinds);
    if (attrs.scatter.kind != SCATTER_REPLACE && updates->desc.dtype == dtype) {
        x = emit_cast(l, x, combined_type(dtype));
        updates = emit_cast(l, updates, combined_type(dtype));
    }
    graph_value *indices = attrs.scatter.places.tuples ? tuples_of_known_length(l) : l->inputs[1];
    return emit_cast(l, EMIT(l, OP_SCATTER, &attrs, x, indices, updates), dtype);
}

/* With the sequence next to the batch, each step is a slice that one index names. */
static graph_value *lower_tensor_scatter(lowering *l) {
    graph_value *cache = l->inputs[0];
    graph_value *update = onnx_input_of_rank(l, 1, cache->desc.rank, "of the cache's rank");
    bool circular = onnx_choice(l, "mode", (const char *const[]){"linear", "circular", NULL});
    int axis = lowering_axis(l, onnx_int(l, "axis", -2), cache);
    if (axis == 0) return REFUSE(l, WEIR_CORRUPT, "'axis' cannot be the batch's");
    graph_value *length = emit_size(l, update, axis), *room = emit_size(l, cache, axis);
    update = emit_required(l, update, length, room, "the update is longer than the cache");
    graph_value *starts = l->inputs[2]
                              ? onnx_input_of_rank(l, 2, 1, "a list")
                              : EMIT(l, OP_EXPAND, NULL, emit_int64(l, 0), emit_size(l, cache, 0));
    if (circular) starts = emit_binary(l, BINARY_MOD, starts, room);
    graph_value *places = emit_binary(l, BINARY_ADD, emit_at_axis(l, OP_UNSQUEEZE, starts, 1),
                                      emit_count_to(l, length));
    if (circular) places = emit_binary(l, BINARY_MOD, places, room);
    const op_attrs attrs = {.scatter.places = {1, .tuples = true, .refuses_negative = true}};
    graph_value *result =
        EMIT(l, OP_SCATTER, &attrs, emit_move_axis(l, cache, axis, 1),
             emit_at_axis(l, OP_UNSQUEEZE, places, 2), emit_move_axis(l, update, axis, 1));
    return emit_move_axis(l, result, 1, axis);
}

static graph_value *lower_one_hot(lowering *l) {
    graph_value *indices = emit_cast(l, l->inputs[0], WEIR_INT64);
    graph_value *depth = emit_flat(l, emit_as_scalar(l, emit_cast(l, l->inputs[1], WEIR_INT64)));
    indices = emit_required(l, indices, emit_int64(l, 0), depth, "the depth is negative");
    if (l->opset >= 11) {
        graph_value *from_end = emit_binary(l, BINARY_ADD, indices, emit_as_scalar(l, depth));
        graph_value *is_negative = emit_with_scalar(l, BINARY_LESS, indices, 0);
        indices = EMIT(l, OP_WHERE, NULL, is_negative, from_end, indices);
    }
    int64_t given_axis = onnx_int(l, "axis", -1);
    indices = emit_at_axis(l, OP_UNSQUEEZE, indices, given_axis);
    int axis = lowering_axis(l, given_axis, indices);
    graph_value *classes = emit_along_axis(l, emit_count_to(l, depth), axis, indices);
    graph_value *values = emit_reshape(l, l->inputs[2], emit_int64(l, 2));
    return EMIT(l, OP_WHERE, NULL, emit_binary(l, BINARY_EQUAL, indices, classes),
                emit_element(l, values, 0, 1), emit_element(l, values, 0, 0));
}

static graph_value *lower_reverse_sequence(lowering *l) {
    graph_value *x = l->inputs[0], *lengths = onnx_input_of_rank(l, 1, 1, "a list");
    int batch_axis = onnx_flag(l, "batch_axis", true), time_axis = onnx_flag(l, "time_axis", false);
    if (batch_axis == time_axis || x->desc.rank < 2) {
        return REFUSE(l, WEIR_CORRUPT, "%s has no two axes for the batch and the time",
                      desc_text(&x->desc).text);
    }
    graph_value *steps = emit_size(l, x, time_axis), *time = emit_count_to(l, steps);
    lengths = emit_checked_below(l, lengths, emit_with_scalar(l, BINARY_ADD, steps, 1));
    graph_value *last =
        emit_with_scalar(l, BINARY_SUB, emit_at_axis(l, OP_UNSQUEEZE, lengths, 1), 1);
    graph_value *sources = EMIT(l, OP_WHERE, NULL, emit_binary(l, BINARY_LESS_EQUAL, time, last),
                                emit_binary(l, BINARY_SUB, last, time), time);
    const op_attrs attrs = {.pick = {1, .tuples = true}};
    graph_value *result = EMIT(l, OP_PICK, &attrs, emit_move_axis(l, x, batch_axis, 0),
                               emit_at_axis(l, OP_UNSQUEEZE, sources, 2));
    return emit_move_axis(l, result, 0, batch_axis);
}

const lowering_row onnx_indexing_rows[] = {
    {"CenterCropPad", 2, 2, onnx_lower_center_crop_pad, 0},
    {"DepthToSpace", 1, 1, onnx_lower_depth_to_space, 0},
    {"Einsum", 1, ANY_INPUT_COUNT, onnx_lower_einsum, 0},
    {"EyeLike", 1, 1, onnx_lower_eye_like, 0},
    {"GatherElements", 2, 2, lower_gather_elements, 0},
    {"GatherND", 2, 2, lower_gather_nd, 0},
    {"OneHot", 3, 3, lower_one_hot, 0},
    {"Pad", 1, 4, onnx_lower_pad, 0},
    {"ReverseSequence", 2, 2, lower_reverse_sequence, 0},
    {"Scatter", 3, 3, lower_scatter, false},
    {"ScatterElements", 3, 3, lower_scatter, false},
    {"ScatterND", 3, 3, lower_scatter, true},
    {"SpaceToDepth", 1, 1, onnx_lower_space_to_depth, 0},
    {"TensorScatter", 2, 3, lower_tensor_scatter, 0},
    {"Tile", 2, 2, onnx_lower_tile, 0},
    {"Trilu", 1, 2, onnx_lower_trilu, 0},
    {0},
};
