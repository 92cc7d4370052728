#include "tests/fuzz/onnx_mutator.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/onnx/lowering.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/onnx_tree.h"

enum { MODEL_GRAPH = 7, GRAPH_NODE = 1, GRAPH_OUTPUT = 12, NODE_INPUT = 1, NODE_OUTPUT = 2 };
enum { NODE_TYPE = 4, PORT_NAME = 1, TENSOR_DIM = 1, TENSOR_TYPE = 2, TENSOR_RAW_DATA = 9 };
enum { DIM_VALUE = 1, DIM_NAME = 2, FUNCTION_NODE = 7, ELEMENT_TYPE = 1 };

#define ONLY(kind) (1u << (kind))
#define ANY_FIELD (~ONLY(FIELD_MODEL))

typedef struct mutator {
    region memory;
    unsigned seed;
    field *model, *graph;
    field *scope; /* Where nodes are added: the graph, a subgraph or a function. */
} mutator;

static size_t below(mutator *m, size_t count) {
    return (size_t)rand_r(&m->seed) % count;
}

#define ONE_OF(m, array) ((array)[below(m, COUNT_OF(array))])

/* A field under `root` of one of the `kinds`, or NULL. */
static field *pick(mutator *m, field *root, unsigned kinds) {
    field *chosen = NULL;
    size_t seen = 0;
    for (field *each = root; each; each = field_next(each, root)) {
        if ((ONLY(each->kind) & kinds) && below(m, ++seen) == 0) chosen = each;
    }
    return chosen;
}

static uint64_t changed_number(mutator *m, uint64_t old) {
    static const int64_t edges[] = {INT64_MAX, INT64_MIN, INT32_MAX, INT32_MIN, 1 << 14, 1 << 18};
    switch (below(m, 10)) {
    case 0: return (uint64_t)ONE_OF(m, edges) + below(m, 3) - 1;
    case 1: return ((uint64_t)1 << below(m, 64)) - below(m, 2);
    case 2: return old + 1;
    case 3: return old - 1;
    case 4: return old * 2;
    case 5: return ~(uint64_t)below(m, 5);
    case 6: return below(m, 70);
    case 7: return below(m, 14);
    default: return below(m, 4);
    }
}

static uint64_t float_bits(mutator *m) {
    static const float values[] = {0,    -0.0f, 1,     -1,      0.5f,    2,        3,         1e-5f,
                                   1e9f, 3e9f,  1e19f, FLT_MAX, FLT_MIN, INFINITY, -INFINITY, NAN};
    uint32_t bits;
    memcpy(&bits, &ONE_OF(m, values), sizeof bits);
    return bits;
}

/* Gives the field bytes of its own, which repeat the old ones. */
static uint8_t *resize(mutator *m, field *target, size_t size) {
    uint8_t *bytes = region_alloc(&m->memory, size, 1);
    REQUIRE(bytes);
    for (size_t i = 0; target->size && i < size; i++) bytes[i] = target->bytes[i % target->size];
    target->bytes = bytes;
    target->size = size;
    return bytes;
}

static void copy_bytes(field *to, const field *from) {
    to->bytes = from->bytes;
    to->size = from->size;
}

static bool same_bytes(const field *a, const field *b) {
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

static size_t element_size(const field *tensor) {
    const field *type = field_child(tensor, TENSOR_TYPE);
    return type ? weir_dtype_size((weir_dtype)(type->value & 31)) : 0;
}

/* Makes a tensor's data as long as its shape asks. */
static void refit(mutator *m, field *tensor) {
    field *data = tensor->kind == FIELD_TENSOR ? field_child(tensor, TENSOR_RAW_DATA) : NULL;
    if (!data) return;
    double bytes = (double)element_size(tensor);
    for (const field *each = tensor->children; each; each = each->next) {
        if (each->number == TENSOR_DIM) bytes *= (double)each->value;
    }
    if (bytes <= 2048) resize(m, data, (size_t)bytes);
}

static void change_number(mutator *m) {
    field *target = pick(m, m->model, ONLY(FIELD_NUMBER) | ONLY(FIELD_FLOAT));
    if (!target) return;
    target->value = target->kind == FIELD_FLOAT ? float_bits(m) : changed_number(m, target->value);
    refit(m, target->parent);
}

/* Sizes that must agree are usually equal, so all that are equal change together. */
static void replace_size(mutator *m, uint64_t old, uint64_t size) {
    for (field *each = m->model->children; each; each = field_next(each, m->model)) {
        field_kind holder = each->parent->kind;
        if (holder != FIELD_TENSOR && holder != FIELD_DIMENSION) continue;
        if (each->kind != FIELD_NUMBER || each->number != TENSOR_DIM || each->value != old)
            continue;
        each->value = size;
        refit(m, each->parent);
    }
}

/* One that the model has, if it has any. */
static uint64_t pick_size(mutator *m) {
    const field *holder = pick(m, m->model, ONLY(FIELD_TENSOR) | ONLY(FIELD_DIMENSION));
    const field *size = holder ? field_child(holder, TENSOR_DIM) : NULL;
    return size && below(m, 4) ? size->value : 1 + below(m, 8);
}

static void change_equal_sizes(mutator *m) {
    uint64_t old = pick_size(m);
    replace_size(m, old, changed_number(m, old));
}

/* An empty tensor costs no memory, however long its other axes are. */
static void make_empty_and_long(mutator *m) {
    replace_size(m, pick_size(m), 0);
    replace_size(m, pick_size(m), (uint64_t)1 << (28 + below(m, 20)));
}

static bool is_element_type(const field *each) {
    if (each->kind != FIELD_NUMBER) return false;
    return (each->parent->kind == FIELD_TENSOR && each->number == TENSOR_TYPE) ||
           (each->parent->kind == FIELD_TENSOR_TYPE && each->number == ELEMENT_TYPE);
}

/* So are types. */
static void change_equal_types(mutator *m) {
    uint64_t old = below(m, 3) ? WEIR_FLOAT32 : WEIR_INT64, type = 1 + below(m, 16);
    for (field *each = m->model; each; each = field_next(each, m->model)) {
        if (!is_element_type(each) || each->value != old) continue;
        each->value = type;
        refit(m, each->parent);
    }
}

static void change_element(mutator *m) {
    field *data = pick(m, m->model, ONLY(FIELD_RAW_DATA));
    size_t width = data ? element_size(data->parent) : 0;
    if (!width || data->size < width) return;
    uint8_t *element = resize(m, data, data->size) + below(m, data->size / width) * width;
    uint64_t value = 0;
    memcpy(&value, element, width);
    bool is_float = field_child(data->parent, TENSOR_TYPE)->value == WEIR_FLOAT32;
    value = is_float ? float_bits(m) : changed_number(m, value);
    memcpy(element, &value, width);
}

static void change_bytes(mutator *m) {
    field *target = pick(m, m->model, ONLY(FIELD_BYTES) | ONLY(FIELD_RAW_DATA));
    if (!target) return;
    size_t size = target->size, capacity = size + 32;
    target->size = LLVMFuzzerMutate(resize(m, target, capacity), size, capacity);
}

static void set_text(field *target, const char *text) {
    target->bytes = (const uint8_t *)text;
    target->size = strlen(text);
}

static void change_dimension(mutator *m) {
    static const char *const names[] = {"n", "m", "?"};
    field *dimension = pick(m, m->graph, ONLY(FIELD_DIMENSION));
    if (!dimension) return;
    dimension->children = NULL;
    if (below(m, 2)) {
        set_text(field_add(&m->memory, dimension, FIELD_BYTES, DIM_NAME), ONE_OF(m, names));
    } else {
        field_add(&m->memory, dimension, FIELD_NUMBER, DIM_VALUE)->value = changed_number(m, 4);
    }
}

static const lowering_row *pick_row(mutator *m) {
    size_t table_count = 1;
    while (onnx_row_tables[table_count]) table_count++;
    const lowering_row *rows = onnx_row_tables[below(m, table_count)];
    size_t count = 1;
    while (rows[count].type) count++;
    return &rows[below(m, count)];
}

static void change_operator(mutator *m) {
    field *type = pick(m, m->model, ONLY(FIELD_OPERATOR));
    if (type) set_text(type, pick_row(m)->type);
}

/* A subgraph may also read the graph's names. */
static const field *pick_definition(mutator *m) {
    bool outside = m->scope->kind == FIELD_GRAPH && below(m, 4) == 0;
    return pick(m, outside ? m->graph : m->scope, ONLY(FIELD_DEFINITION));
}

static void rewire(mutator *m) {
    field *use = pick(m, m->scope, ONLY(FIELD_USE));
    const field *definition = pick_definition(m);
    if (use && definition) copy_bytes(use, definition);
}

static void remove_field(mutator *m) {
    field *target = pick(m, m->model, ANY_FIELD);
    if (!target) return;
    field_remove(target);
    refit(m, target->parent);
}

static void repeat_field(mutator *m) {
    field *target = pick(m, m->model, ANY_FIELD);
    if (!target) return;
    field_add_copy(&m->memory, target->parent, target);
    refit(m, target->parent);
}

static void append_to_name(mutator *m, field *name, uint16_t suffix) {
    size_t size = name->size;
    if (!size) return;
    uint8_t *bytes = resize(m, name, size + 2);
    bytes[size] = (uint8_t)('0' + suffix % 75);
    bytes[size + 1] = (uint8_t)('0' + suffix / 75 % 75);
}

/* Nothing would read a further output of a body, so there the name takes the place of another. */
static void add_output(mutator *m, const field *name) {
    field *use;
    if (m->scope == m->graph) {
        field *output = field_add(&m->memory, m->graph, FIELD_OUTPUT, GRAPH_OUTPUT);
        use = field_add(&m->memory, output, FIELD_USE, PORT_NAME);
    } else {
        field *output = pick(m, m->scope, ONLY(FIELD_OUTPUT));
        use = pick(m, output ? output : m->scope, ONLY(FIELD_USE));
    }
    if (use) copy_bytes(use, name);
}

static uint32_t node_number(const field *scope) {
    return scope->kind == FIELD_FUNCTION ? FUNCTION_NODE : GRAPH_NODE;
}

static void add_node(mutator *m) {
    const lowering_row *row = pick_row(m);
    field *node = field_add(&m->memory, m->scope, FIELD_NODE, node_number(m->scope));
    size_t count =
        (size_t)row->min_inputs + below(m, MIN(row->max_inputs - row->min_inputs, 2) + 1);
    for (size_t i = 0; i < count; i++) {
        const field *definition = pick_definition(m);
        if (definition) copy_bytes(field_add(&m->memory, node, FIELD_USE, NODE_INPUT), definition);
    }
    set_text(field_add(&m->memory, node, FIELD_OPERATOR, NODE_TYPE), row->type);
    field *result = field_add(&m->memory, node, FIELD_DEFINITION, NODE_OUTPUT);
    set_text(result, "v");
    append_to_name(m, result, (uint16_t)below(m, UINT16_MAX));
    add_output(m, result);
}

/* Copies of a node, side by side or in a chain, show costs that grow faster than the file. */
static void repeat_node(mutator *m) {
    field *node = pick(m, m->model, ONLY(FIELD_NODE));
    if (node) m->scope = node->parent;
    bool chained = below(m, 2);
    const field *previous = node ? field_child(node, NODE_OUTPUT) : NULL;
    for (size_t left = 1 + below(m, 4) * below(m, 4); previous && left; left--) {
        field *copy = field_add_copy(&m->memory, m->scope, node);
        for (field *each = copy->children; each; each = each->next) {
            if (each->kind == FIELD_DEFINITION) append_to_name(m, each, (uint16_t)below(m, 5625));
        }
        field *input = field_child(copy, NODE_INPUT);
        if (chained && input) copy_bytes(input, previous);
        previous = field_child(copy, NODE_OUTPUT);
        if (!chained || left == 1) add_output(m, previous);
    }
}

static bool begin(mutator *m, const uint8_t *data, size_t size) {
    field original = {.bytes = data, .size = size};
    m->model = tree_parse(&m->memory, resize(m, &original, size), size);
    m->graph = m->model ? field_child(m->model, MODEL_GRAPH) : NULL;
    m->scope = pick(m, m->model, ONLY(FIELD_GRAPH) | ONLY(FIELD_FUNCTION));
    return m->graph && m->graph->kind == FIELD_GRAPH;
}

size_t onnx_mutate(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    static void (*const changes[])(mutator *) = {
        change_number,      change_number,       change_number, change_equal_sizes, change_element,
        change_element,     change_bytes,        rewire,        remove_field,       repeat_field,
        change_dimension,   change_operator,     add_node,      add_node,           repeat_node,
        change_equal_types, make_empty_and_long,
    };
    mutator m = {.seed = seed};
    uint8_t *out = region_alloc(&m.memory, capacity, 1);
    size_t written = 0;
    if (out && below(&m, 12) && begin(&m, data, size)) {
        ONE_OF(&m, changes)(&m);
        written = tree_write(m.model, out, capacity);
        memcpy(data, out, written);
    }
    region_free(&m.memory);
    return written ? written : LLVMFuzzerMutate(data, size, capacity);
}

static void graft(mutator *m, field *scion) {
    const field *source = pick(m, m->scope, ONLY(below(m, 2) ? FIELD_DEFINITION : FIELD_USE));
    uint16_t suffix = (uint16_t)below(m, UINT16_MAX);
    for (field *each = scion; each; each = field_next(each, scion)) {
        if (each->kind != FIELD_USE && each->kind != FIELD_DEFINITION) continue;
        append_to_name(m, each, suffix);
    }
    const field *node = field_child(scion, GRAPH_NODE);
    const field *joint = node ? field_child(node, NODE_INPUT) : NULL;
    if (below(m, 3) == 0) joint = pick(m, scion, ONLY(FIELD_USE));
    if (!source || !joint) return;
    field replaced = *joint, *old_output = field_child(m->graph, GRAPH_OUTPUT);
    /* A value that only the next node reads may be fused. */
    if (old_output && m->scope == m->graph && below(m, 2)) field_remove(old_output);
    for (const field *each = scion->children; each; each = each->next) {
        if (each->kind == FIELD_OUTPUT && m->scope != m->graph) {
            const field *name = field_child(each, PORT_NAME);
            if (name) add_output(m, name);
            continue;
        }
        field *copy =
            field_add_copy(&m->memory, each->kind == FIELD_NODE ? m->scope : m->graph, each);
        if (each->kind == FIELD_NODE) copy->number = node_number(m->scope);
        bool is_replaced = false;
        for (field *name = copy->children; name; name = name->next) {
            if (!same_bytes(name, &replaced)) continue;
            if (name->kind == FIELD_USE) copy_bytes(name, source);
            is_replaced |= name->kind == FIELD_DEFINITION && copy->kind != FIELD_NODE;
        }
        if (is_replaced) field_remove(copy);
    }
}

size_t onnx_graft(const uint8_t *first, size_t first_size, const uint8_t *second,
                  size_t second_size, uint8_t *out, size_t capacity, unsigned seed) {
    mutator m = {.seed = seed};
    field *scion = begin(&m, second, second_size) ? m.graph : NULL;
    size_t written = 0;
    if (scion && begin(&m, first, first_size)) {
        graft(&m, scion);
        written = tree_write(m.model, out, capacity);
    }
    region_free(&m.memory);
    return written;
}
