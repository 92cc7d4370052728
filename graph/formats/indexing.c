#include "graph/formats/indexing.h"

/* NULL unless it is one int64 that is known, perhaps as a symbol. */
static const int64_t *traced_size(const graph_value *value) {
    bool is_size =
        value->contents && value->desc.dtype == WEIR_INT64 && desc_count(&value->desc) == 1;
    return is_size ? value->contents : NULL;
}

graph_value *emit_required(lowering *l, graph_value *x, graph_value *a, graph_value *b,
                           const char *complaint) {
    if (l->status != WEIR_OK) return x;
    const int64_t *less = traced_size(a), *more = traced_size(b);
    bool holds = less && more && dim_surely_at_most(&l->graph->dims, *less, *more);
    return holds ? x : EMIT(l, OP_REQUIRE, &(op_attrs){.complaint = complaint}, x, a, b);
}

graph_value *emit_count_to(lowering *l, graph_value *count) {
    return EMIT(l, OP_RANGE, NULL, emit_int64(l, 0), count, emit_int64(l, 1));
}

graph_value *emit_shape_with(lowering *l, graph_value *x, int first, int end, graph_value *size) {
    graph_value *shape = emit_shape(l, x);
    return EMIT_JOIN(l, emit_part(l, shape, 0, 0, first), size,
                     emit_part(l, shape, 0, end, INT64_MAX));
}

graph_value *emit_flat(lowering *l, graph_value *x) {
    return emit_reshape(l, x, emit_int64(l, -1));
}

graph_value *emit_part(lowering *l, graph_value *x, int axis, int64_t start, int64_t end) {
    return emit_slice(l, x, axis, emit_int64(l, start), emit_int64(l, end));
}

graph_value *emit_element(lowering *l, graph_value *x, int axis, int64_t index) {
    graph_value *part = emit_part(l, x, axis, index, index == -1 ? INT64_MAX : index + 1);
    return emit_at_axis(l, OP_SQUEEZE, part, axis);
}

graph_value *emit_reversed(lowering *l, graph_value *x, int axis) {
    graph_value *back = emit_int64(l, -1);
    return EMIT(l, OP_SLICE, NULL, x, back, emit_int64(l, INT64_MIN), emit_int64(l, axis), back);
}

/* Broadcasts along a new axis at `place`, which then merges with `axis`. */
static graph_value *emit_copies(lowering *l, graph_value *x, int axis, int place,
                                graph_value *count) {
    static const int64_t ones[WEIR_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    if (l->status != WEIR_OK) return x;
    if (traced_size(count) && *traced_size(count) == 1) return x;
    if (x->desc.dims[axis] == 1) {
        graph_value *sizes = EMIT_JOIN(l, count, emit_int64s(l, ones, x->desc.rank - axis - 1));
        return EMIT(l, OP_EXPAND, NULL, x, sizes);
    }
    graph_value *copies =
        EMIT(l, OP_EXPAND, NULL, emit_at_axis(l, OP_UNSQUEEZE, x, place),
             EMIT_JOIN(l, count, emit_int64s(l, ones, MAX(x->desc.rank - place, 0))));
    graph_value *size = emit_binary(l, BINARY_MUL, emit_size(l, x, axis), count);
    return emit_reshape(l, copies, emit_shape_with(l, x, axis, axis + 1, size));
}

graph_value *emit_repeated(lowering *l, graph_value *x, int axis, int64_t count) {
    return emit_copies(l, x, axis, axis + 1, emit_int64(l, count));
}

graph_value *emit_tiled(lowering *l, graph_value *x, int axis, int64_t count) {
    return emit_tiled_by(l, x, axis, emit_int64(l, count));
}

graph_value *emit_tiled_by(lowering *l, graph_value *x, int axis, graph_value *count) {
    return emit_copies(l, x, axis, axis, count);
}

graph_value *emit_pick(lowering *l, graph_value *x, graph_value *a, graph_value *b) {
    graph_value *inner = emit_size(l, x, 1);
    graph_value *both = emit_binary(l, BINARY_MUL, emit_size(l, x, 0), inner);
    graph_value *rows = emit_reshape(l, x, emit_shape_with(l, x, 0, 2, both));
    return EMIT(l, OP_GATHER, NULL, rows, emit_scale_and_shift(l, a, emit_as_scalar(l, inner), b));
}

graph_value *emit_gather(lowering *l, graph_value *x, graph_value *indices, int axis) {
    return EMIT(l, OP_GATHER, &(op_attrs){.axis = axis}, x, indices);
}

graph_value *emit_gather_elements(lowering *l, graph_value *x, graph_value *indices, int axis) {
    return EMIT(l, OP_PICK, &(op_attrs){.pick.axis = axis}, x, indices);
}

graph_value *emit_checked_below(lowering *l, graph_value *values, graph_value *count) {
    const op_attrs attrs = {.pick = {.tuples = true, .refuses_negative = true}};
    return EMIT(l, OP_PICK, &attrs, emit_count_to(l, count),
                emit_at_axis(l, OP_UNSQUEEZE, values, -1));
}

graph_value *emit_pad(lowering *l, graph_value *x, int axis, graph_value *before,
                      graph_value *after, pad_kind kind, graph_value *fill) {
    return EMIT(l, OP_PAD, &(op_attrs){.pad = kind}, x, fill ? fill : emit_scalar(l, 0, x), before,
                after, emit_int64(l, axis));
}

graph_value *emit_true_positions(lowering *l, graph_value *flags) {
    return EMIT(l, OP_COMPACT, NULL, flags, EMIT(l, OP_COMPACT, NULL, flags));
}

graph_value *emit_coordinates(lowering *l, graph_value *positions, graph_value *like, int axis) {
    if (axis < like->desc.rank - 1) {
        graph_value *stride = emit_size_product(l, like, axis + 1, like->desc.rank);
        positions = emit_binary(l, BINARY_DIV, positions, stride);
    }
    return axis == 0 ? positions : emit_binary(l, BINARY_MOD, positions, emit_size(l, like, axis));
}

graph_value *emit_size_product(lowering *l, graph_value *x, int first, int end) {
    if (first >= end) return emit_int64(l, 1);
    graph_value *product = emit_size(l, x, first);
    for (int axis = first + 1; axis < end; axis++) {
        product = emit_binary(l, BINARY_MUL, product, emit_size(l, x, axis));
    }
    return product;
}
