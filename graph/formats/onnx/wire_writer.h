/* Protobuf's wire format, written into a buffer. Fields are given by their numbers. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_WIRE_WRITER_H
#define WEIR_GRAPH_FORMATS_ONNX_WIRE_WRITER_H

#include <weir/shape.h>

#include "graph/formats/buffer.h"
#include "graph/formats/onnx/wire.h"

/* The numbers of the fields that are written, from onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_TYPE, NODE_ATTRIBUTE, NODE_DOMAIN = 7 };
enum {
    TENSOR_DIMS = 1,
    TENSOR_TYPE = 2,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    TENSOR_EXTERNAL_DATA = 13,
    TENSOR_LOCATION = 14
};

void wire_put_number(byte_buffer *out, int field, uint64_t value);
void wire_put_float(byte_buffer *out, int field, float value);
void wire_put_bytes(byte_buffer *out, int field, const void *bytes, size_t size);
void wire_put_text(byte_buffer *out, int field, const char *text);
/* What comes before `size` bytes. */
void wire_put_length(byte_buffer *out, int field, uint64_t size);
/* Makes all from offset `start` on the contents of a field. */
void wire_enclose(byte_buffer *out, int field, size_t start);
/* Copies bytes of a file as they are. */
void wire_put_span(byte_buffer *out, wire_file *file, wire_span span);

/* The fields of a TensorProto, but for its elements. `name` may be NULL. */
void wire_put_tensor_head(byte_buffer *out, const char *name, const weir_shape *shape);

#endif
