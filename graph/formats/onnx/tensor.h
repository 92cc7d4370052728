/* Reads tensors into a graph's constants. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_TENSOR_H
#define WEIR_GRAPH_FORMATS_ONNX_TENSOR_H

#include "graph/formats/onnx/external.h"

/* Refuses by name the types that Weir lacks. */
weir_status onnx_dtype(int64_t data_type, weir_dtype *out);

/* The type and rank, checked, and the sizes as they are. */
weir_status onnx_shape(int64_t data_type, int64_t rank, const int64_t *dims, weir_shape *out);

/* The size of its raw data. */
weir_status onnx_stored_bytes(const onnx_tensor *tensor, size_t *out);

/* Allocates nothing until the file is known to be large enough to hold the elements. */
weir_status onnx_read_tensor(wire_file *file, external_files *external, const onnx_tensor *tensor,
                             graph *graph, graph_value **out);

/* The same, but integers of 4 or 2 bits are given as int8 or uint8. That is right only for a reader
 * that does not care about their range, so each use must pass onnx_check_packed_use. */
weir_status onnx_read_initializer(wire_file *file, external_files *external,
                                  const onnx_tensor *tensor, graph *graph, graph_value **out);
/* `reader` is NULL for a graph's output. */
weir_status onnx_check_packed_use(const onnx_tensor *tensor, const onnx_operator *reader);

#endif
