/* A model's inputs and outputs: describing them, and checking what callers give. */
#ifndef WEIR_API_MODEL_PORTS_H
#define WEIR_API_MODEL_PORTS_H

#include <weir/model.h>

#include "graph/graph.h"

/* The description lives in the graph's memory. */
weir_status ports_describe(graph *graph, weir_model_info *out);

/* The same with only the inputs and outputs, for a graph that has not been optimised. */
weir_status ports_describe_only(graph *graph, weir_model_info *out);

/* Puts the tensors and their shapes in the model's order. Each input must be given once. */
weir_status ports_match(const weir_model_info *info, const weir_engine *engine,
                        const weir_input *given, size_t count, weir_tensor **tensors,
                        weir_shape *shapes);

/* These fail, and say what the model takes. */
weir_status ports_refuse_unknown_input(const weir_model_info *info, const char *name);
weir_status ports_refuse_missing_input(const weir_model_info *info, size_t index);

/* `likely` is tried first. */
weir_status ports_find_output(const weir_model_info *info, const char *name, size_t likely,
                              size_t *out);

/* Checks types, ranks and fixed sizes. */
weir_status ports_check(const weir_model_info *info, const weir_shape *shapes);

/* Checks that sizes with one name are equal. Some exporters give one name to sizes that may differ,
 * so this is only for graphs that need it. */
weir_status ports_check_named_sizes(const weir_model_info *info, const weir_shape *shapes);

/* Adds to the message of a plan's failure what the caller can do about it. */
weir_status ports_explain(const weir_model_info *info, const weir_shape *shapes,
                          weir_status status);

#endif
