/* ONNX models. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_H
#define WEIR_GRAPH_FORMATS_ONNX_H

#include <weir/operator.h>

#include "graph/trainable.h"

/* Reads and lowers the model at `path`. The graph is the caller's, and refers to no file. Messages
 * leave out the path, which the caller adds. */
weir_status onnx_load(const char *path, graph **out);

/* The same from memory, where a model can have no external data. */
weir_status onnx_load_bytes(const void *bytes, size_t size, graph **out);

/* As onnx_load, for training. */
weir_status onnx_load_trainable(const char *path, const frozen_names *frozen, trainable **out);

/* The same for a model that a caller's graph was written as, which may be of any size. `weights`
 * names the initializers that are, and ends with NULL. */
weir_status onnx_load_built(const void *bytes, size_t size, const char *const *weights,
                            const frozen_names *frozen, trainable **out);

/* Adds the nodes of one checked call to `graph`, and its results as the graph's outputs. `inputs`
 * has the value of each of the call's inputs, or NULL for an absent one. */
weir_status onnx_lower_call(graph *graph, const weir_call *call, graph_value *const *inputs,
                            int output_count);

/* The same for a node called `name`, whose results go to `outputs` instead. */
weir_status onnx_lower_named(graph *graph, const char *name, const weir_call *call,
                             graph_value *const *inputs, graph_value **outputs, int output_count);

/* Whether Weir has an operator of ONNX's own domain by that name. */
bool onnx_has_operator(const char *type);

/* Rewords a failure to lower or plan for someone who made a call and has no model. */
weir_status onnx_advise_caller(weir_status status);

#endif
