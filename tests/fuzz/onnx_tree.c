#include "tests/fuzz/onnx_tree.h"

#include <string.h>

#include "engine/base/util.h"
#include "tests/fuzz/fuzz.h"

enum { VARINT = 0, BYTES = 2, FIXED32 = 5, MAX_DEPTH = 128 };

/* The numbers are those of onnx.proto. */
static const struct {
    field_kind parent;
    uint32_t number;
    field_kind kind;
} schema[] = {
    {FIELD_MODEL, 7, FIELD_GRAPH},
    {FIELD_MODEL, 8, FIELD_FLAT_MESSAGE},
    {FIELD_MODEL, 25, FIELD_FUNCTION},
    {FIELD_FUNCTION, 4, FIELD_DEFINITION},
    {FIELD_FUNCTION, 5, FIELD_USE},
    {FIELD_FUNCTION, 7, FIELD_NODE},
    {FIELD_FUNCTION, 9, FIELD_FLAT_MESSAGE},
    {FIELD_FUNCTION, 11, FIELD_ATTRIBUTE},
    {FIELD_GRAPH, 1, FIELD_NODE},
    {FIELD_GRAPH, 5, FIELD_TENSOR},
    {FIELD_GRAPH, 11, FIELD_INPUT},
    {FIELD_GRAPH, 12, FIELD_OUTPUT},
    {FIELD_NODE, 1, FIELD_USE},
    {FIELD_NODE, 2, FIELD_DEFINITION},
    {FIELD_NODE, 4, FIELD_OPERATOR},
    {FIELD_NODE, 5, FIELD_ATTRIBUTE},
    {FIELD_ATTRIBUTE, 5, FIELD_TENSOR},
    {FIELD_ATTRIBUTE, 6, FIELD_GRAPH},
    {FIELD_TENSOR, 8, FIELD_DEFINITION},
    {FIELD_TENSOR, 9, FIELD_RAW_DATA},
    {FIELD_TENSOR, 13, FIELD_FLAT_MESSAGE},
    {FIELD_INPUT, 1, FIELD_DEFINITION},
    {FIELD_INPUT, 2, FIELD_TYPE},
    {FIELD_OUTPUT, 1, FIELD_USE},
    {FIELD_OUTPUT, 2, FIELD_TYPE},
    {FIELD_TYPE, 1, FIELD_TENSOR_TYPE},
    {FIELD_TENSOR_TYPE, 2, FIELD_SHAPE},
    {FIELD_SHAPE, 1, FIELD_DIMENSION},
};

static field_kind kind_of_bytes(field_kind parent, uint32_t number) {
    for (size_t i = 0; i < COUNT_OF(schema); i++) {
        if (schema[i].parent == parent && schema[i].number == number) return schema[i].kind;
    }
    return FIELD_BYTES;
}

field *field_add(region *memory, field *parent, field_kind kind, uint32_t number) {
    field *child = REGION_NEW(memory, field, 1), **link = &parent->children;
    REQUIRE(child);
    *child =
        (field){.kind = kind, .number = number, .bytes = (const uint8_t *)"", .parent = parent};
    while (*link) link = &(*link)->next;
    return *link = child;
}

field *field_add_copy(region *memory, field *parent, const field *original) {
    field *copy = field_add(memory, parent, original->kind, original->number);
    copy->value = original->value;
    copy->bytes = original->bytes;
    copy->size = original->size;
    /* Built apart, since `parent` may lie inside `original`. */
    field_remove(copy);
    for (field *each = original->children; each; each = each->next) {
        field_add_copy(memory, copy, each);
    }
    field **link = &parent->children;
    while (*link) link = &(*link)->next;
    return *link = copy;
}

void field_remove(field *child) {
    field **link = &child->parent->children;
    while (*link != child) link = &(*link)->next;
    *link = child->next;
}

field *field_child(const field *parent, uint32_t number) {
    field *child = parent->children;
    while (child && child->number != number) child = child->next;
    return child;
}

field *field_next(const field *at, const field *root) {
    if (at->children) return at->children;
    while (at != root && !at->next) at = at->parent;
    return at == root ? NULL : at->next;
}

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *out) {
    *out = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *out |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80) return true;
    }
    return false;
}

static bool parse_into(region *memory, field *message, const uint8_t *at, size_t size, int depth) {
    for (const uint8_t *end = at + size; at < end;) {
        uint64_t tag, length = sizeof(float);
        if (!take_varint(&at, end, &tag) || tag > UINT32_MAX || depth > MAX_DEPTH) return false;
        field *child = field_add(memory, message, FIELD_NUMBER, (uint32_t)tag >> 3);
        int type = (int)(tag & 7);
        if (type == VARINT) {
            if (!take_varint(&at, end, &child->value)) return false;
            continue;
        }
        if (type != FIXED32 && (type != BYTES || !take_varint(&at, end, &length))) return false;
        if (length > (size_t)(end - at)) return false;
        child->kind = type == BYTES ? kind_of_bytes(message->kind, child->number) : FIELD_FLOAT;
        child->bytes = at;
        child->size = length;
        if (type == FIXED32) memcpy(&child->value, at, length);
        if (child->kind >= FIELD_MODEL && !parse_into(memory, child, at, length, depth + 1)) {
            return false;
        }
        at += length;
    }
    return true;
}

field *tree_parse(region *memory, const uint8_t *data, size_t size) {
    field *model = REGION_NEW(memory, field, 1);
    REQUIRE(model);
    model->kind = FIELD_MODEL;
    return parse_into(memory, model, data, size, 0) ? model : NULL;
}

/* Past the capacity it only counts. */
typedef struct writer {
    uint8_t *bytes;
    size_t size, capacity;
} writer;

static void put(writer *out, const void *bytes, size_t size) {
    if (size && out->size + size <= out->capacity) memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void put_varint(writer *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) put(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    put(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_children(writer *out, const field *message) {
    for (const field *child = message->children; child; child = child->next) {
        int type = child->kind == FIELD_NUMBER  ? VARINT
                   : child->kind == FIELD_FLOAT ? FIXED32
                                                : BYTES;
        put_varint(out, (uint64_t)child->number << 3 | (uint64_t)type);
        if (type == VARINT) {
            put_varint(out, child->value);
        } else if (type == FIXED32) {
            put(out, &child->value, sizeof(float));
        } else if (child->kind < FIELD_MODEL) {
            put_varint(out, child->size);
            put(out, child->bytes, child->size);
        } else { /* The length is known only afterwards, and is then moved to the front. */
            size_t start = out->size;
            put_children(out, child);
            size_t length = out->size - start;
            uint8_t bytes[10];
            writer prefix = {bytes, 0, sizeof bytes};
            put_varint(&prefix, length);
            out->size += prefix.size;
            if (out->size > out->capacity) continue;
            memmove(out->bytes + start + prefix.size, out->bytes + start, length);
            memcpy(out->bytes + start, bytes, prefix.size);
        }
    }
}

size_t tree_write(const field *model, uint8_t *out, size_t capacity) {
    writer whole = {out, 0, capacity};
    put_children(&whole, model);
    return whole.size <= capacity ? whole.size : 0;
}
