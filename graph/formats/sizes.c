#include "graph/formats/sizes.h"

graph_value *emit_required_equal(lowering *l, graph_value *x, graph_value *a, graph_value *b,
                                 const char *complaint) {
    return emit_required(l, emit_required(l, x, a, b, complaint), b, a, complaint);
}

graph_value *emit_required_multiple(lowering *l, graph_value *x, graph_value *size,
                                    graph_value *divisor, const char *complaint) {
    graph_value *quotient = emit_binary(l, BINARY_DIV, size, divisor);
    return emit_required(l, x, size, emit_binary(l, BINARY_MUL, quotient, divisor), complaint);
}

graph_value *emit_as_size(lowering *l, graph_value *integer) {
    return emit_reshape(l, emit_cast(l, integer, WEIR_INT64), emit_int64(l, 1));
}

graph_value *emit_split_axis(lowering *l, graph_value *x, int axis, graph_value *parts,
                             const char *complaint) {
    graph_value *size = emit_size(l, x, axis), *each = emit_binary(l, BINARY_DIV, size, parts);
    x = emit_required_multiple(l, x, size, parts, complaint);
    return emit_reshape(l, x, emit_shape_with(l, x, axis, axis + 1, EMIT_JOIN(l, parts, each)));
}

graph_value *emit_merge_axes(lowering *l, graph_value *x, int axis) {
    graph_value *both =
        emit_binary(l, BINARY_MUL, emit_size(l, x, axis), emit_size(l, x, axis + 1));
    return emit_reshape(l, x, emit_shape_with(l, x, axis, axis + 2, both));
}
