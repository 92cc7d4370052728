#include "graph/formats/onnx/recording.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "graph/formats/onnx.h"
#include "graph/formats/onnx/model.h"
#include "graph/formats/onnx/wire_writer.h"
#include "graph/value.h"
#include "kernels/custom/node.h"

/* A built node means what it does in the newest opset. Other runtimes lag behind that, so the model
 * names the oldest in which its operators mean the same. */
#define USUAL_OPSET 21
#define IR_VERSION 10
static const struct {
    const char *type;
    int opset;
} later_operators[] = {
    {"Attention", 24},       {"BitCast", 26},         {"CausalConvWithState", 27},
    {"CumProd", 26},         {"LinearAttention", 27}, {"RMSNormalization", 23},
    {"RotaryEmbedding", 23}, {"Swish", 24},           {"TensorScatter", 24},
};

typedef struct recorded_node {
    const char *op, *name;
    size_t *inputs;
    size_t input_count, first_output, output_count;
    const char *attributes; /* As the fields of a NodeProto. */
    size_t attribute_bytes;
    const graph_node *custom;
    struct recorded_node *next;
} recorded_node;

typedef struct recorded_name {
    const char *text;
    size_t value;
    struct recorded_name *next;
} recorded_name;

static const char *keep(region *memory, const char *text) {
    return region_string(memory, text, strlen(text));
}

static void put_tensor(byte_buffer *out, int field, const char *name, const weir_shape *shape,
                       const void *elements) {
    size_t start = out->size;
    tensor_desc desc = desc_from_shape(shape);
    wire_put_tensor_head(out, name, shape);
    wire_put_bytes(out, TENSOR_RAW_DATA, elements, desc_bytes(&desc));
    wire_enclose(out, field, start);
}

static void put_attribute(byte_buffer *out, const weir_attribute *given) {
    enum { NAME = 1, FLOAT, INT, STRING, TENSOR, FLOATS = 7, INTS, TYPE = 20 };
    size_t start = out->size;
    bool is_float = given->type == WEIR_ATTRIBUTE_FLOAT || given->type == WEIR_ATTRIBUTE_FLOATS;
    bool is_list = given->type == WEIR_ATTRIBUTE_FLOATS || given->type == WEIR_ATTRIBUTE_INTS;
    wire_put_text(out, NAME, given->name);
    wire_put_number(out, TYPE, given->type == WEIR_ATTRIBUTE_BYTES ? ONNX_STRING : given->type);
    switch (given->type) {
    case WEIR_ATTRIBUTE_STRING: wire_put_text(out, STRING, given->data); break;
    case WEIR_ATTRIBUTE_BYTES: wire_put_bytes(out, STRING, given->data, given->count); break;
    case WEIR_ATTRIBUTE_TENSOR: put_tensor(out, TENSOR, NULL, &given->shape, given->data); break;
    default:
        for (size_t i = 0; i < (is_list ? given->count : 1); i++) {
            float real;
            uint64_t integer;
            if (is_float) {
                memcpy(&real, (const char *)given->data + i * sizeof real, sizeof real);
                wire_put_float(out, is_list ? FLOATS : FLOAT, real);
            } else {
                memcpy(&integer, (const char *)given->data + i * sizeof integer, sizeof integer);
                wire_put_number(out, is_list ? INTS : INT, integer);
            }
        }
    }
    wire_enclose(out, NODE_ATTRIBUTE, start);
}

weir_status recording_add_node(onnx_recording *recording, const weir_node *node,
                               weir_value first_value, size_t first_output, size_t output_count,
                               const graph_node *custom) {
    region *memory = &recording->memory;
    recorded_node *added = REGION_NEW(memory, recorded_node, 1);
    if (!added) return fail_no_memory();
    *added = (recorded_node){keep(memory, node->op),
                             keep(memory, node->name),
                             REGION_NEW(memory, size_t, node->input_count),
                             node->input_count,
                             first_output,
                             output_count,
                             .custom = custom};
    byte_buffer fields = {0};
    for (size_t i = 0; i < node->attribute_count; i++) put_attribute(&fields, &node->attributes[i]);
    if (!fields.out_of_memory) {
        added->attributes = region_string(memory, fields.size ? fields.bytes : "", fields.size);
        added->attribute_bytes = fields.size;
    }
    free(fields.bytes);
    if (!added->op || !added->name || !added->inputs || !added->attributes) return fail_no_memory();
    for (size_t i = 0; i < node->input_count; i++) {
        added->inputs[i] = node->inputs[i] ? (size_t)(node->inputs[i] - first_value) : NO_VALUE;
    }
    *(recording->last_node ? &recording->last_node->next : &recording->first_node) = added;
    recording->last_node = added;
    return WEIR_OK;
}

static weir_status add_name(region *memory, recorded_name **list, const char *text, size_t value) {
    recorded_name *added = REGION_NEW(memory, recorded_name, 1);
    if (!added) return fail_no_memory();
    *added = (recorded_name){keep(memory, text), value, *list};
    if (!added->text) return fail_no_memory();
    *list = added;
    return WEIR_OK;
}

weir_status recording_add_weight(onnx_recording *recording, const char *name, size_t value) {
    TRY(add_name(&recording->memory, &recording->weights, name, value));
    recording->weight_count++;
    return WEIR_OK;
}

weir_status recording_add_output(onnx_recording *recording, const char *name, size_t value) {
    return add_name(&recording->memory, &recording->outputs, name, value);
}

void recording_drop_output(onnx_recording *recording) {
    recording->outputs = recording->outputs->next;
}

bool recording_has_weight(const onnx_recording *recording, const char *name) {
    for (const recorded_name *each = recording->weights; each; each = each->next) {
        if (strcmp(each->text, name) == 0) return true;
    }
    return false;
}

typedef struct serializer {
    const onnx_recording *recording;
    const graph *graph;
    graph_value *const *values;
    size_t value_count;
    region memory;
    const char **names; /* Of the values. */
    bool *is_result;
    void *value_names, *node_names, *domains; /* Sets of text. */
    byte_buffer out;
} serializer;

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

/* False if the set had it. A lack of memory is noted in the output. */
static bool insert(serializer *s, void **set, const char *text) {
    if (tfind(text, set, compare_texts)) return false;
    if (!tsearch(text, set, compare_texts)) s->out.out_of_memory = true;
    return true;
}

/* "FIRST" or "FIRST_SECOND", with numbers after it until it is new to the set. */
static const char *invent_name(serializer *s, void **set, const char *first, const char *second,
                               size_t number) {
    char text[ONNX_MAX_TEXT_BYTES];
    size_t length = (size_t)snprintf(text, sizeof text, "%.2000s%s%.2000s", first,
                                     second ? "_" : "", second ? second : "");
    while (!*text || tfind(text, set, compare_texts))
        snprintf(text + length, sizeof text - length, "_%zu", number++);
    const char *name = keep(&s->memory, text);
    if (!name) s->out.out_of_memory = true;
    if (name) insert(s, set, name);
    return name ? name : "";
}

static weir_status name_ports(serializer *s) {
    for (const recorded_name *each = s->recording->weights; each; each = each->next) {
        insert(s, &s->value_names, s->names[each->value] = each->text);
    }
    for (size_t i = 0; i < s->value_count; i++) {
        if (s->is_result[i] || s->values[i]->kind != VALUE_INPUT) continue;
        insert(s, &s->value_names, s->names[i] = s->values[i]->name);
    }
    for (const recorded_name *each = s->recording->outputs; each; each = each->next) {
        const char **own = &s->names[each->value];
        if (!insert(s, &s->value_names, each->text) && (!*own || strcmp(*own, each->text) != 0)) {
            return fail(WEIR_INVALID_ARGUMENT,
                        "the output \"%.200s\" has the name of an input or a weight; rename it",
                        each->text);
        }
        if (!*own && s->is_result[each->value]) *own = each->text;
    }
    return WEIR_OK;
}

static weir_status name_values(serializer *s) {
    s->names = REGION_NEW(&s->memory, const char *, s->value_count);
    s->is_result = REGION_NEW(&s->memory, bool, s->value_count);
    if (!s->names || !s->is_result) return fail_no_memory();
    for (const recorded_node *node = s->recording->first_node; node; node = node->next) {
        memset(s->is_result + node->first_output, true, node->output_count);
    }
    TRY(name_ports(s));
    for (const recorded_node *node = s->recording->first_node; node; node = node->next) {
        const custom_node *custom = node->custom ? node->custom->attrs.custom : NULL;
        for (int i = custom ? custom->counts.inputs : 0; custom && i < (int)node->input_count;
             i++) {
            size_t state = node->inputs[i];
            if (state == NO_VALUE || s->names[state]) continue;
            s->names[state] =
                invent_name(s, &s->value_names, node->name, custom_operand_name(custom, i), state);
        }
    }
    for (size_t i = 0; i < s->value_count; i++) {
        const char *kind = s->is_result[i] ? "value" : "constant";
        if (!s->names[i]) s->names[i] = invent_name(s, &s->value_names, kind, NULL, i);
    }
    return WEIR_OK;
}

/* The domain of a custom operator, whose own name `type` receives. */
static const char *split_name(serializer *s, const char *op, const char **type) {
    const char *dot = strrchr(op, '.');
    *type = op;
    if (!dot || dot == op || !dot[1]) return ONNX_BARE_DOMAIN;
    const char *domain = region_string(&s->memory, op, (size_t)(dot - op));
    if (!domain) s->out.out_of_memory = true;
    if (!domain || strcmp(domain, "ai.onnx") == 0) return ONNX_BARE_DOMAIN;
    *type = dot + 1;
    return domain;
}

static void put_node(serializer *s, const recorded_node *node) {
    byte_buffer *out = &s->out;
    size_t start = out->size;
    for (size_t i = 0; i < node->input_count; i++) {
        wire_put_text(out, NODE_INPUT,
                      node->inputs[i] == NO_VALUE ? "" : s->names[node->inputs[i]]);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        wire_put_text(out, NODE_OUTPUT, s->names[node->first_output + i]);
    }
    wire_put_text(out, NODE_NAME,
                  invent_name(s, &s->node_names, node->name, NULL, node->first_output));
    const char *type = node->op;
    if (node->custom) wire_put_text(out, NODE_DOMAIN, split_name(s, node->op, &type));
    wire_put_text(out, NODE_TYPE, type);
    buffer_add(out, node->attributes, node->attribute_bytes);
    wire_enclose(out, GRAPH_NODE, start);
}

static void put_port(byte_buffer *out, int field, const graph_port *port) {
    enum { NAME = 1, TYPE = 2, TENSOR = 1, ELEMENT = 1, SHAPE = 2, DIM = 1, SIZE = 1, SYMBOL = 2 };
    const tensor_desc *desc = &port->value->desc;
    size_t start = out->size;
    wire_put_text(out, NAME, port->name);
    size_t type = out->size;
    wire_put_number(out, ELEMENT, desc->dtype);
    size_t shape = out->size;
    for (int axis = 0; axis < desc->rank; axis++) {
        size_t dim = out->size;
        if (dim_is_known(desc->dims[axis])) {
            wire_put_number(out, SIZE, (uint64_t)desc->dims[axis]);
        } else if (port->dim_names[axis]) {
            wire_put_text(out, SYMBOL, port->dim_names[axis]);
        }
        wire_enclose(out, DIM, dim);
    }
    wire_enclose(out, SHAPE, shape);
    wire_enclose(out, TENSOR, type);
    wire_enclose(out, TYPE, type);
    wire_enclose(out, field, start);
}

static void put_graph(serializer *s) {
    byte_buffer *out = &s->out;
    for (const recorded_node *node = s->recording->first_node; node; node = node->next)
        put_node(s, node);
    for (const recorded_name *each = s->recording->outputs; each; each = each->next) {
        if (strcmp(s->names[each->value], each->text) == 0) continue;
        size_t start = out->size;
        wire_put_text(out, NODE_INPUT, s->names[each->value]);
        wire_put_text(out, NODE_OUTPUT, each->text);
        wire_put_text(out, NODE_TYPE, "Identity");
        wire_enclose(out, GRAPH_NODE, start);
    }
    wire_put_text(out, GRAPH_NAME, "weir");
    for (size_t i = 0; i < s->value_count; i++) {
        if (s->is_result[i] || s->values[i]->kind != VALUE_CONSTANT) continue;
        weir_shape shape = desc_to_shape(&s->values[i]->desc);
        put_tensor(out, GRAPH_INITIALIZER, s->names[i], &shape, s->values[i]->contents);
    }
    for (int i = 0; i < s->graph->input_count; i++)
        put_port(out, GRAPH_INPUT, &s->graph->inputs[i]);
    for (int i = 0; i < s->graph->output_count; i++)
        put_port(out, GRAPH_OUTPUT, &s->graph->outputs[i]);
}

static void put_opset(byte_buffer *out, const char *domain, int version) {
    size_t start = out->size;
    wire_put_text(out, 1, domain);
    wire_put_number(out, 2, (uint64_t)version);
    wire_enclose(out, MODEL_OPSET, start);
}

static void put_opsets(serializer *s) {
    int opset = USUAL_OPSET;
    for (const recorded_node *node = s->recording->first_node; node; node = node->next) {
        const char *type, *domain = node->custom ? split_name(s, node->op, &type) : NULL;
        if (domain && insert(s, &s->domains, domain)) put_opset(&s->out, domain, 1);
        for (size_t i = 0; i < COUNT_OF(later_operators); i++) {
            if (strcmp(node->op, later_operators[i].type) == 0)
                opset = MAX(opset, later_operators[i].opset);
        }
    }
    put_opset(&s->out, "", opset);
}

static weir_status serialize_and_load(serializer *s, const frozen_names *frozen, trainable **out) {
    TRY(name_values(s));
    wire_put_number(&s->out, MODEL_IR_VERSION, IR_VERSION);
    wire_put_text(&s->out, MODEL_PRODUCER, "weir");
    size_t start = s->out.size;
    put_graph(s);
    wire_enclose(&s->out, MODEL_GRAPH, start);
    put_opsets(s);
    TRY(buffer_status(&s->out));

    const char **weights = REGION_NEW(&s->memory, const char *, s->recording->weight_count + 1);
    if (!weights) return fail_no_memory();
    const char **place = weights + s->recording->weight_count;
    for (const recorded_name *each = s->recording->weights; each; each = each->next)
        *--place = each->text;
    return onnx_load_built(s->out.bytes, s->out.size, weights, frozen, out);
}

static void leave_to_region(void *text) {
    (void)text;
}

weir_status recording_make_trainable(const onnx_recording *recording, const graph *graph,
                                     graph_value *const *values, size_t value_count,
                                     const frozen_names *frozen, trainable **out) {
    serializer s = {recording, graph, values, .value_count = value_count};
    weir_status status = serialize_and_load(&s, frozen, out);
    tdestroy(s.value_names, leave_to_region);
    tdestroy(s.node_names, leave_to_region);
    tdestroy(s.domains, leave_to_region);
    region_free(&s.memory);
    free(s.out.bytes);
    return status;
}
