/* Gradients of what works along axes: reductions and normalisations. */
#include "graph/autodiff/rules.h"

static unsigned reduced_axes(const backward *b) {
    const graph_value *listed = b->x[1];
    if (!listed) return b->node->attrs.reduce.axes;
    unsigned axes = 0;
    for (int i = 0; i < desc_count(&listed->desc); i++) {
        axes |= 1u << desc_axis(&b->x[0]->desc, (int)host_entry(listed, i));
    }
    return axes;
}

/* A result of the reduction, with its reduced axes back in place. */
static graph_value *with_kept_axes(const backward *b, graph_value *result, unsigned axes) {
    if (b->node->attrs.reduce.keep_dims) return result;
    const tensor_desc *x = &b->x[0]->desc;
    int64_t sizes[WEIR_MAX_RANK] = {0};
    for (int axis = 0; axis < x->rank; axis++) sizes[axis] = axes >> axis & 1 ? 1 : x->dims[axis];
    return emit_reshape(b->l, result, emit_int64s(b->l, sizes, x->rank));
}

/* Each element's slope is the product of the others, which no division by a 0 can give. */
static graph_value *product_of_others(lowering *l, graph_value *x, unsigned axes) {
    graph_value *is_zero = emit_with_scalar(l, BINARY_EQUAL, x, 0);
    graph_value *zeros = emit_cast(l, is_zero, x->desc.dtype);
    graph_value *factors = emit_binary(l, BINARY_ADD, x, zeros);
    graph_value *product = emit_reduce(l, (reduce_attrs){REDUCE_PRODUCT, axes, true}, factors);
    graph_value *no_other_zero =
        emit_binary(l, BINARY_EQUAL, emit_sum(l, zeros, axes, true), zeros);
    return emit_masked(l, no_other_zero, over(l, product, factors));
}

void backward_reduce(const backward *b) {
    lowering *l = b->l;
    unsigned axes = reduced_axes(b);
    reduce_kind kind = b->node->attrs.reduce.kind;
    graph_value *x = b->x[0], *dx = with_kept_axes(b, b->dy, axes);
    if (kind == REDUCE_PRODUCT) {
        dx = times(l, dx, product_of_others(l, x, axes));
    } else if (kind == REDUCE_MAX || kind == REDUCE_MIN) {
        graph_value *won = emit_binary(l, BINARY_EQUAL, x, with_kept_axes(b, b->y, axes));
        dx = emit_masked(l, won,
                         over(l, dx, emit_sum(l, emit_cast(l, won, x->desc.dtype), axes, true)));
    } else {
        double terms = (double)desc_count(&x->desc) / (double)MAX(desc_count(&b->y->desc), 1);
        if (kind == REDUCE_MEAN) dx = emit_with_scalar(l, BINARY_DIV, dx, terms);
        dx = EMIT(l, OP_EXPAND, NULL, dx, emit_shape(l, x));
    }
    give(b, 0, dx);
}

void backward_accumulate(const backward *b) {
    op_attrs attrs = b->node->attrs;
    if (attrs.accumulate.product) {
        refuse_gradient(b, "a running product");
        return;
    }
    attrs.accumulate.reverse = !attrs.accumulate.reverse;
    give(b, 0, EMIT(b->l, OP_ACCUMULATE, &attrs, b->dy, b->x[1]));
}

void backward_softmax(const backward *b) {
    op_attrs attrs = b->node->attrs;
    if (wants(b, 0)) give(b, 0, EMIT(b->l, OP_SOFTMAX_GRAD, &attrs, b->dy, b->y));
    attrs.softmax.scale = 1;
    if (wants(b, 1)) give(b, 1, EMIT(b->l, OP_SOFTMAX_GRAD, &attrs, b->dy, b->y));
}

void backward_layer_norm(const backward *b) {
    enum { INPUT, SCALE, BIAS };
    if (wants(b, BIAS)) give(b, BIAS, b->dy);
    graph_value *results[2] = {0};
    emit_results(b->l, OP_LAYER_NORM_GRAD, &b->node->attrs,
                 (graph_value *[]){b->dy, b->x[INPUT], b->x[SCALE]}, 3, results);
    if (wants(b, SCALE)) give(b, SCALE, results[1]);
    if (wants(b, INPUT)) give(b, INPUT, results[0]);
}

void backward_batch_norm(const backward *b) {
    enum { INPUT, SCALE, BIAS, OPERANDS };
    graph_value *mean = b->node->outputs[1], *variance = b->node->outputs[2];
    if (b->gradients[mean->id] || b->gradients[variance->id]) {
        refuse_gradient(b, "the statistics of a batch");
        return;
    }
    graph_value *results[OPERANDS] = {0};
    emit_results(b->l, OP_BATCH_NORM_GRAD, &b->node->attrs,
                 (graph_value *[]){b->dy, b->x[INPUT], b->x[SCALE], mean, variance}, 5, results);
    for (int i = 0; i < OPERANDS; i++) {
        if (wants(b, i)) give(b, i, results[i]);
    }
}
