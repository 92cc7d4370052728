#include "graph/formats/transposed_conv.h"

#include <inttypes.h>

#include "graph/formats/indexing.h"

/* A 1x1 convolution makes each input pixel's patch, and the patches are added up. */
graph_value *emit_transposed_conv(lowering *l, const overlap_add_attrs *attrs, graph_value *x,
                                  graph_value *weights, graph_value *bias, graph_value *sizes) {
    const int rank = weights->desc.rank - 2;
    if (attrs->groups < 1) return REFUSE(l, WEIR_CORRUPT, "%" PRId64 " groups", attrs->groups);
    op_attrs product = {.conv.groups = attrs->groups};
    for (int axis = 0; axis < rank; axis++) {
        product.conv.window.strides[axis] = product.conv.window.dilations[axis] = 1;
    }
    graph_value *groups = emit_int64(l, attrs->groups), *filters = emit_size(l, weights, 1);
    graph_value *channels = emit_binary(l, BINARY_DIV, emit_size(l, weights, 0), groups);
    graph_value *taps = emit_size_product(l, weights, 2, 2 + rank);
    graph_value *patch = emit_binary(l, BINARY_MUL, filters, taps);
    weights = emit_reshape(l, weights, EMIT_JOIN(l, groups, channels, filters, taps));
    weights = emit_transpose(l, weights, (const int[]){0, 3, 2, 1});
    weights = emit_reshape(l, weights,
                           EMIT_JOIN(l, emit_binary(l, BINARY_MUL, groups, patch), channels,
                                     emit_int64s(l, (const int64_t[]){1, 1, 1}, MAX(rank, 0))));
    graph_value *patches = EMIT(l, OP_CONV, &product, x, weights);
    return EMIT(l, OP_OVERLAP_ADD, &(op_attrs){.overlap_add = *attrs}, patches, bias, sizes);
}
