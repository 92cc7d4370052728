/* Reverse-mode gradients. They are taken of a graph whose sizes are all known, so that a rule sees
 * which operands were broadcast, and the contents of every host input. */
#ifndef WEIR_GRAPH_AUTODIFF_AUTODIFF_H
#define WEIR_GRAPH_AUTODIFF_AUTODIFF_H

#include "graph/formats/lowering.h"

/* Adds the nodes of `source` to the lowering's graph, where shape arithmetic folds away if the
 * inputs' sizes are known. `copies` is by the source's ids: the caller gives it the inputs, and it
 * receives the rest. Custom nodes are shared, so `source` must outlast the copy. */
void emit_copy_of_graph(lowering *l, const graph *source, graph_value **copies);

/* Adds the backward pass from `result`, whose own gradient is `seed`. `gradients` receives one for
 * each of `variables`, which may be NULL. A node on the way that has no gradient is refused. */
void emit_gradients(lowering *l, graph_value *result, graph_value *seed,
                    graph_value *const *variables, int count, graph_value **gradients);

/* Sets the entry, by id, of each value that the gradient of `result` could reach. */
void mark_gradient_paths(const graph *graph, const graph_value *result, bool *reached);

/* For the node of a custom operator's backward pass, that of its forward pass; otherwise NULL.
 * Its inputs are the other's inputs, outputs and the outputs' gradients. It shares the states. */
const struct custom_node *custom_forward_of(const struct custom_node *node);

/* As emit_node, for a node with any number of outputs. */
void emit_results(lowering *l, op_id op, const op_attrs *attrs, graph_value *const *inputs,
                  int input_count, graph_value **outputs);

#endif
