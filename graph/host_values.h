/* Which values the host must know in order to plan. */
#ifndef WEIR_GRAPH_HOST_VALUES_H
#define WEIR_GRAPH_HOST_VALUES_H

#include "graph/graph.h"

/* Sets `on_host` and `fetched` among the graph's nodes, but not inside their bodies. `condition` is
 * an output that a loop tests, or NULL. `from_data` is room for a flag for each value. */
void mark_host_values(graph *graph, graph_value *condition, bool *from_data);

/* Whether the node needs the contents of that input while it is planned. */
bool node_reads_on_host(const graph_node *node, int input);

/* Whether that input is a condition or a number of trips, which a run reads between stages. */
bool node_is_steered_by(const graph_node *node, int input);

#endif
