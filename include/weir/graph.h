/* Building a model node by node. Any thread may use a graph, but only one at a time. Everything
 * that a call is given is copied, and a call that fails leaves the graph usable. */
#ifndef WEIR_GRAPH_H
#define WEIR_GRAPH_H

#include <weir/model.h>
#include <weir/operator.h>

typedef struct weir_graph weir_graph;

/* An input, a constant or a node's result, in one graph. 0 is none. */
typedef int64_t weir_value;

typedef struct weir_node {
    size_t struct_size;
    const char *op;   /* As for weir_invoke: an ONNX operator, or else a custom one. */
    const char *name; /* For messages and traces. NULL: `op`. */
    /* 0 leaves one out. A custom operator's states follow its inputs, and are constants that give
     * their first values; those that are left out start as zeros. */
    const weir_value *inputs;
    size_t input_count;
    const weir_attribute *attributes;
    size_t attribute_count;
} weir_node;

WEIR_API weir_status weir_graph_create(weir_engine *engine, weir_graph **out);

/* A size that varies is -1. Those that share an entry of `dim_names` must be equal in a run. */
WEIR_API weir_status weir_graph_add_input(weir_graph *graph, const weir_port *port,
                                          weir_value *out);

/* `data` has its row-major elements. */
WEIR_API weir_status weir_graph_add_constant(weir_graph *graph, const weir_shape *shape,
                                             const void *data, weir_value *out);

/* The same for a float32 constant that a trainer trains (weir/trainer.h), or keeps up as a running
 * statistic of BatchNormalization. No input or other weight may have its name. */
WEIR_API weir_status weir_graph_add_weight(weir_graph *graph, const char *name,
                                           const weir_shape *shape, const void *data,
                                           weir_value *out);

/* Checks the node and infers its results, which `outputs` receives. */
WEIR_API weir_status weir_graph_add_node(weir_graph *graph, const weir_node *node,
                                         weir_value *outputs, size_t output_count);

WEIR_API weir_status weir_graph_add_output(weir_graph *graph, const char *name, weir_value value);

/* A size that varies is -1. */
WEIR_API weir_status weir_graph_value_shape(weir_graph *graph, weir_value value, weir_shape *out);

/* Moves the graph's contents into a model of its engine, and leaves the graph empty. If the options
 * or the device are refused, or there is no output, the graph stays as it was. `options` may be
 * NULL. */
WEIR_API weir_status weir_graph_compile(weir_graph *graph, const weir_model_options *options,
                                        weir_model **out);

/* Never blocks. */
WEIR_API void weir_graph_release(weir_graph *graph);

#endif
