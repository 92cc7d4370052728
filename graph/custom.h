/* Custom nodes in a graph, for the formats that lower them. */
#ifndef WEIR_GRAPH_CUSTOM_H
#define WEIR_GRAPH_CUSTOM_H

#include "graph/graph.h"
#include "kernels/custom/node.h"

/* Makes a node of the operator registered as `op`, which the graph owns. Its `names` and `counts`
 * then say which operands it has. An operator that is not registered is WEIR_UNSUPPORTED. */
weir_status graph_create_custom(graph *graph, const char *op, const char *name,
                                const weir_attribute *attributes, size_t attribute_count,
                                custom_node **out);

/* Adds that node, once. `operands` are its inputs and then its states, which are constants; any may
 * be NULL, and states at the end may be left off. `outputs` receives all of its outputs. */
weir_status graph_add_custom(graph *graph, const custom_node *node, graph_value *const *operands,
                             int operand_count, graph_value **outputs);

/* For a graph that will never be planned or run again. graph_destroy does it too. */
void graph_destroy_custom_nodes(graph *graph);

#endif
