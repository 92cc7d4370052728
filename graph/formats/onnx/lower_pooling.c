/* Pooling, over windows and over whole images. */
#include <inttypes.h>

#include "graph/formats/onnx/attributes.h"
#include "graph/formats/onnx/layers.h"
#include "graph/formats/sizes.h"

static int64_t read_power(lowering *l) {
    int64_t p = onnx_int(l, "p", 2);
    if (p < 1) REFUSE(l, WEIR_CORRUPT, "'p' is %" PRId64 ", but must be at least 1", p);
    return p;
}

/* |x|^p */
static graph_value *raised(lowering *l, graph_value *x, int64_t p) {
    if (p == 2) return emit_binary(l, BINARY_MUL, x, x);
    x = emit_unary(l, UNARY_ABS, x);
    return p == 1 ? x : emit_with_scalar(l, BINARY_POW, x, (double)p);
}

static graph_value *root(lowering *l, graph_value *x, int64_t p) {
    if (p <= 2) return p == 2 ? emit_unary(l, UNARY_SQRT, x) : x;
    return emit_binary(l, BINARY_POW, x,
                       emit_unary(l, UNARY_RECIPROCAL, emit_scalar(l, (double)p, x)));
}

/* Turns indices into `x` into those that it would have with its spatial axes in reverse order. */
static graph_value *in_column_major_order(lowering *l, graph_value *indices, graph_value *x) {
    int order[WEIR_MAX_RANK] = {0, 1};
    for (int axis = 2; axis < x->desc.rank; axis++) order[axis] = x->desc.rank + 1 - axis;
    graph_value *places =
        emit_reshape(l, emit_count_to(l, emit_size_product(l, x, 0, x->desc.rank)),
                     emit_shape(l, emit_transpose(l, x, order)));
    /* The index -1, of an empty window, finds itself at the end. */
    places = EMIT_JOIN(l, emit_flat(l, emit_transpose(l, places, order)), emit_int64(l, -1));
    return EMIT(l, OP_GATHER, NULL, places, indices);
}

static graph_value *pool_maxima(lowering *l, op_attrs attrs) {
    enum { INDICES = 1 };
    graph_value *x = l->inputs[0];
    const weir_dtype dtype = x->desc.dtype;
    if (dtype == WEIR_INT8 || dtype == WEIR_UINT8) x = emit_cast(l, x, WEIR_FLOAT32);
    graph_value *maxima = emit_cast(l, EMIT(l, OP_POOL, &attrs, x), dtype);
    bool column_major = onnx_flag(l, "storage_order", false);
    if (lowering_wants_output(l, INDICES)) {
        attrs.pool.kind = POOL_MAX_INDEX;
        graph_value *indices = EMIT(l, OP_POOL, &attrs, x);
        l->outputs[INDICES] = column_major ? in_column_major_order(l, indices, x) : indices;
    }
    return maxima;
}

graph_value *onnx_lower_pool(lowering *l) {
    int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    op_attrs attrs = {.pool = {.kind = l->variant, .window = onnx_window(l, rank)}};
    pool_attrs *pool = &attrs.pool;
    if (!onnx_ints(l, "kernel_shape", pool->size, rank)) {
        return REFUSE(l, WEIR_CORRUPT, "the attribute 'kernel_shape' is missing");
    }
    pool->ceil_mode = onnx_flag(l, "ceil_mode", false) && pool->window.padding == PADDING_EXPLICIT;
    if (pool->kind == POOL_MAX) return pool_maxima(l, attrs);
    if (pool->kind == POOL_AVERAGE) {
        pool->count_pads = onnx_flag(l, "count_include_pad", false);
        return EMIT(l, OP_POOL, &attrs, l->inputs[0]);
    }
    int64_t p = read_power(l);
    return root(l, EMIT(l, OP_POOL, &attrs, raised(l, l->inputs[0], p)), p);
}

graph_value *onnx_lower_global_pool(lowering *l) {
    graph_value *x = l->inputs[0];
    onnx_spatial_rank(l, WEIR_MAX_RANK);
    reduce_attrs over_image = {l->variant, axes_from(2, x), true};
    if (over_image.kind != REDUCE_SUM) return emit_reduce(l, over_image, x);
    int64_t p = read_power(l);
    return root(l, emit_reduce(l, over_image, raised(l, x, p)), p);
}
