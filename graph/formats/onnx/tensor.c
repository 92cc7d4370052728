#include "graph/formats/onnx/tensor.h"

#include <inttypes.h>
#include <string.h>

enum { UINT4 = 21, INT4 = 22, UINT2 = 25, INT2 = 26 };

weir_status onnx_dtype(int64_t data_type, weir_dtype *out) {
    static const char *const other_types[] = {
        [8] = "string",          [14] = "complex64",      [15] = "complex128",
        [17] = "float8e4m3fn",   [18] = "float8e4m3fnuz", [19] = "float8e5m2",
        [20] = "float8e5m2fnuz", [UINT4] = "uint4",       [INT4] = "int4",
        [23] = "float4e2m1",     [24] = "float8e8m0",     [UINT2] = "uint2",
        [INT2] = "int2",
    };
    if (data_type <= 0) return fail(WEIR_CORRUPT, "the element type is missing");
    if (data_type >= (int64_t)COUNT_OF(other_types)) {
        return fail(WEIR_UNSUPPORTED,
                    "element type %" PRId64 " is not supported; export the model in float32",
                    data_type);
    }
    if (other_types[data_type]) {
        return fail(WEIR_UNSUPPORTED, "the type %s is not supported; export the model without it",
                    other_types[data_type]);
    }
    *out = (weir_dtype)data_type;
    return WEIR_OK;
}

weir_status onnx_shape(int64_t data_type, int64_t rank, const int64_t *dims, weir_shape *out) {
    *out = (weir_shape){0};
    TRY(onnx_dtype(data_type, &out->dtype));
    if (rank > WEIR_MAX_RANK) {
        return fail(WEIR_UNSUPPORTED, "rank %" PRId64 " is past the limit of %d; merge some axes",
                    rank, WEIR_MAX_RANK);
    }
    out->rank = (int)rank;
    memcpy(out->dims, dims, (size_t)rank * sizeof *dims);
    return WEIR_OK;
}

/* Where a TensorProto without raw data keeps its elements. */
static uint32_t typed_field(weir_dtype dtype) {
    switch (dtype) {
    case WEIR_FLOAT32: return FLOAT_FIELD(4);
    case WEIR_INT64: return VARINT_FIELD(7);
    case WEIR_FLOAT64: return WIRE_TAG(10, WIRE_FIXED64);
    case WEIR_UINT32:
    case WEIR_UINT64: return VARINT_FIELD(11);
    default: return VARINT_FIELD(5); /* 16-bit floats are there as their bits. */
    }
}

static weir_status read_typed(wire_file *file, const onnx_tensor *tensor, const weir_shape *shape,
                              size_t size, graph *graph, graph_value **out) {
    size_t width = weir_dtype_size(shape->dtype), count = size / width, capacity = 0;
    void *contents = NULL;
    /* Every element takes at least a byte of the file. */
    if (count <= span_size(tensor->message)) {
        TRY(graph_add_constant(graph, shape, NULL, out));
        contents = (*out)->contents;
        capacity = count;
    }
    size_t found =
        wire_numbers(file, tensor->message, typed_field(shape->dtype), contents, width, capacity);
    TRY(file->status);
    if (found != count || capacity != count) {
        return fail(WEIR_CORRUPT, "it has %zu elements, but its shape needs %zu", found, count);
    }
    return WEIR_OK;
}

static weir_status read_raw(wire_file *file, const onnx_tensor *tensor, const weir_shape *shape,
                            size_t size, graph *graph, graph_value **out) {
    if (span_size(tensor->raw_data) != size) {
        return fail(WEIR_CORRUPT, "it has %" PRIu64 " bytes, but its shape needs %zu",
                    span_size(tensor->raw_data), size);
    }
    TRY(graph_add_constant(graph, shape, NULL, out));
    wire_copy(file, tensor->raw_data, (*out)->contents);
    return file->status;
}

static weir_status read_external(external_files *external, const onnx_tensor *tensor,
                                 const weir_shape *shape, size_t size, graph *graph,
                                 graph_value **out) {
    if (!tensor->location || !*tensor->location) {
        return fail(WEIR_CORRUPT, "its external data has no location");
    }
    uint64_t offset;
    weir_status status = external_locate(external, tensor, size, &offset);
    if (status == WEIR_OK) status = graph_add_constant(graph, shape, NULL, out);
    if (status == WEIR_OK) {
        status = wire_read_at(external->descriptor, offset, (*out)->contents, size);
    }
    if (status == WEIR_OK) return WEIR_OK;
    return fail_within(status, "external data '%.400s'", tensor->location);
}

weir_status onnx_read_tensor(wire_file *file, external_files *external, const onnx_tensor *tensor,
                             graph *graph, graph_value **out) {
    weir_shape shape;
    size_t size;
    TRY(onnx_shape(tensor->data_type, tensor->rank, tensor->dims, &shape));
    TRY(weir_shape_bytes(&shape, &size));
    if (tensor->is_external) {
        TRY(read_external(external, tensor, &shape, size, graph, out));
    } else if (span_size(tensor->raw_data)) {
        TRY(read_raw(file, tensor, &shape, size, graph, out));
    } else {
        TRY(read_typed(file, tensor, &shape, size, graph, out));
    }
    if (shape.dtype == WEIR_BOOL) {
        unsigned char *flags = (*out)->contents;
        for (size_t i = 0; i < size; i++) flags[i] = flags[i] != 0;
    }
    return WEIR_OK;
}

/* How many bits an element has, or 0 if it is not an integer of less than a byte. */
static int packed_bits(int64_t data_type) {
    return data_type == UINT4 || data_type == INT4   ? 4
           : data_type == UINT2 || data_type == INT2 ? 2
                                                     : 0;
}

weir_status onnx_stored_bytes(const onnx_tensor *tensor, size_t *out) {
    const int bits = packed_bits(tensor->data_type);
    weir_shape shape;
    TRY(onnx_shape(bits ? WEIR_UINT8 : tensor->data_type, tensor->rank, tensor->dims, &shape));
    TRY(weir_shape_bytes(&shape, out));
    if (bits) *out = (size_t)ceil_div((int64_t)*out, 8 / bits);
    return WEIR_OK;
}

weir_status onnx_check_packed_use(const onnx_tensor *tensor, const onnx_operator *reader) {
    bool dequantizes = reader && !reader->function &&
                       strcmp(reader->type, "DequantizeLinear") == 0 &&
                       (!*reader->domain || strcmp(reader->domain, "com.microsoft") == 0);
    if (dequantizes || !packed_bits(tensor->data_type)) return WEIR_OK;
    return onnx_dtype(tensor->data_type, &(weir_dtype){0});
}

weir_status onnx_read_initializer(wire_file *file, external_files *external,
                                  const onnx_tensor *tensor, graph *graph, graph_value **out) {
    const size_t bits = (size_t)packed_bits(tensor->data_type);
    if (!bits) return onnx_read_tensor(file, external, tensor, graph, out);
    const bool is_signed = tensor->data_type == INT4 || tensor->data_type == INT2;
    weir_shape shape;
    size_t count;
    TRY(onnx_shape(is_signed ? WEIR_INT8 : WEIR_UINT8, tensor->rank, tensor->dims, &shape));
    TRY(weir_shape_bytes(&shape, &count));
    onnx_tensor bytes = *tensor;
    bytes.data_type = WEIR_UINT8;
    bytes.rank = 1;
    bytes.dims[0] = ceil_div((int64_t)count, 8 / (int64_t)bits);
    graph_value *packed;
    TRY(onnx_read_tensor(file, external, &bytes, graph, &packed));
    TRY(graph_add_constant(graph, &shape, NULL, out));

    const uint8_t *from = packed->contents;
    const unsigned mask = (1u << bits) - 1, sign = is_signed ? 1u << (bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        unsigned element = from[i * bits / 8] >> i * bits % 8 & mask;
        ((uint8_t *)(*out)->contents)[i] = (uint8_t)((element ^ sign) - sign);
    }
    graph_discard_if_unused(packed);
    return WEIR_OK;
}
