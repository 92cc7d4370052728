/* The lowerings that lower_layers.c lists, but that have files of their own. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_LAYERS_H
#define WEIR_GRAPH_FORMATS_ONNX_LAYERS_H

#include "graph/formats/onnx/lowering.h"

/* lower_pooling.c. A row's variant is the pool_kind, or for a global pool the reduce_kind; a sum is
 * that of an Lp norm. */
graph_value *onnx_lower_pool(lowering *l);
graph_value *onnx_lower_global_pool(lowering *l);

/* lower_normalization.c */
graph_value *onnx_lower_batch_norm(lowering *l);
graph_value *onnx_lower_group_norm(lowering *l);
graph_value *onnx_lower_instance_norm(lowering *l);
graph_value *onnx_lower_layer_norm(lowering *l);
graph_value *onnx_lower_lp_norm(lowering *l);
graph_value *onnx_lower_mean_variance_norm(lowering *l);
graph_value *onnx_lower_response_norm(lowering *l);
graph_value *onnx_lower_rms_norm(lowering *l);

#endif
