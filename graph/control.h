/* Branches and loops. Their bodies share the graph's constants and symbols. Any other value from
 * outside that a body reads is captured: it becomes an input of the body and of its node. */
#ifndef WEIR_GRAPH_CONTROL_H
#define WEIR_GRAPH_CONTROL_H

#include "graph/graph.h"

#define GRAPH_MAX_BODIES 4096

typedef struct graph_body {
    graph_node *first, *last;
    graph_port *inputs, *outputs; /* The last `captured_count` inputs stand for `captured`. */
    int input_count, output_count;
    graph_value **captured;
    int captured_count;
    int first_id; /* Values from outside have lower ones. */
    const struct program *program;
} graph_body;

/* OP_IF takes a condition, and what each of its two bodies captures. It gives the outputs of the
 * first body if the condition holds, and else those of the second.
 *
 * OP_LOOP takes [the most trips], the carried values, and what its body captures. The body takes
 * the trip's number and the carried values. It gives their next values, and then others, which the
 * node collects along a new first axis. */
typedef struct control {
    graph_body *bodies[2];
    int carried_count;
    bool has_condition; /* The loop ends once its first carried value is false. */
    bool has_effects;
} control;

static inline bool node_is_control(const graph_node *node) {
    return node->op == OP_IF || node->op == OP_LOOP;
}

static inline int node_body_count(const graph_node *node) {
    return node->op == OP_IF ? 2 : node->op == OP_LOOP;
}

/* Until it is ended or abandoned, nodes, inputs and outputs are added to a new body.
 * One that no node takes is simply forgotten. */
weir_status graph_begin_body(graph *graph, graph_body **out);
weir_status graph_end_body(graph *graph, graph_body *body);
void graph_abandon_body(graph *graph, graph_body *body);

/* Exchanges the graph's nodes and ports for the body's; a second call undoes the first. */
void graph_swap_body(graph *graph, graph_body *body);

weir_status graph_add_if(graph *graph, const char *name, graph_value *condition,
                         graph_body *if_true, graph_body *if_false, graph_value **outputs);

/* `trips` may be NULL. Each of the body's next values has the type and rank of the input that it
 * becomes, and any size of it that is not a fresh symbol. */
weir_status graph_add_loop(graph *graph, const char *name, const control *loop, graph_value *trips,
                           graph_value *const *carried, graph_value **outputs);

/* Counts every value's uses anew, without those of forgotten bodies and removed nodes' bodies. */
void graph_recount_uses(graph *graph);

#endif
