#include "graph/formats/response_norm.h"

#include "graph/formats/indexing.h"

graph_value *emit_response_norm(lowering *l, graph_value *x, int64_t size, float alpha, float beta,
                                float bias) {
    op_attrs pool = {.pool = {.kind = POOL_AVERAGE,
                              .window = {PADDING_EXPLICIT, {1}, {1}, {(size - 1) / 2}, {size / 2}},
                              .size = {size},
                              .count_pads = true}};
    /* The window slides along the channels, with the pixels standing in for channels. */
    graph_value *shape =
        emit_shape_with(l, x, 2, x->desc.rank, emit_size_product(l, x, 2, x->desc.rank));
    graph_value *squares = emit_reshape(l, emit_binary(l, BINARY_MUL, x, x), shape);
    graph_value *means = EMIT(l, OP_POOL, &pool, emit_move_axis(l, squares, 1, 2));
    means = emit_reshape(l, emit_move_axis(l, means, 2, 1), emit_shape(l, x));
    graph_value *base =
        emit_with_scalar(l, BINARY_ADD, emit_with_scalar(l, BINARY_MUL, means, alpha), bias);
    /* These have vector kernels on the CPU, and a power has none. */
    graph_value *exponent = emit_with_scalar(l, BINARY_MUL, emit_unary(l, UNARY_LOG, base), -beta);
    return emit_binary(l, BINARY_MUL, x, emit_unary(l, UNARY_EXP, exponent));
}
