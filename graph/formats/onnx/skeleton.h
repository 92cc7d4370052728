/* What is kept of an ONNX file in order to write it back with other weights. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_SKELETON_H
#define WEIR_GRAPH_FORMATS_ONNX_SKELETON_H

#include "graph/formats/buffer.h"
#include "graph/formats/onnx/model.h"
#include "graph/trainable.h"

/* An initializer of the main graph whose elements have been left out. */
typedef struct skeleton_gap {
    const char *name;
    weir_shape shape;
    struct skeleton_gap *next; /* In the file's order. */
} skeleton_gap;

typedef struct onnx_skeleton {
    region memory;
    byte_buffer file; /* A model that is fit for inference, and has no external data. */
    skeleton_gap *gaps;
} onnx_skeleton;

/* Gives `out` its source and its writer, from the model that it was lowered from. */
weir_status onnx_keep_skeleton(onnx_model *model, const char *path, trainable *out);

/* That writer. */
weir_status onnx_write_trained(const trainable *model, const weight_lookup *weights,
                               const char *stem);

#endif
