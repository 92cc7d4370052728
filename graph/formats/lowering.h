/* What the lowering of one operator works with, in any model format.
 *
 * The first failure is kept. After it these calls add nothing and give defaults or a harmless
 * placeholder, so a lowering reads as its formula, and checks only before it indexes by a result.
 */
#ifndef WEIR_GRAPH_FORMATS_LOWERING_H
#define WEIR_GRAPH_FORMATS_LOWERING_H

#include "engine/base/util.h"
#include "graph/graph.h"

/* So many inputs may be indexed whatever the node has; those that it lacks are NULL. */
#define LOWERING_MIN_INPUT_SLOTS 9

typedef struct lowering {
    graph *graph;
    /* Where the format's walk has got to. */
    union {
        struct {
            struct onnx_model *model;
            struct external_files *external;
            const struct onnx_node *node;
            int opset;
        };
        struct mxnet_walk *mxnet;
    };

    struct training_lowering *training; /* NULL unless the graph is a trainable's. */

    const char *node_name; /* In the graph's memory. */
    int variant;           /* From the operator's row. */
    graph_value **inputs;  /* The required ones are never NULL. */
    graph_value **outputs; /* A lowering returns the first, and may set the others here. */
    weir_status status;
    graph_value placeholder;
    size_t room; /* How far the graph's memory may grow, or 0 for no limit. */

    /* By id: each value met so far, and how many readers of its names are still to be lowered. */
    struct value_state {
        graph_value *value;
        int readers_left;
        /* The float32 form of a 16-bit float, or NULL. A constant one is kept for as long as the
         * value has readers. */
        graph_value *wide;
        const graph_node *wide_scope; /* The first node of the graph or body that computes it. */
    } * states;
    size_t state_capacity;
} lowering;

/* Keeps a failure, and gives the placeholder. */
#define REFUSE(l, failure, ...)                                                                    \
    lowering_stop(l, (l)->status == WEIR_OK ? fail(failure, __VA_ARGS__) : (l)->status)

static inline graph_value *lowering_stop(lowering *l, weir_status status) {
    l->status = status;
    return &l->placeholder;
}

weir_status lowering_check_room(const lowering *l);
/* Adds `value` to `states`. Every value that the graph hands out goes through here. */
weir_status lowering_track(lowering *l, graph_value *value);
/* Tracks and gives `value`, or the placeholder after a failure. */
graph_value *lowering_result(lowering *l, graph_value *value);

/* After a node is lowered and its outputs have their readers: frees the constants that nothing more
 * will read, among its inputs and the values from id `first_new` on. */
void lowering_discard_spent(lowering *l, int input_count, int first_new);

/* Checks an axis of `x`, and counts it from the front. Gives 0 on failure. */
int lowering_axis(lowering *l, int64_t axis, const graph_value *x);

/* As reduce_attrs lists them. */
static inline unsigned axes_from(int first, const graph_value *x) {
    return ((1u << x->desc.rank) - 1) & ~((1u << first) - 1);
}

/* Primitives. */

graph_value *emit_node(lowering *l, op_id op, const op_attrs *attrs, graph_value *const *inputs,
                       int input_count);
#define EMIT(l, op, attrs, ...)                                                                    \
    emit_node(l, op, attrs, (graph_value *[]){__VA_ARGS__},                                        \
              (int)(sizeof((graph_value *[]){__VA_ARGS__}) / sizeof(graph_value *)))

graph_value *emit_float(lowering *l, float scalar);
graph_value *emit_int64s(lowering *l, const int64_t *list, int count);
/* A list of one. */
graph_value *emit_int64(lowering *l, int64_t value);
/* A scalar of the type of `like`. */
graph_value *emit_scalar(lowering *l, double scalar, const graph_value *like);

graph_value *emit_cast(lowering *l, graph_value *x, weir_dtype dtype);
graph_value *emit_unary(lowering *l, unary_kind kind, graph_value *x);
graph_value *emit_binary(lowering *l, binary_kind kind, graph_value *a, graph_value *b);
/* The scalar is the second operand. */
graph_value *emit_with_scalar(lowering *l, binary_kind kind, graph_value *x, double scalar);
graph_value *emit_reduce(lowering *l, reduce_attrs attrs, graph_value *x);
graph_value *emit_shape(lowering *l, graph_value *x);
/* Exporters often write a scalar as a list of one. */
graph_value *emit_as_scalar(lowering *l, graph_value *x);

/* OP_SQUEEZE or OP_UNSQUEEZE. */
graph_value *emit_at_axis(lowering *l, op_id op, graph_value *x, int64_t axis);
/* The size of one axis, as an int64 list of one. It is a constant unless the size varies. */
graph_value *emit_size(lowering *l, graph_value *x, int axis);
/* Joins int64 lists. */
graph_value *emit_join(lowering *l, graph_value *const *lists, int count);
/* `shape` is an int64 list, in which a 0 is a size and one -1 is inferred. */
graph_value *emit_reshape(lowering *l, graph_value *x, graph_value *shape);
/* `order` has an entry for each axis of `x`. */
graph_value *emit_transpose(lowering *l, graph_value *x, const int *order);
/* Moves one axis, and keeps the order of the others. */
graph_value *emit_move_axis(lowering *l, graph_value *x, int from, int to);
/* `start` and `end` are int64 lists of one. */
graph_value *emit_slice(lowering *l, graph_value *x, int axis, graph_value *start,
                        graph_value *end);
/* A tensor with the type and shape of `like`. */
graph_value *emit_filled(lowering *l, double scalar, graph_value *like);
/* x * scale + shift */
graph_value *emit_scale_and_shift(lowering *l, graph_value *x, graph_value *scale,
                                  graph_value *shift);
/* A list, shaped to broadcast along `axis` of `x`. */
graph_value *emit_along_axis(lowering *l, graph_value *list, int axis, const graph_value *x);
/* A softmax over `attrs.axis` and all the axes after it, taken as one. */
graph_value *emit_merged_softmax(lowering *l, softmax_attrs attrs, graph_value *x);

#endif
