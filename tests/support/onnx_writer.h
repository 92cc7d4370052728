/* Writes small ONNX files for tests:
 *
 *     onnx_writer model = onnx_write_begin(17);
 *     onnx_write_input(&model, "x", WEIR_FLOAT32, "batch,3,8,8");
 *     onnx_write_random(&model, "w", "4,3,3,3", -1, 1);
 *     onnx_write_node(&model, "Conv", "x,w", "y", "pads=[1,1,1,1] group=1");
 *     onnx_write_output(&model, "y");
 *     const char *path = onnx_write_end(&model, "conv.onnx");
 *
 * Lists are separated by commas, and "" is an empty one (so the sizes of a scalar). Any failure
 * fails the test. */
#ifndef WEIR_TESTS_SUPPORT_ONNX_WRITER_H
#define WEIR_TESTS_SUPPORT_ONNX_WRITER_H

#include <weir/shape.h>

#include "tests/harness/test.h"

/* A protobuf message, for what the calls below cannot say. Zero it to begin. */
typedef struct proto {
    unsigned char *bytes;
    size_t size, capacity;
} proto;

void proto_raw(proto *message, const void *bytes, size_t size);
void proto_varint(proto *message, uint64_t value);
void proto_int(proto *message, int field, int64_t value);
void proto_float(proto *message, int field, float value);
void proto_bytes(proto *message, int field, const void *bytes, size_t size);
void proto_text(proto *message, int field, const char *text);
/* Frees and empties `child`. */
void proto_message(proto *message, int field, proto *child);
/* Writes test_path(file), frees and empties `message`, and returns that path. */
const char *proto_save(proto *message, const char *file);

typedef struct onnx_writer {
    proto model, graph; /* Fields may be added to these directly. */
    test_random random;
} onnx_writer;

onnx_writer onnx_write_begin(int opset);

/* Each size is a number, a name, or "?" for neither. A NULL `dims` leaves the rank unknown. */
void onnx_write_input(onnx_writer *writer, const char *name, weir_dtype dtype, const char *dims);
/* Its type and shape are left to inference. */
void onnx_write_output(onnx_writer *writer, const char *name);

/* Initializers: of any type, seeded float32 in a range, a float32 scalar, a list of int64. */
void onnx_write_tensor(onnx_writer *writer, const char *name, weir_dtype dtype, const char *dims,
                       const void *data);
void onnx_write_random(onnx_writer *writer, const char *name, const char *dims, float low,
                       float high);
void onnx_write_float(onnx_writer *writer, const char *name, float scalar);
void onnx_write_int64s(onnx_writer *writer, const char *name, const char *list);

/* `type` may be "domain::Type". "a,,c" leaves the second input out. The node takes the name of its
 * first output. `attributes` is NULL or pairs separated by spaces, each typed by its value:
 * axis=1 alpha=0.5 pads=[0,1] scales=[1.0,2.0] mode=text. */
void onnx_write_node(onnx_writer *writer, const char *type, const char *inputs, const char *outputs,
                     const char *attributes);

/* The same, with the graphs of `bodies` as the attributes `names`. It empties those writers. */
void onnx_write_control(onnx_writer *writer, const char *type, const char *inputs,
                        const char *outputs, const char *const *names, onnx_writer *bodies,
                        int body_count);

/* Writes test_path(file), frees what the writer holds, and returns that path. */
const char *onnx_write_end(onnx_writer *writer, const char *file);

/* Parts to add more fields to: a TensorProto with no data, and a NodeProto. */
proto onnx_tensor_proto(const char *name, int dtype, const char *dims);
proto onnx_node_proto(const char *type, const char *inputs, const char *outputs,
                      const char *attributes);

#endif
