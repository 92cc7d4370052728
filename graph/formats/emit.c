#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/lowering.h"
#include "kernels/element.h"

weir_status lowering_check_room(const lowering *l) {
    if (!l->room || l->graph->memory.bytes <= l->room) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED,
                "with its functions, loops and sequences expanded, the graph is past the limit on "
                "memory for a file of its size; export the model without them");
}

weir_status lowering_track(lowering *l, graph_value *value) {
    TRY(lowering_check_room(l));
    size_t id = (size_t)value->id;
    if (id >= l->state_capacity) {
        size_t capacity = 2 * id + 64;
        struct value_state *states = realloc(l->states, capacity * sizeof *states);
        if (!states) return fail_no_memory();
        memset(states + l->state_capacity, 0, (capacity - l->state_capacity) * sizeof *states);
        l->states = states;
        l->state_capacity = capacity;
    }
    l->states[id].value = value;
    return WEIR_OK;
}

graph_value *lowering_result(lowering *l, graph_value *value) {
    if (l->status == WEIR_OK) l->status = lowering_track(l, value);
    return l->status == WEIR_OK ? value : &l->placeholder;
}

static void discard_if_done(lowering *l, struct value_state *state) {
    if (!state->value || state->readers_left != 0) return;
    graph_discard_if_unused(state->value);
    if (state->wide && state->wide->kind == VALUE_CONSTANT) {
        if (--l->states[state->wide->id].readers_left == 0) graph_discard_if_unused(state->wide);
        state->wide = NULL;
    }
}

void lowering_discard_spent(lowering *l, int input_count, int first_new) {
    for (int i = 0; i < input_count; i++) {
        if (!l->inputs[i]) continue;
        struct value_state *state = &l->states[l->inputs[i]->id];
        state->readers_left--;
        discard_if_done(l, state);
    }
    size_t end = MIN((size_t)l->graph->value_count, l->state_capacity);
    for (size_t id = (size_t)first_new; id < end; id++) discard_if_done(l, &l->states[id]);
}

int lowering_axis(lowering *l, int64_t axis, const graph_value *x) {
    int rank = x->desc.rank;
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    REFUSE(l, WEIR_CORRUPT, "%s has no axis %" PRId64, desc_text(&x->desc).text, axis);
    return 0;
}

graph_value *emit_node(lowering *l, op_id op, const op_attrs *attrs, graph_value *const *inputs,
                       int input_count) {
    graph_value *value = &l->placeholder;
    if (l->status != WEIR_OK) return value;
    l->status = graph_add_node(l->graph, l->node_name, op, attrs, inputs, input_count, &value);
    if (l->status == WEIR_UNSUPPORTED) {
        error_set("%s; export the model within that limit", weir_last_error());
    }
    return lowering_result(l, value);
}

graph_value *emit_float(lowering *l, float scalar) {
    graph_value *value = &l->placeholder;
    if (l->status == WEIR_OK) l->status = graph_add_float(l->graph, scalar, &value);
    return lowering_result(l, value);
}

graph_value *emit_int64s(lowering *l, const int64_t *list, int count) {
    graph_value *value = &l->placeholder;
    if (l->status == WEIR_OK) l->status = graph_add_int64s(l->graph, list, count, &value);
    return lowering_result(l, value);
}

graph_value *emit_int64(lowering *l, int64_t value) {
    return emit_int64s(l, &value, 1);
}

graph_value *emit_scalar(lowering *l, double scalar, const graph_value *like) {
    graph_value *value = &l->placeholder;
    weir_shape shape = {.dtype = like->desc.dtype};
    if (l->status == WEIR_OK) l->status = graph_add_constant(l->graph, &shape, NULL, &value);
    if (l->status == WEIR_OK) element_set_double(shape.dtype, value->contents, 0, scalar);
    return lowering_result(l, value);
}

graph_value *emit_cast(lowering *l, graph_value *x, weir_dtype dtype) {
    return EMIT(l, OP_CAST, &(op_attrs){.cast = dtype}, x);
}

graph_value *emit_unary(lowering *l, unary_kind kind, graph_value *x) {
    return EMIT(l, OP_UNARY, &(op_attrs){.unary.kind = kind}, x);
}

graph_value *emit_binary(lowering *l, binary_kind kind, graph_value *a, graph_value *b) {
    return EMIT(l, OP_BINARY, &(op_attrs){.binary = kind}, a, b);
}

graph_value *emit_with_scalar(lowering *l, binary_kind kind, graph_value *x, double scalar) {
    return emit_binary(l, kind, x, emit_scalar(l, scalar, x));
}

graph_value *emit_reduce(lowering *l, reduce_attrs attrs, graph_value *x) {
    return attrs.axes ? EMIT(l, OP_REDUCE, &(op_attrs){.reduce = attrs}, x) : x;
}

graph_value *emit_shape(lowering *l, graph_value *x) {
    return EMIT(l, OP_SHAPE, NULL, x);
}

graph_value *emit_as_scalar(lowering *l, graph_value *x) {
    if (x->desc.rank == 0) return x;
    graph_value *no_sizes = emit_int64s(l, &(int64_t){0}, 0);
    return EMIT(l, OP_RESHAPE, NULL, x, no_sizes);
}

graph_value *emit_at_axis(lowering *l, op_id op, graph_value *x, int64_t axis) {
    graph_value *axes = emit_int64(l, axis);
    return EMIT(l, op, NULL, x, axes);
}

graph_value *emit_size(lowering *l, graph_value *x, int axis) {
    if (l->status != WEIR_OK) return &l->placeholder;
    if (dim_is_known(x->desc.dims[axis])) return emit_int64(l, x->desc.dims[axis]);
    graph_value *shape = emit_shape(l, x), *index = emit_int64(l, axis);
    return EMIT(l, OP_GATHER, NULL, shape, index);
}

graph_value *emit_join(lowering *l, graph_value *const *lists, int count) {
    if (count == 0) return emit_int64s(l, &(int64_t){0}, 0);
    /* Sizes are traced through only a few inputs at a time. */
    graph_value *joined = lists[0];
    for (int i = 1; i < count; i++) joined = EMIT(l, OP_CONCAT, NULL, joined, lists[i]);
    return joined;
}

graph_value *emit_reshape(lowering *l, graph_value *x, graph_value *shape) {
    return EMIT(l, OP_RESHAPE, &(op_attrs){.reshape.allow_zero = true}, x, shape);
}

graph_value *emit_transpose(lowering *l, graph_value *x, const int *order) {
    op_attrs attrs = {0};
    memcpy(attrs.transpose.order, order, (size_t)x->desc.rank * sizeof *order);
    return EMIT(l, OP_TRANSPOSE, &attrs, x);
}

graph_value *emit_move_axis(lowering *l, graph_value *x, int from, int to) {
    if (from == to) return x;
    int order[WEIR_MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->desc.rank; axis++) {
        if (axis != to && next == from) next++;
        order[axis] = axis == to ? from : next++;
    }
    return emit_transpose(l, x, order);
}

graph_value *emit_slice(lowering *l, graph_value *x, int axis, graph_value *start,
                        graph_value *end) {
    graph_value *axes = emit_int64(l, axis);
    return EMIT(l, OP_SLICE, NULL, x, start, end, axes);
}

graph_value *emit_filled(lowering *l, double scalar, graph_value *like) {
    graph_value *element = emit_scalar(l, scalar, like), *shape = emit_shape(l, like);
    return EMIT(l, OP_EXPAND, NULL, element, shape);
}

graph_value *emit_scale_and_shift(lowering *l, graph_value *x, graph_value *scale,
                                  graph_value *shift) {
    return emit_binary(l, BINARY_ADD, emit_binary(l, BINARY_MUL, x, scale), shift);
}

graph_value *emit_along_axis(lowering *l, graph_value *list, int axis, const graph_value *x) {
    static const int64_t later_axes[WEIR_MAX_RANK] = {1, 2, 3, 4, 5, 6, 7, 8};
    if (axis >= x->desc.rank - 1) return list;
    graph_value *axes = emit_int64s(l, later_axes, x->desc.rank - 1 - axis);
    return EMIT(l, OP_UNSQUEEZE, NULL, list, axes);
}

graph_value *emit_merged_softmax(lowering *l, softmax_attrs attrs, graph_value *x) {
    if (attrs.axis == x->desc.rank - 1) {
        return EMIT(l, OP_SOFTMAX, &(op_attrs){.softmax = attrs}, x);
    }
    graph_value *rows = EMIT(l, OP_FLATTEN, &(op_attrs){.axis = attrs.axis}, x);
    attrs.axis = 1;
    graph_value *result = EMIT(l, OP_SOFTMAX, &(op_attrs){.softmax = attrs}, rows);
    return emit_reshape(l, result, emit_shape(l, x));
}
