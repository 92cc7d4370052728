/* Field numbers are those of onnx.proto. A failure is kept in the file, and ends every loop. */
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "graph/formats/onnx/model.h"

typedef struct parser {
    onnx_model *model;
    wire_file *file;
    int depth;
} parser;

#define APPEND(first, last, item) (*((last) ? &(last)->next : &(first)) = (item), (last) = (item))

static void *checked(parser *parser, void *allocation) {
    if (!allocation && parser->file->status == WEIR_OK) parser->file->status = fail_no_memory();
    return allocation;
}

static void *allocate(parser *parser, size_t count, size_t size) {
    if (count > (size_t)(ONNX_MAX_ENTRIES - parser->model->entry_count)) {
        wire_fail(parser->file, WEIR_UNSUPPORTED,
                  "the model is past the limit of %d entries (nodes, names, attributes and "
                  "tensors); simplify it or split it",
                  ONNX_MAX_ENTRIES);
        return NULL;
    }
    parser->model->entry_count += (int)count;
    return checked(parser, region_alloc(&parser->model->memory, count, size));
}

#define NEW(parser, type) ((type *)allocate(parser, 1, sizeof(type)))

typedef struct text_buffer {
    char text[ONNX_MAX_TEXT_BYTES + 1];
} text_buffer;

/* Gives "" on failure. */
static const char *read_text(parser *parser, wire_span span, text_buffer *buffer) {
    size_t length = span_size(span);
    if (length > ONNX_MAX_TEXT_BYTES) {
        wire_fail(parser->file, WEIR_UNSUPPORTED,
                  "a name of %zu bytes is past the limit of %d; shorten it", length,
                  ONNX_MAX_TEXT_BYTES);
    }
    wire_copy(parser->file, span, buffer->text);
    if (parser->file->status != WEIR_OK) return "";
    buffer->text[length] = '\0';
    if (strlen(buffer->text) != length) {
        wire_fail(parser->file, WEIR_CORRUPT, "the name or path that begins '%s' has a NUL byte",
                  buffer->text);
    }
    return buffer->text;
}

static const char *keep_text(parser *parser, const char *text) {
    const char *copy = checked(parser, region_string(&parser->model->memory, text, strlen(text)));
    return copy ? copy : "";
}

static const char *parse_text(parser *parser, wire_span span) {
    text_buffer buffer;
    return keep_text(parser, read_text(parser, span, &buffer));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const onnx_name *)a)->text, ((const onnx_name *)b)->text);
}

/* NULL for the empty name. */
static onnx_name *parse_name(parser *parser, wire_span span) {
    text_buffer buffer;
    onnx_name key = {.text = read_text(parser, span, &buffer)};
    if (!*key.text) return NULL;
    onnx_name **found = tfind(&key, &parser->model->name_tree, compare_names);
    if (found) return *found;
    onnx_name *name = NEW(parser, onnx_name);
    if (!name) return NULL;
    name->text = keep_text(parser, key.text);
    checked(parser, tsearch(name, &parser->model->name_tree, compare_names));
    return name;
}

onnx_name *onnx_find_name(const onnx_model *model, const char *text) {
    onnx_name **found = tfind(&(onnx_name){.text = text}, &model->name_tree, compare_names);
    return found ? *found : NULL;
}

const char *onnx_invent_name(onnx_model *model, const char *text) {
    size_t size = strlen(text) + sizeof "_2147483647";
    onnx_name *name = REGION_NEW(&model->memory, onnx_name, 1);
    char *own = region_alloc(&model->memory, size, 1);
    if (!name || !own) return NULL;
    snprintf(own, size, "%s", text);
    while (onnx_find_name(model, own)) snprintf(own, size, "%s_%d", text, ++model->names_invented);
    name->text = own;
    return tsearch(name, &model->name_tree, compare_names) ? own : NULL;
}

static const char *read_domain(parser *parser, wire_span span, text_buffer *buffer) {
    const char *domain = read_text(parser, span, buffer);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

static int compare_operators(const void *first, const void *second) {
    const onnx_operator *a = first, *b = second;
    int order = strcmp(a->type, b->type);
    if (order == 0) order = strcmp(a->domain, b->domain);
    return order ? order : strcmp(a->overload, b->overload);
}

static onnx_operator *parse_operator(parser *parser, wire_span domain, wire_span type,
                                     wire_span overload) {
    onnx_model *model = parser->model;
    text_buffer domain_buffer, type_buffer, overload_buffer;
    onnx_operator key = {.domain = read_domain(parser, domain, &domain_buffer),
                         .type = read_text(parser, type, &type_buffer),
                         .overload = read_text(parser, overload, &overload_buffer)};
    if (!*key.type) wire_fail(parser->file, WEIR_CORRUPT, "a node or a function has no type");
    onnx_operator **found = tfind(&key, &model->operator_tree, compare_operators);
    if (found) return *found;
    onnx_operator *op = NEW(parser, onnx_operator);
    if (!op) return NULL;
    op->domain = keep_text(parser, key.domain);
    op->overload = keep_text(parser, key.overload);
    op->type = keep_text(parser, key.type);
    checked(parser, tsearch(op, &model->operator_tree, compare_operators));
    APPEND(model->first_operator, model->last_operator, op);
    return op;
}

/* The last value of a field of bytes, which is empty if there is none. */
static wire_span find_bytes(parser *parser, wire_span message, uint32_t number) {
    wire_span found = {0};
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == BYTES_FIELD(number)) found = field.span;
    }
    return found;
}

static void parse_external_entry(parser *parser, wire_span message, onnx_tensor *tensor) {
    text_buffer buffer;
    const char *key = read_text(parser, find_bytes(parser, message, 1), &buffer);
    const char **value = strcmp(key, "location") == 0 ? &tensor->location
                         : strcmp(key, "offset") == 0 ? &tensor->offset
                         : strcmp(key, "length") == 0 ? &tensor->length
                                                      : NULL;
    if (value) *value = parse_text(parser, find_bytes(parser, message, 2));
}

static const onnx_tensor *parse_tensor(parser *parser, wire_span message) {
    onnx_tensor *tensor = NEW(parser, onnx_tensor);
    if (!tensor) return NULL;
    tensor->message = message;
    tensor->rank = (int64_t)wire_numbers(parser->file, message, VARINT_FIELD(1), tensor->dims,
                                         sizeof *tensor->dims, WEIR_MAX_RANK);
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        switch (field.tag) {
        case VARINT_FIELD(2): tensor->data_type = (int64_t)field.value; break;
        case BYTES_FIELD(9): tensor->raw_data = field.span; break;
        case BYTES_FIELD(13): parse_external_entry(parser, field.span, tensor); break;
        case VARINT_FIELD(14): tensor->is_external = field.value == 1; break;
        }
    }
    return tensor;
}

static void parse_graph(parser *parser, wire_span message, onnx_graph *graph);

static void parse_subgraph(parser *parser, wire_span message, onnx_attribute *attribute) {
    if (!attribute->graph) attribute->graph = NEW(parser, onnx_graph);
    if (++parser->depth > ONNX_MAX_NESTING) {
        wire_fail(parser->file, WEIR_UNSUPPORTED,
                  "subgraphs nest past the limit of %d; flatten the model", ONNX_MAX_NESTING);
    } else if (attribute->graph) {
        parse_graph(parser, message, attribute->graph);
    }
    parser->depth--;
}

static void parse_attribute(parser *parser, wire_span message, onnx_attribute **list) {
    onnx_attribute *attribute = NEW(parser, onnx_attribute);
    if (!attribute) return;
    *attribute = (onnx_attribute){.name = "", .message = message, .next = *list};
    *list = attribute;
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        switch (field.tag) {
        case BYTES_FIELD(1): attribute->name = parse_text(parser, field.span); break;
        case FLOAT_FIELD(2): memcpy(&attribute->real, &field.value, sizeof(float)); break;
        case VARINT_FIELD(3): attribute->integer = (int64_t)field.value; break;
        case BYTES_FIELD(4): attribute->string = field.span; break;
        case BYTES_FIELD(5):
            if (attribute->tensor) {
                wire_fail(parser->file, WEIR_CORRUPT, "an attribute holds two tensors");
            }
            attribute->tensor = parse_tensor(parser, field.span);
            break;
        case BYTES_FIELD(6): parse_subgraph(parser, field.span, attribute); break;
        case BYTES_FIELD(21): attribute->reference = parse_text(parser, field.span); break;
        case VARINT_FIELD(20): attribute->type = (int64_t)field.value; break;
        }
    }
}

static onnx_name **parse_names(parser *parser, wire_span message, uint32_t number, int *count) {
    size_t capacity = 0;
    wire_field field;
    for (wire_span rest = message; wire_next(parser->file, &rest, &field);) {
        capacity += field.tag == BYTES_FIELD(number);
    }
    onnx_name **names = allocate(parser, capacity, sizeof *names);
    /* The file may have changed since the count. */
    while (names && (size_t)*count < capacity && wire_next(parser->file, &message, &field)) {
        if (field.tag == BYTES_FIELD(number)) names[(*count)++] = parse_name(parser, field.span);
    }
    return names;
}

static void parse_node(parser *parser, wire_span message, onnx_graph *graph) {
    onnx_node *node = NEW(parser, onnx_node);
    if (!node) return;
    APPEND(graph->first_node, graph->last_node, node);
    node->message = message;
    node->inputs = parse_names(parser, message, 1, &node->input_count);
    node->outputs = parse_names(parser, message, 2, &node->output_count);
    node->name = parse_text(parser, find_bytes(parser, message, 3));
    if (!*node->name && node->output_count && node->outputs[0]) node->name = node->outputs[0]->text;

    node->op = parse_operator(parser, find_bytes(parser, message, 7),
                              find_bytes(parser, message, 4), find_bytes(parser, message, 8));
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == BYTES_FIELD(5)) parse_attribute(parser, field.span, &node->attributes);
    }
}

static void parse_dimension(parser *parser, wire_span message, onnx_port *port) {
    int64_t axis = port->rank++;
    if (axis >= WEIR_MAX_RANK) return;
    port->dims[axis] = -1;
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == VARINT_FIELD(1)) {
            port->dims[axis] = (int64_t)field.value;
            port->dim_names[axis] = NULL;
        } else if (field.tag == BYTES_FIELD(2)) {
            port->dims[axis] = -1;
            port->dim_names[axis] = parse_name(parser, field.span);
        }
    }
}

typedef void port_parser(parser *parser, wire_span message, onnx_port *port);

static void parse_each(parser *parser, wire_span message, uint32_t number, port_parser *parse,
                       onnx_port *port) {
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == BYTES_FIELD(number)) parse(parser, field.span, port);
    }
}

static void parse_tensor_type(parser *parser, wire_span message, onnx_port *port) {
    port->is_tensor = true;
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == VARINT_FIELD(1)) {
            port->data_type = (int64_t)field.value;
        } else if (field.tag == BYTES_FIELD(2)) {
            port->has_shape = true;
            parse_each(parser, field.span, 1, parse_dimension, port);
        }
    }
}

static void parse_type(parser *parser, wire_span message, onnx_port *port) {
    parse_each(parser, message, 1, parse_tensor_type, port);
}

static void parse_value_info(parser *parser, wire_span message, onnx_port *port) {
    port->name = parse_name(parser, find_bytes(parser, message, 1));
    parse_each(parser, message, 2, parse_type, port);
}

static void parse_initializer(parser *parser, wire_span message, onnx_port *port) {
    port->name = parse_name(parser, find_bytes(parser, message, 8));
    port->initializer = parse_tensor(parser, message);
}

static void parse_port(parser *parser, wire_span message, port_parser *parse, onnx_ports *list) {
    onnx_port *port = NEW(parser, onnx_port);
    if (!port) return;
    APPEND(list->first, list->last, port);
    parse(parser, message, port);
    if (!port->name) {
        wire_fail(parser->file, WEIR_CORRUPT, "an input, output or initializer has no name");
    }
}

static void parse_graph(parser *parser, wire_span message, onnx_graph *graph) {
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        wire_span part = field.span;
        switch (field.tag) {
        case BYTES_FIELD(1): parse_node(parser, part, graph); break;
        case BYTES_FIELD(5):
            parse_port(parser, part, parse_initializer, &graph->initializers);
            break;
        case BYTES_FIELD(11): parse_port(parser, part, parse_value_info, &graph->inputs); break;
        case BYTES_FIELD(12): parse_port(parser, part, parse_value_info, &graph->outputs); break;
        case BYTES_FIELD(15): parser->model->has_sparse_initializers = true; break;
        }
    }
}

static void parse_opset_import(parser *parser, wire_span message, int64_t *opset) {
    text_buffer buffer;
    if (*read_domain(parser, find_bytes(parser, message, 1), &buffer)) return;
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        if (field.tag == VARINT_FIELD(2)) *opset = (int64_t)field.value;
    }
}

static void parse_bare_name(parser *parser, wire_span text, onnx_port *port) {
    port->name = parse_name(parser, text);
}

static void parse_function(parser *parser, wire_span message) {
    onnx_operator *op =
        parse_operator(parser, find_bytes(parser, message, 10), find_bytes(parser, message, 1),
                       find_bytes(parser, message, 13));
    onnx_function *function = NEW(parser, onnx_function);
    if (!op || !function) return;
    if (op->function)
        wire_fail(parser->file, WEIR_CORRUPT, "the function '%s' is defined twice", op->type);
    op->function = function;
    onnx_graph *body = &function->body;
    for (wire_field field; wire_next(parser->file, &message, &field);) {
        switch (field.tag) {
        case BYTES_FIELD(4): parse_port(parser, field.span, parse_bare_name, &body->inputs); break;
        case BYTES_FIELD(5): parse_port(parser, field.span, parse_bare_name, &body->outputs); break;
        case BYTES_FIELD(7): parse_node(parser, field.span, body); break;
        case BYTES_FIELD(9): parse_opset_import(parser, field.span, &function->opset); break;
        case BYTES_FIELD(11): parse_attribute(parser, field.span, &function->defaults); break;
        }
    }
}

weir_status onnx_parse(onnx_model *model) {
    parser parser = {.model = model, .file = &model->file};
    wire_span message = {0, model->file.size};
    for (wire_field field; wire_next(parser.file, &message, &field);) {
        switch (field.tag) {
        case BYTES_FIELD(7):
            model->has_graph = true;
            parse_graph(&parser, field.span, &model->graph);
            break;
        case BYTES_FIELD(8): parse_opset_import(&parser, field.span, &model->opset); break;
        case BYTES_FIELD(25): parse_function(&parser, field.span); break;
        }
    }
    if (!model->has_graph) {
        wire_fail(parser.file, WEIR_CORRUPT, "the file has no graph, so it may be truncated");
    }
    return model->file.status;
}

static void leave_to_region(void *entry) {
    (void)entry;
}

void onnx_model_free(onnx_model *model) {
    tdestroy(model->name_tree, leave_to_region);
    tdestroy(model->operator_tree, leave_to_region);
    region_free(&model->memory);
}
