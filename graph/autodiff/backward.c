/* The walk from a result back to the variables, and what all rules share. */
#include "graph/autodiff/rules.h"
#include "kernels/element.h"

static gradient_rule *const rules[OP_LOOP + 1] = {
    [OP_COPY] = backward_cast,
    [OP_CAST] = backward_cast,
    [OP_UNARY] = backward_unary,
    [OP_BINARY] = backward_binary,
    [OP_WHERE] = backward_where,
    [OP_DROPOUT] = backward_dropout,
    [OP_REDUCE] = backward_reduce,
    [OP_SOFTMAX] = backward_softmax,
    [OP_LAYER_NORM] = backward_layer_norm,
    [OP_BATCH_NORM] = backward_batch_norm,
    [OP_ACCUMULATE] = backward_accumulate,
    [OP_CONV] = backward_conv,
    [OP_MATMUL] = backward_matmul,
    [OP_POOL] = backward_pool,
    [OP_OVERLAP_ADD] = backward_overlap_add,
    [OP_RESHAPE] = backward_reshape,
    [OP_FLATTEN] = backward_reshape,
    [OP_SQUEEZE] = backward_reshape,
    [OP_UNSQUEEZE] = backward_reshape,
    [OP_REQUIRE] = backward_reshape,
    [OP_TRANSPOSE] = backward_transpose,
    [OP_EXPAND] = backward_expand,
    [OP_SLICE] = backward_slice,
    [OP_CONCAT] = backward_concat,
    [OP_GATHER] = backward_gather,
    [OP_PICK] = backward_pick,
    [OP_SCATTER] = backward_scatter,
    [OP_SORT] = backward_sort,
    [OP_PAD] = backward_pad,
    [OP_RESIZE] = backward_resize,
    [OP_CUSTOM] = backward_custom,
};

static bool is_float(const graph_value *value) {
    return value && dtype_is_float(value->desc.dtype);
}

static weir_dtype gradient_type(const graph_value *value) {
    return value->desc.dtype == WEIR_FLOAT64 ? WEIR_FLOAT64 : WEIR_FLOAT32;
}

graph_value *emit_sum(lowering *l, graph_value *x, unsigned axes, bool keep_dims) {
    return emit_reduce(l, (reduce_attrs){REDUCE_SUM, axes, keep_dims}, x);
}

graph_value *emit_shaped_as(lowering *l, graph_value *x, graph_value *like) {
    if (desc_same_dims(&x->desc, &like->desc)) return x;
    return emit_reshape(l, x, emit_shape(l, like));
}

/* A large one stays a view of its one element, where folding would spell it out. */
graph_value *emit_zero_gradient(lowering *l, graph_value *like) {
    graph_value *zero = emit_cast(l, emit_float(l, 0), gradient_type(like));
    return EMIT(l, OP_EXPAND, NULL, zero, emit_shape(l, like));
}

graph_value *emit_masked(lowering *l, graph_value *condition, graph_value *x) {
    return EMIT(l, OP_WHERE, NULL, condition, x, emit_scalar(l, 0, x));
}

int64_t host_entry(const graph_value *list, int index) {
    return element_int(list->desc.dtype, list->contents, index);
}

void refuse_gradient(const backward *b, const char *what) {
    REFUSE(b->l, WEIR_UNSUPPORTED,
           "there is no gradient for %s; freeze the weights that come before it", what);
}

void give(const backward *b, int index, graph_value *gradient) {
    lowering *l = b->l;
    if (l->status != WEIR_OK) return;
    graph_value *x = b->x[index];
    int added_axes = gradient->desc.rank - x->desc.rank;
    unsigned repeated = 0;
    for (int axis = 0; axis < gradient->desc.rank; axis++) {
        int64_t own = axis < added_axes ? 1 : x->desc.dims[axis - added_axes];
        if (own != gradient->desc.dims[axis]) repeated |= 1u << axis;
    }
    gradient = emit_shaped_as(l, emit_sum(l, gradient, repeated, true), x);
    gradient = emit_cast(l, gradient, gradient_type(x));
    graph_value **total = &b->gradients[x->id];
    *total = *total ? emit_binary(l, BINARY_ADD, *total, gradient) : gradient;
}

void give_along(const backward *b, int index, graph_value *gradient, int axis) {
    unsigned others = axes_from(0, gradient) & ~(1u << axis);
    give(b, index, emit_sum(b->l, gradient, others, false));
}

void mark_gradient_paths(const graph *graph, const graph_value *result, bool *reached) {
    reached[result->id] = true;
    for (const graph_node *node = graph->last; node; node = node->previous) {
        bool is_reached = false;
        for (int i = 0; i < node->output_count; i++) is_reached |= reached[node->outputs[i]->id];
        for (int i = 0; is_reached && i < node->input_count; i++) {
            if (is_float(node->inputs[i])) reached[node->inputs[i]->id] = true;
        }
    }
}

static void mark_what_varies(const graph *graph, bool *varies) {
    GRAPH_FOR_EACH_NODE (node, graph) {
        bool follows = false;
        for (int i = 0; i < node->input_count; i++) {
            follows |= node->inputs[i] && varies[node->inputs[i]->id];
        }
        for (int i = 0; follows && i < node->output_count; i++) {
            varies[node->outputs[i]->id] = is_float(node->outputs[i]);
        }
    }
}

static void differentiate(backward *b, const graph_node *node) {
    bool has_gradient = false;
    for (int i = 0; i < node->output_count; i++)
        has_gradient |= !!b->gradients[node->outputs[i]->id];
    if (!has_gradient) return;
    lowering *l = b->l;
    l->node_name = node->name;
    b->node = node;
    b->x = node->inputs;
    b->y = node->outputs[0];
    b->dy = b->gradients[b->y->id];
    if (rules[node->op]) {
        rules[node->op](b);
    } else {
        refuse_gradient(b, "this operator");
    }
    if (l->status != WEIR_OK) fail_at_node(l->status, node);
}

static void walk_back(lowering *l, bool *varies, graph_value **gradients, graph_value *result,
                      graph_value *seed) {
    mark_what_varies(l->graph, varies);
    if (varies[result->id]) gradients[result->id] = seed;
    backward b = {l, .varies = varies, .gradients = gradients};
    for (const graph_node *node = l->graph->last; node && l->status == WEIR_OK;
         node = node->previous) {
        differentiate(&b, node);
    }
}

void emit_gradients(lowering *l, graph_value *result, graph_value *seed,
                    graph_value *const *variables, int count, graph_value **gradients) {
    region scratch = {0};
    bool *varies = REGION_NEW(&scratch, bool, (size_t)l->graph->value_count);
    graph_value **found = REGION_NEW(&scratch, graph_value *, (size_t)l->graph->value_count);
    if (!varies || !found) lowering_stop(l, l->status == WEIR_OK ? fail_no_memory() : l->status);
    if (varies && found && l->status == WEIR_OK) {
        for (int i = 0; i < count; i++) {
            if (variables[i]) varies[variables[i]->id] = true;
        }
        walk_back(l, varies, found, result, seed);
        for (int i = 0; i < count; i++) {
            if (!variables[i]) continue;
            gradients[i] = found[variables[i]->id];
            if (!gradients[i]) gradients[i] = emit_zero_gradient(l, variables[i]);
        }
    }
    region_free(&scratch);
}
