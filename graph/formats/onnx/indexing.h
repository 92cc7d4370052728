/* Lowerings that have files of their own, and rows in the tables of indexing and sampling. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_INDEXING_H
#define WEIR_GRAPH_FORMATS_ONNX_INDEXING_H

#include "graph/formats/onnx/attributes.h"
#include "graph/formats/onnx/lowering.h"
#include "graph/formats/sizes.h"

/* Input `index`, which is refused unless it has this rank. `what` completes "but must be". */
graph_value *onnx_input_of_rank(lowering *l, int index, int rank, const char *what);

graph_value *onnx_lower_einsum(lowering *l);

/* lower_arranging.c */
graph_value *onnx_lower_pad(lowering *l);
graph_value *onnx_lower_center_crop_pad(lowering *l);
graph_value *onnx_lower_tile(lowering *l);
graph_value *onnx_lower_trilu(lowering *l);
graph_value *onnx_lower_eye_like(lowering *l);
graph_value *onnx_lower_depth_to_space(lowering *l);
graph_value *onnx_lower_space_to_depth(lowering *l);

/* lower_patches.c */
graph_value *onnx_lower_conv_transpose(lowering *l);
graph_value *onnx_lower_col2im(lowering *l);
graph_value *onnx_lower_max_unpool(lowering *l);
graph_value *onnx_lower_deform_conv(lowering *l);

#endif
