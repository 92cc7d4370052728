/* Where a model's variables get their values, and which outputs it is to have. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_SOURCES_H
#define WEIR_GRAPH_FORMATS_MXNET_SOURCES_H

#include "graph/formats/mxnet/outline.h"

/* Of several for one name, the last kind wins. */
typedef enum binding_kind {
    BINDING_BARE,
    BINDING_PREFIXED,
    BINDING_OVERRIDE,
    BINDING_INPUT
} binding_kind;

typedef struct variable_binding {
    const char *name;
    binding_kind kind;
    size_t index;                  /* In the list that it came from. */
    const weir_mxnet_array *array; /* NULL for an input. */
    int weight;                    /* For training: its index among the trainable's, plus 1. */
} variable_binding;

typedef struct mxnet_sources {
    region memory;
    const mxnet_graph *graph;
    const weir_mxnet_options *options;
    variable_binding *bindings; /* Sorted by name. */
    size_t binding_count;
    const mxnet_entry *outputs;
    int output_count;
    node_outline *outlines;
} mxnet_sources;

/* Checks the options, and that every needed node has an operator or a value. Whatever the result,
 * the caller frees `out->memory`. */
weir_status mxnet_gather_sources(const mxnet_graph *graph, const weir_mxnet_arrays *params,
                                 const weir_mxnet_options *options, mxnet_sources *out);

/* NULL if there is none. */
variable_binding *mxnet_find_binding(const mxnet_sources *sources, const char *name);

/* An array's name without its "arg:" or "aux:". */
const char *mxnet_variable_of(const char *array_name);

typedef struct mxnet_reading {
    bool fixes_sizes; /* The inputs have their examples' sizes, not symbols. */
    bool pooling_rounds_up;
} mxnet_reading;

/* Adds the inputs, the needed nodes and the outputs to `graph`. `training` may be NULL. */
weir_status mxnet_lower(const mxnet_sources *sources, mxnet_reading reading,
                        struct training_lowering *training, graph *graph);

/* The reading that mxnet_build would take, or else its failure. */
weir_status mxnet_find_reading(mxnet_sources *sources, mxnet_reading *out);

#endif
