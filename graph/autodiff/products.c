/* Gradients of products and of windows. Each rule gives the weights theirs first, so that a bucket
 * is complete as early as it can be. */
#include "graph/autodiff/rules.h"
#include "graph/formats/sizes.h"
#include "graph/value.h"
#include "kernels/overlap_add/overlap_add.h"

/* Gives the bias and the residual their gradients, and returns that of the bare product. */
static graph_value *undo_ending(const backward *b, op_attrs *attrs, unary_attrs *activation,
                                int channel_axis) {
    unary_attrs applied = *activation;
    activation->kind = UNARY_IDENTITY;
    graph_value *before = NULL;
    if (applied.kind != UNARY_IDENTITY && !unary_grad_reads_result(applied.kind)) {
        before = emit_node(b->l, b->node->op, attrs, b->x, b->node->input_count);
    }
    graph_value *dy = emit_activation_gradient(b, applied, before);
    if (wants(b, PRODUCT_BIAS)) give_along(b, PRODUCT_BIAS, dy, channel_axis);
    if (wants(b, PRODUCT_RESIDUAL)) give(b, PRODUCT_RESIDUAL, dy);
    return dy;
}

static graph_value *transposed(lowering *l, graph_value *x) {
    return emit_move_axis(l, x, x->desc.rank - 1, x->desc.rank - 2);
}

static graph_value *as_one_matrix(lowering *l, graph_value *x) {
    return x->desc.rank == 2 ? x : EMIT(l, OP_FLATTEN, &(op_attrs){.axis = x->desc.rank - 1}, x);
}

static bool is_transposed_view(const graph_value *value) {
    const graph_node *node = value->producer;
    int last = value->desc.rank - 1;
    return node && node->op == OP_TRANSPOSE && node->attrs.transpose.order[last - 1] == last;
}

/* a * b, as the gradient of `of`. If that is stored transposed, so is this, which saves a copy. */
static graph_value *product_for(lowering *l, const op_attrs *attrs, const graph_value *of,
                                graph_value *a, graph_value *b) {
    if (!is_transposed_view(of)) return EMIT(l, OP_MATMUL, attrs, a, b);
    graph_value *left = transposed(l, b), *right = transposed(l, a);
    return transposed(l, EMIT(l, OP_MATMUL, attrs, left, right));
}

void backward_matmul(const backward *b) {
    lowering *l = b->l;
    op_attrs attrs = b->node->attrs;
    graph_value *dy = undo_ending(b, &attrs, &attrs.matmul.activation, b->y->desc.rank - 1);
    if (l->status != WEIR_OK) return;
    graph_value *x = b->x[PRODUCT_INPUT], *weight = b->x[PRODUCT_WEIGHT];
    if (wants(b, PRODUCT_WEIGHT)) {
        /* A weight that all batches share gets one long sum, and not one product for each. */
        bool is_shared = weight->desc.rank == 2;
        graph_value *rows = transposed(l, is_shared ? as_one_matrix(l, x) : x);
        give(b, PRODUCT_WEIGHT,
             product_for(l, &attrs, weight, rows, is_shared ? as_one_matrix(l, dy) : dy));
    }
    if (wants(b, PRODUCT_INPUT)) {
        give(b, PRODUCT_INPUT, product_for(l, &attrs, x, dy, transposed(l, weight)));
    }
}

void backward_conv(const backward *b) {
    lowering *l = b->l;
    op_attrs attrs = b->node->attrs;
    graph_value *dy = undo_ending(b, &attrs, &attrs.conv.activation, 1);
    graph_value *x = b->x[PRODUCT_INPUT], *weight = b->x[PRODUCT_WEIGHT];
    if (wants(b, PRODUCT_WEIGHT)) {
        give(b, PRODUCT_WEIGHT, EMIT(l, OP_CONV_GRAD_WEIGHT, &attrs, dy, x, emit_shape(l, weight)));
    }
    if (wants(b, PRODUCT_INPUT)) {
        give(b, PRODUCT_INPUT, EMIT(l, OP_CONV_GRAD_INPUT, &attrs, dy, weight, emit_shape(l, x)));
    }
}

void backward_pool(const backward *b) {
    give(b, 0, EMIT(b->l, OP_POOL_GRAD, &b->node->attrs, b->dy, b->x[0]));
}

/* One tap of every patch, as (N, groups, 1, K, ...), from a `dy` that has the pads back. */
static graph_value *tap_gradient(lowering *l, const overlap_geometry *geometry, graph_value *dy,
                                 int64_t tap) {
    int spatial = dy->desc.rank - 4;
    int64_t starts[MAX_SPATIAL_RANK], ends[MAX_SPATIAL_RANK], steps[MAX_SPATIAL_RANK];
    for (int axis = MAX_SPATIAL_RANK - 1; axis >= 0; axis--) {
        const overlap_axis *along = &geometry->axes[axis];
        starts[axis] = tap % along->size * along->dilation;
        ends[axis] = starts[axis] + (along->input - 1) * along->stride + 1;
        steps[axis] = along->stride;
        tap /= along->size;
    }
    graph_value *operands[] = {dy, emit_int64s(l, starts, spatial), emit_int64s(l, ends, spatial),
                               emit_int64s(l, (int64_t[]){4, 5, 6}, spatial),
                               emit_int64s(l, steps, spatial)};
    return emit_node(l, OP_SLICE, NULL, operands, COUNT_OF(operands));
}

void backward_overlap_add(const backward *b) {
    lowering *l = b->l;
    if (wants(b, OVERLAP_BIAS)) give_along(b, OVERLAP_BIAS, b->dy, 1);
    if (!wants(b, OVERLAP_PATCHES)) return;
    graph_value *patches = b->x[OVERLAP_PATCHES], *dy = b->dy;
    overlap_geometry geometry = overlap_geometry_of(
        &(op_call){.attrs = &b->node->attrs, .inputs = &patches->desc, .outputs = &b->y->desc});
    int64_t sizes[WEIR_MAX_RANK] = {patches->desc.dims[0], geometry.groups, 1,
                                    geometry.group_channels};
    for (int axis = 0; axis < patches->desc.rank - 2; axis++) {
        const overlap_axis *along = &geometry.axes[axis];
        int64_t full = (along->input - 1) * along->stride + (along->size - 1) * along->dilation + 1;
        dy = emit_pad(l, dy, 2 + axis, emit_int64(l, along->pad), emit_int64(l, 0), PAD_FILL, NULL);
        dy = emit_pad(l, dy, 2 + axis, emit_int64(l, 0),
                      emit_int64(l, full - along->pad - along->output), PAD_FILL, NULL);
        sizes[4 + axis] = full;
    }
    dy = emit_reshape(l, dy, emit_int64s(l, sizes, patches->desc.rank + 2));
    graph_value **taps = REGION_NEW(&l->graph->memory, graph_value *, (size_t)geometry.taps);
    if (l->status == WEIR_OK && !taps) l->status = fail_no_memory();
    if (l->status != WEIR_OK) return;
    for (int64_t tap = 0; tap < geometry.taps; tap++)
        taps[tap] = tap_gradient(l, &geometry, dy, tap);
    graph_value *joined = emit_node(l, OP_CONCAT, &(op_attrs){.axis = 2}, taps, (int)geometry.taps);
    give(b, OVERLAP_PATCHES, emit_shaped_as(l, joined, patches));
}
