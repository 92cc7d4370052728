/* What the lowerings of ONNX's and of com.microsoft's quantised operators share. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_QUANTIZED_H
#define WEIR_GRAPH_FORMATS_ONNX_QUANTIZED_H

#include "graph/formats/onnx/lowering.h"
#include "kernels/quantize/attrs.h"

/* The rows' variant says that a scale may be a list in any opset. */
graph_value *onnx_lower_quantize(lowering *l);
graph_value *onnx_lower_dequantize(lowering *l);

/* A zero point of 0, if `zero` is NULL. */
graph_value *emit_zero_point(lowering *l, graph_value *zero, weir_dtype dtype);

/* The int32 product, by NumPy's rules. Zero points may be NULL, and may vary along the rows of `a`
 * and the columns of `b`. The bias is NULL, or has an int32 for each column. */
graph_value *emit_integer_matmul(lowering *l, graph_value *a, graph_value *a_zero, graph_value *b,
                                 graph_value *b_zero, graph_value *bias);

/* Quantises int32 sums whose step is `scale`, which broadcasts to them. */
graph_value *emit_requantized(lowering *l, graph_value *sums, graph_value *scale,
                              graph_value *y_scale, graph_value *y_zero);

#endif
