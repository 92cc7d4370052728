/* What the graph's own files share. */
#ifndef WEIR_GRAPH_VALUE_H
#define WEIR_GRAPH_VALUE_H

#include <string.h>

#include "graph/graph.h"

/* A constant gets zeroed contents. */
weir_status value_create(graph *graph, value_kind kind, const tensor_desc *desc, graph_value **out);

/* Adds the node of an inferred call as it is. */
weir_status graph_link_node(graph *graph, const char *name, const op_call *call,
                            graph_value *const *inputs, graph_value **outputs);

/* Takes `cost` from the graph's budget for folding, unless less than that is left. */
bool graph_spend_on_folding(graph *graph, size_t cost);

/* weir_shape_bytes, with 1 for each symbol. */
weir_status desc_check_size(const dim_context *dims, const tensor_desc *desc);

/* With no strides. */
static inline tensor_desc desc_from_shape(const weir_shape *shape) {
    tensor_desc desc = {.dtype = shape->dtype, .rank = shape->rank};
    memcpy(desc.dims, shape->dims, (size_t)shape->rank * sizeof *desc.dims);
    return desc;
}

static inline weir_shape desc_to_shape(const tensor_desc *desc) {
    weir_shape shape = {.dtype = desc->dtype, .rank = desc->rank};
    memcpy(shape.dims, desc->dims, (size_t)desc->rank * sizeof *shape.dims);
    return shape;
}

/* A call of the primitive with room for its operands in `memory`, all of them absent. */
weir_status call_create(region *memory, op_id op, const op_attrs *attrs, int input_count,
                        op_call *out);

#endif
