/* Emitting branches and loops. */
#ifndef WEIR_GRAPH_FORMATS_BODIES_H
#define WEIR_GRAPH_FORMATS_BODIES_H

#include "graph/formats/lowering.h"

/* Emits a body's nodes and sets its outputs. It may be called again for the same body. */
typedef struct body_source {
    void (*emit)(lowering *l, const void *user, graph_value *const *inputs, graph_value **outputs);
    const void *user;
} body_source;

/* A condition that is known takes its branch at once. */
void emit_if(lowering *l, graph_value *condition, body_source if_true, body_source if_false,
             graph_value **outputs, int output_count);

/* As graph/control.h describes a loop. */
typedef struct loop_source {
    body_source body;
    graph_value *trips;
    graph_value *const *carried;
    int carried_count, output_count;
    bool has_condition;
} loop_source;

void emit_loop(lowering *l, const loop_source *loop, graph_value **outputs);

/* Room for values until the graph is destroyed, each the placeholder. NULL after a failure. */
graph_value **lowering_new_values(lowering *l, int count);

#endif
