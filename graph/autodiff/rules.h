/* What the gradient rule of one primitive works with. */
#ifndef WEIR_GRAPH_AUTODIFF_RULES_H
#define WEIR_GRAPH_AUTODIFF_RULES_H

#include "graph/autodiff/autodiff.h"
#include "graph/formats/indexing.h"

/* One node's part of the backward pass. The gradient of a 16-bit float is float32. */
typedef struct backward {
    lowering *l;
    const graph_node *node;
    graph_value *const *x; /* The node's inputs. */
    graph_value *y, *dy;   /* Its first output, and that one's gradient. */

    /* By id, for the values of the forward pass. */
    const bool *varies;
    graph_value **gradients;
} backward;

/* Whether input `index` is there, and depends on a variable. */
static inline bool wants(const backward *b, int index) {
    return index < b->node->input_count && b->x[index] && b->varies[b->x[index]->id];
}

/* Adds to the gradient of input `index`, summing over the axes along which it was broadcast. */
void give(const backward *b, int index, graph_value *gradient);

/* The same for a list that was added along `axis` of the result. */
void give_along(const backward *b, int index, graph_value *gradient, int axis);

/* Refuses the node. `what` completes "there is no gradient for". */
void refuse_gradient(const backward *b, const char *what);

graph_value *emit_sum(lowering *l, graph_value *x, unsigned axes, bool keep_dims);
/* `x` with the sizes of `like`, which has as many elements. */
graph_value *emit_shaped_as(lowering *l, graph_value *x, graph_value *like);
/* Zeros with the sizes of `like`, to hold its gradient. */
graph_value *emit_zero_gradient(lowering *l, graph_value *like);
/* `x` where `condition` holds, and otherwise 0. */
graph_value *emit_masked(lowering *l, graph_value *condition, graph_value *x);

static inline graph_value *times(lowering *l, graph_value *a, graph_value *b) {
    return emit_binary(l, BINARY_MUL, a, b);
}

static inline graph_value *over(lowering *l, graph_value *a, graph_value *b) {
    return emit_binary(l, BINARY_DIV, a, b);
}

/* Of a host input, whose type is an integer's. */
int64_t host_entry(const graph_value *list, int index);

/* The gradient before a product's or a unary node's activation. */
graph_value *emit_activation_gradient(const backward *b, unary_attrs activation, graph_value *x);

typedef void gradient_rule(const backward *b);
gradient_rule backward_cast, backward_unary, backward_binary, backward_where, backward_dropout;
gradient_rule backward_reduce, backward_softmax, backward_layer_norm, backward_batch_norm,
    backward_accumulate;
gradient_rule backward_matmul, backward_conv, backward_pool, backward_overlap_add;
gradient_rule backward_reshape, backward_transpose, backward_expand, backward_slice,
    backward_concat, backward_gather, backward_pick, backward_scatter, backward_sort, backward_pad,
    backward_resize;
gradient_rule backward_custom;

#endif
