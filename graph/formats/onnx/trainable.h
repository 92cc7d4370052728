#ifndef WEIR_GRAPH_FORMATS_ONNX_TRAINABLE_H
#define WEIR_GRAPH_FORMATS_ONNX_TRAINABLE_H

#include "graph/formats/onnx/model.h"
#include "graph/trainable.h"

/* From a sorted model, all of whose operators have rows. `path` is NULL for one in memory. */
weir_status onnx_make_trainable(onnx_model *model, const char *path, const frozen_names *frozen,
                                trainable **out);

#endif
