/* An ONNX file as a tree of fields, for the mutator to change. It shares no code with Weir's
 * reader. A lack of memory is a finding. */
#ifndef WEIR_TESTS_FUZZ_ONNX_TREE_H
#define WEIR_TESTS_FUZZ_ONNX_TREE_H

#include <stdbool.h>
#include <stdint.h>

#include "engine/base/region.h"

typedef enum field_kind {
    FIELD_NUMBER, /* A varint. */
    FIELD_FLOAT,
    FIELD_BYTES,
    FIELD_USE,        /* A name that a node or an output of the graph reads. */
    FIELD_DEFINITION, /* The name of a node's output, an input of the graph, or a tensor. */
    FIELD_OPERATOR,
    FIELD_RAW_DATA,
    /* The rest are messages. */
    FIELD_MODEL,
    FIELD_GRAPH,
    FIELD_FUNCTION,
    FIELD_NODE,
    FIELD_ATTRIBUTE,
    FIELD_TENSOR,
    FIELD_INPUT,
    FIELD_OUTPUT,
    FIELD_TYPE,
    FIELD_TENSOR_TYPE,
    FIELD_SHAPE,
    FIELD_DIMENSION,
    FIELD_FLAT_MESSAGE
} field_kind;

typedef struct field {
    field_kind kind;
    uint32_t number;
    uint64_t value; /* Of a number or a float. */
    const uint8_t *bytes;
    size_t size;
    struct field *parent, *children, *next;
} field;

/* NULL unless all of it is well formed. The tree refers to `data`. */
field *tree_parse(region *memory, const uint8_t *data, size_t size);

/* Returns the size, or 0 if it does not fit. */
size_t tree_write(const field *model, uint8_t *out, size_t capacity);

/* These add a last child to `parent`. */
field *field_add(region *memory, field *parent, field_kind kind, uint32_t number);
field *field_add_copy(region *memory, field *parent, const field *original);

void field_remove(field *child);

/* The first child with that number, or NULL. */
field *field_child(const field *parent, uint32_t number);

/* The next in a walk of `root` that begins with it, or NULL. */
field *field_next(const field *at, const field *root);

#endif
