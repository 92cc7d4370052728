#include "tests/support/onnx_writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Field numbers are written out here, apart from the reader's, so that a wrong one shows. */

void proto_raw(proto *message, const void *bytes, size_t size) {
    if (!size) return;
    if (size > message->capacity - message->size) {
        message->capacity = 2 * (message->size + size);
        message->bytes = realloc(message->bytes, message->capacity);
    }
    CHECK(message->bytes);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

void proto_varint(proto *message, uint64_t value) {
    unsigned char bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) bytes[size++] = (unsigned char)(value | 0x80);
    bytes[size++] = (unsigned char)value;
    proto_raw(message, bytes, size);
}

void proto_int(proto *message, int field, int64_t value) {
    proto_varint(message, (uint64_t)field << 3);
    proto_varint(message, (uint64_t)value);
}

void proto_float(proto *message, int field, float value) {
    proto_varint(message, (uint64_t)field << 3 | 5);
    proto_raw(message, &value, sizeof value);
}

void proto_bytes(proto *message, int field, const void *bytes, size_t size) {
    proto_varint(message, (uint64_t)field << 3 | 2);
    proto_varint(message, size);
    proto_raw(message, bytes, size);
}

void proto_text(proto *message, int field, const char *text) {
    proto_bytes(message, field, text, strlen(text));
}

static void proto_clear(proto *message) {
    free(message->bytes);
    *message = (proto){0};
}

void proto_message(proto *message, int field, proto *child) {
    proto_bytes(message, field, child->bytes, child->size);
    proto_clear(child);
}

const char *proto_save(proto *message, const char *file) {
    const char *path = test_path(file);
    FILE *stream = fopen(path, "wb");
    CHECK(stream);
    if (message->size) CHECK_EQ(fwrite(message->bytes, 1, message->size, stream), message->size);
    CHECK_EQ(fclose(stream), 0);
    proto_clear(message);
    return path;
}

typedef struct list_item {
    char text[256];
} list_item;

/* Takes the next item from `*list`, which becomes NULL after the last. */
static bool next_item(const char **list, const char *separator, list_item *item) {
    if (!*list || !**list) return false;
    size_t length = strcspn(*list, separator);
    CHECK(length < sizeof item->text);
    memcpy(item->text, *list, length);
    item->text[length] = '\0';
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return true;
}

static bool is_integer(const char *text) {
    char *end;
    (void)strtoll(text, &end, 10);
    return end != text && !*end;
}

static bool is_float(const char *text) {
    char *end;
    (void)strtof(text, &end);
    return end != text && !*end;
}

static int64_t integer_of(const char *text) {
    CHECK(is_integer(text));
    return strtoll(text, NULL, 10);
}

static size_t element_count(const char *dims) {
    size_t count = 1;
    for (list_item size; next_item(&dims, ",", &size);) count *= (size_t)integer_of(size.text);
    return count;
}

onnx_writer onnx_write_begin(int opset) {
    onnx_writer writer = {.random = {1}};
    proto import = {0};
    proto_int(&writer.model, 1, 8);
    proto_int(&import, 2, opset);
    proto_message(&writer.model, 8, &import);
    return writer;
}

void onnx_write_input(onnx_writer *writer, const char *name, weir_dtype dtype, const char *dims) {
    proto shape = {0}, tensor = {0}, type = {0}, info = {0};
    const char *rest = dims;
    for (list_item size; next_item(&rest, ",", &size);) {
        proto dim = {0};
        if (is_integer(size.text)) {
            proto_int(&dim, 1, integer_of(size.text));
        } else if (strcmp(size.text, "?") != 0) {
            proto_text(&dim, 2, size.text);
        }
        proto_message(&shape, 1, &dim);
    }
    proto_int(&tensor, 1, dtype);
    if (dims) proto_message(&tensor, 2, &shape);
    proto_message(&type, 1, &tensor);
    proto_text(&info, 1, name);
    proto_message(&info, 2, &type);
    proto_message(&writer->graph, 11, &info);
}

void onnx_write_output(onnx_writer *writer, const char *name) {
    proto info = {0};
    proto_text(&info, 1, name);
    proto_message(&writer->graph, 12, &info);
}

proto onnx_tensor_proto(const char *name, int dtype, const char *dims) {
    proto tensor = {0};
    for (list_item size; next_item(&dims, ",", &size);) {
        proto_int(&tensor, 1, integer_of(size.text));
    }
    proto_int(&tensor, 2, dtype);
    proto_text(&tensor, 8, name);
    return tensor;
}

void onnx_write_tensor(onnx_writer *writer, const char *name, weir_dtype dtype, const char *dims,
                       const void *data) {
    proto tensor = onnx_tensor_proto(name, dtype, dims);
    proto_bytes(&tensor, 9, data, element_count(dims) * weir_dtype_size(dtype));
    proto_message(&writer->graph, 5, &tensor);
}

void onnx_write_random(onnx_writer *writer, const char *name, const char *dims, float low,
                       float high) {
    size_t count = element_count(dims);
    float *data = calloc(count + 1, sizeof *data);
    CHECK(data);
    for (size_t i = 0; i < count; i++) data[i] = random_float(&writer->random, low, high);
    onnx_write_tensor(writer, name, WEIR_FLOAT32, dims, data);
    free(data);
}

void onnx_write_float(onnx_writer *writer, const char *name, float scalar) {
    onnx_write_tensor(writer, name, WEIR_FLOAT32, "", &scalar);
}

void onnx_write_int64s(onnx_writer *writer, const char *name, const char *list) {
    int64_t values[64];
    size_t count = 0;
    for (list_item item; next_item(&list, ",", &item);) {
        CHECK(count < sizeof values / sizeof *values);
        values[count++] = integer_of(item.text);
    }
    char dims[8];
    snprintf(dims, sizeof dims, "%zu", count);
    onnx_write_tensor(writer, name, WEIR_INT64, dims, values);
}

static void add_list_value(proto *attribute, const char *list) {
    bool floats = strchr(list, '.') != NULL;
    for (list_item item; next_item(&list, ",", &item);) {
        if (floats) {
            proto_float(attribute, 7, strtof(item.text, NULL));
        } else {
            proto_int(attribute, 8, integer_of(item.text));
        }
    }
    proto_int(attribute, 20, floats ? 6 : 7);
}

static void add_attribute(proto *node, char *pair) {
    char *value = strchr(pair, '=');
    CHECK(value);
    *value++ = '\0';
    proto attribute = {0};
    proto_text(&attribute, 1, pair);
    if (*value == '[') {
        value[strcspn(value, "]")] = '\0';
        add_list_value(&attribute, value + 1);
    } else if (is_integer(value)) {
        proto_int(&attribute, 3, integer_of(value));
        proto_int(&attribute, 20, 2);
    } else if (is_float(value)) {
        proto_float(&attribute, 2, strtof(value, NULL));
        proto_int(&attribute, 20, 1);
    } else {
        proto_text(&attribute, 4, value);
        proto_int(&attribute, 20, 3);
    }
    proto_message(node, 5, &attribute);
}

proto onnx_node_proto(const char *type, const char *inputs, const char *outputs,
                      const char *attributes) {
    proto node = {0};
    list_item item;
    proto_bytes(&node, 3, outputs, strcspn(outputs, ","));
    while (next_item(&inputs, ",", &item)) proto_text(&node, 1, item.text);
    while (next_item(&outputs, ",", &item)) proto_text(&node, 2, item.text);
    const char *colons = strstr(type, "::");
    proto_text(&node, 4, colons ? colons + 2 : type);
    if (colons) proto_bytes(&node, 7, type, (size_t)(colons - type));
    while (next_item(&attributes, " ", &item)) add_attribute(&node, item.text);
    return node;
}

void onnx_write_node(onnx_writer *writer, const char *type, const char *inputs, const char *outputs,
                     const char *attributes) {
    proto node = onnx_node_proto(type, inputs, outputs, attributes);
    proto_message(&writer->graph, 1, &node);
}

void onnx_write_control(onnx_writer *writer, const char *type, const char *inputs,
                        const char *outputs, const char *const *names, onnx_writer *bodies,
                        int body_count) {
    proto node = onnx_node_proto(type, inputs, outputs, NULL);
    for (int i = 0; i < body_count; i++) {
        proto attribute = {0};
        proto_text(&attribute, 1, names[i]);
        proto_message(&attribute, 6, &bodies[i].graph);
        proto_int(&attribute, 20, 5);
        proto_message(&node, 5, &attribute);
        free(bodies[i].model.bytes);
    }
    proto_message(&writer->graph, 1, &node);
}

const char *onnx_write_end(onnx_writer *writer, const char *file) {
    proto_message(&writer->model, 7, &writer->graph);
    return proto_save(&writer->model, file);
}
