/* Which of a model's initializers are weights. docs/checkpoints.md has the rules. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_WEIGHTS_H
#define WEIR_GRAPH_FORMATS_ONNX_WEIGHTS_H

#include "graph/formats/onnx/model.h"

/* Sets `role` on the names of a sorted model. */
void onnx_find_roles(onnx_model *model);

/* Sets `origin` and `is_read_by_modules` on those of its main graph. */
weir_status onnx_read_pytorch_notes(onnx_model *model);

/* The tensor that a name of the main graph starts as, if it is an initializer or an exporter's copy
 * of one; otherwise NULL. */
const onnx_tensor *onnx_stored_tensor(const onnx_name *name);

/* Whether the readers of such a name take it as a weight. */
bool onnx_is_read_as_weight(const onnx_name *name);

/* Whether the node is ONNX's own operator `type`. */
bool onnx_node_is(const onnx_node *node, const char *type);

#endif
