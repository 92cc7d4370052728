/* A graph or a body, cut into stages wherever the host must see a result before it can go on: at a
 * branch, at a loop, and where a shape depends on data. Most graphs are one stage. */
#ifndef WEIR_GRAPH_PROGRAM_H
#define WEIR_GRAPH_PROGRAM_H

#include "graph/graph.h"

/* A run keeps the tensors that pass between stages in numbered cells. Constants have none. */
#define NO_CELL (-1)

typedef struct stage_port {
    graph_value *value; /* NULL for an absent input. */
    const char *name;
    int cell;
    bool is_last_read; /* Of an input. */
    bool is_for_host;  /* Of an output. */
} stage_port;

/* Nodes that make one plan, or else one branch or loop, whose ports are that node's. */
typedef struct stage {
    int index; /* Below graph.stage_count. */
    const graph_node *first;
    int node_count;
    bool is_final; /* Its outputs are the model's. */
    stage_port *inputs, *outputs;
    int input_count, output_count;
    struct stage *next;
    const struct stage *next_in_graph;
} stage;

/* The first cells are its inputs. */
typedef struct program {
    stage *stages;
    int cell_count;
    stage_port *outputs; /* Only of a body. */
    int output_count;
} program;

/* Whether plans are made for its contents, and not only for its shape. */
static inline bool value_is_known_to_plans(const graph_value *value) {
    return value->on_host || value->fetched;
}

/* The stage of a graph whose inputs' shapes settle all of a run; otherwise NULL. Its inputs are the
 * graph's. */
const stage *graph_only_stage(const graph *graph);

/* Marks the values that plans work out on the host or fetch, orders the nodes by stage, and sets
 * the programs of the graph and its bodies. */
weir_status graph_cut_into_stages(graph *graph);

#endif
