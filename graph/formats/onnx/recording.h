/* What a caller has built, kept so that it can be given as an ONNX model. Training and writing back
 * then work for it as they do for a file. A zeroed recording is empty. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_RECORDING_H
#define WEIR_GRAPH_FORMATS_ONNX_RECORDING_H

#include <weir/graph.h>

#include "graph/formats/buffer.h"
#include "graph/trainable.h"

/* Values go by their indices in the builder's list. This stands for an absent one. */
#define NO_VALUE SIZE_MAX

typedef struct onnx_recording {
    region memory;
    struct recorded_node *first_node, *last_node;
    struct recorded_name *weights, *outputs; /* The latest comes first. */
    size_t weight_count;
} onnx_recording;

/* These three add nothing if they fail. They copy what they are given. */

/* For a node that has been lowered, whose results are the values from `first_output` on. `node`'s
 * inputs are `first_value` plus their indices. `custom` is its node in the graph, or NULL. */
weir_status recording_add_node(onnx_recording *recording, const weir_node *node,
                               weir_value first_value, size_t first_output, size_t output_count,
                               const graph_node *custom);
weir_status recording_add_weight(onnx_recording *recording, const char *name, size_t value);
weir_status recording_add_output(onnx_recording *recording, const char *name, size_t value);

/* Takes back the latest output. */
void recording_drop_output(onnx_recording *recording);

bool recording_has_weight(const onnx_recording *recording, const char *name);

/* `values` is the builder's list, which lies in `graph`. */
weir_status recording_make_trainable(const onnx_recording *recording, const graph *graph,
                                     graph_value *const *values, size_t value_count,
                                     const frozen_names *frozen, trainable **out);

#endif
