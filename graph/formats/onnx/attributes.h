/* Attributes of text, and those that describe a sliding window. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_ATTRIBUTES_H
#define WEIR_GRAPH_FORMATS_ONNX_ATTRIBUTES_H

#include "graph/formats/onnx/lowering.h"

/* Copies a string, which is empty if it is absent. One that does not fit is refused. */
void onnx_text(lowering *l, const char *name, char *text, size_t size);

typedef struct onnx_word {
    char text[32];
} onnx_word;
/* Copies a list of at most `capacity` strings, cutting long ones short, and gives its length. */
int onnx_words(lowering *l, const char *name, onnx_word *words, int capacity);

/* The number of axes of input 0 after the batch and the channels, or 0 on failure. */
int onnx_spatial_rank(lowering *l, int limit);
/* From `auto_pad`, `pads`, `strides` and `dilations`. */
window_attrs onnx_window(lowering *l, int rank);
/* Those and `group`, for input 0. It checks `kernel_shape` against the weights. */
conv_attrs onnx_conv_attrs(lowering *l, const graph_value *weights);

#endif
