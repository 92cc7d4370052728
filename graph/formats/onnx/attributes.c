#include "graph/formats/onnx/attributes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const onnx_attribute *onnx_attribute_of(lowering *l, const char *name, onnx_attribute_type type) {
    static const char *const type_names[] = {
        [ONNX_FLOAT] = "a float",
        [ONNX_INT] = "an integer",
        [ONNX_STRING] = "a string",
        [ONNX_TENSOR] = "a tensor",
        [ONNX_FLOATS] = "a list of floats",
        [ONNX_INTS] = "a list of integers",
        [ONNX_STRINGS] = "a list of strings",
        [ONNX_GRAPH] = "a graph",
    };
    onnx_attribute *found = NULL;
    for (onnx_attribute *attribute = l->node->attributes; attribute; attribute = attribute->next) {
        if (strcmp(attribute->name, name) != 0) continue;
        if (found) REFUSE(l, WEIR_CORRUPT, "the attribute '%s' is given twice", name);
        if (attribute->type != type ||
            (type == ONNX_TENSOR && !attribute->tensor && !attribute->given)) {
            REFUSE(l, WEIR_CORRUPT, "the attribute '%s' must be %s", name, type_names[type]);
        }
        found = attribute;
        found->was_read = true;
    }
    return l->status == WEIR_OK ? found : NULL;
}

int64_t onnx_int(lowering *l, const char *name, int64_t fallback) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_INT);
    return attribute ? attribute->integer : fallback;
}

int64_t onnx_required_int(lowering *l, const char *name) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_INT);
    if (attribute) return attribute->integer;
    REFUSE(l, WEIR_CORRUPT, "the attribute '%s' is missing", name);
    return 0;
}

/* Runtimes disagree on what other numbers mean. */
bool onnx_flag(lowering *l, const char *name, bool fallback) {
    int64_t value = onnx_int(l, name, fallback);
    if (value != 0 && value != 1) {
        REFUSE(l, WEIR_CORRUPT, "the attribute '%s' must be 0 or 1, not %" PRId64, name, value);
    }
    return value == 1;
}

float onnx_float(lowering *l, const char *name, float fallback) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_FLOAT);
    return attribute ? attribute->real : fallback;
}

static void count_reading(lowering *l, const onnx_attribute *attribute) {
    if (l->status != WEIR_OK) return;
    l->status = onnx_count_reading(l, attribute->message, NULL, l->graph->fold_budget);
}

static void copy_span(lowering *l, wire_span span, char *text, size_t size) {
    memset(text, 0, size);
    span.end = MIN(span.end, span.begin + size - 1);
    wire_copy(&l->model->file, span, text);
    if (l->status == WEIR_OK) l->status = l->model->file.status;
}

/* Copies as much as fits, and gives the whole length. */
static size_t read_text(lowering *l, const char *name, char *text, size_t size) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_STRING);
    *text = '\0';
    if (!attribute) return 0;
    if (attribute->given)
        return (size_t)snprintf(text, size, "%s", (const char *)attribute->given->data);
    if (span_size(attribute->string)) copy_span(l, attribute->string, text, size);
    return span_size(attribute->string);
}

void onnx_text(lowering *l, const char *name, char *text, size_t size) {
    if (read_text(l, name, text, size) < size) return;
    REFUSE(l, WEIR_UNSUPPORTED, "an attribute '%s' of more than %zu bytes is not supported", name,
           size - 1);
}

int onnx_words(lowering *l, const char *name, onnx_word *words, int capacity) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_STRINGS);
    if (!attribute) return 0;
    count_reading(l, attribute);
    int count = 0;
    wire_field field;
    for (wire_span rest = attribute->message; wire_next(&l->model->file, &rest, &field);) {
        if (field.tag != ONNX_STRINGS_FIELD) continue;
        if (count == capacity) {
            REFUSE(l, WEIR_CORRUPT, "the attribute '%s' has more than %d entries", name, capacity);
            break;
        }
        copy_span(l, field.span, words[count++].text, sizeof words->text);
    }
    return count;
}

int onnx_choice(lowering *l, const char *name, const char *const *choices) {
    char text[64];
    if (read_text(l, name, text, sizeof text) == 0) return 0;
    for (int i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0) return i;
    }
    REFUSE(l, WEIR_CORRUPT, "the attribute '%s' cannot be '%s'", name, text);
    return 0;
}

static size_t read_list(lowering *l, const onnx_attribute *attribute, void *list, size_t capacity) {
    bool floats = attribute->type == ONNX_FLOATS;
    size_t size = floats ? sizeof(float) : sizeof(int64_t);
    const weir_attribute *given = attribute->given;
    if (given) {
        if (capacity && given->count) memcpy(list, given->data, MIN(given->count, capacity) * size);
        return given->count;
    }
    size_t count = wire_numbers(&l->model->file, attribute->message,
                                floats ? ONNX_FLOATS_FIELD : ONNX_INTS_FIELD, list, size, capacity);
    if (l->status == WEIR_OK) l->status = l->model->file.status;
    count_reading(l, attribute);
    return count;
}

bool onnx_ints(lowering *l, const char *name, int64_t *list, int count) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, ONNX_INTS);
    size_t found = attribute ? read_list(l, attribute, list, (size_t)count) : 0;
    if (found && found != (size_t)count) {
        REFUSE(l, WEIR_CORRUPT, "the attribute '%s' has %zu entries, but the input needs %d", name,
               found, count);
    }
    return found && l->status == WEIR_OK;
}

static weir_status read_constant(lowering *l, const onnx_attribute *attribute, graph_value **out) {
    const weir_attribute *given = attribute->given;
    switch (attribute->type) {
    case ONNX_TENSOR:
        if (given) return graph_add_constant(l->graph, &given->shape, given->data, out);
        return onnx_read_tensor(&l->model->file, l->external, attribute->tensor, l->graph, out);
    case ONNX_FLOAT: return graph_add_float(l->graph, attribute->real, out);
    case ONNX_INT:
        return graph_add_constant(l->graph, &(weir_shape){.dtype = WEIR_INT64}, &attribute->integer,
                                  out);
    }
    size_t count = read_list(l, attribute, NULL, 0);
    TRY(l->status);
    weir_shape shape = {.dtype = attribute->type == ONNX_FLOATS ? WEIR_FLOAT32 : WEIR_INT64,
                        .rank = 1,
                        .dims = {(int64_t)count}};
    TRY(graph_add_constant(l->graph, &shape, NULL, out));
    read_list(l, attribute, (*out)->contents, count);
    return l->status;
}

graph_value *onnx_constant(lowering *l, const char *name, onnx_attribute_type type) {
    const onnx_attribute *attribute = onnx_attribute_of(l, name, type);
    if (!attribute) return NULL;
    graph_value *value = &l->placeholder;
    size_t budget = l->graph->fold_budget;
    l->status = read_constant(l, attribute, &value);
    if (l->status == WEIR_OK) l->status = onnx_count_reading(l, attribute->message, value, budget);
    if (l->status != WEIR_OK) error_prefix("attribute '%s'", name);
    return lowering_result(l, value);
}

graph_value *onnx_operand(lowering *l, const char *name, onnx_attribute_type type, int since,
                          int index) {
    if (l->opset >= since) return l->inputs[index];
    if (l->inputs[index]) {
        REFUSE(l, WEIR_CORRUPT, "'%s' is an attribute, not an input, before opset %d", name, since);
    }
    return onnx_constant(l, name, type);
}

int onnx_spatial_rank(lowering *l, int limit) {
    const tensor_desc *x = &l->inputs[0]->desc;
    if (x->rank < 3) {
        REFUSE(l, WEIR_CORRUPT, "the input is %s, but needs a batch, channels and a spatial axis",
               desc_text(x).text);
    } else if (x->rank - 2 > limit) {
        REFUSE(l, WEIR_UNSUPPORTED, "%d spatial axes are past the limit of %d; merge some",
               x->rank - 2, limit);
    }
    return l->status == WEIR_OK ? x->rank - 2 : 0;
}

window_attrs onnx_window(lowering *l, int rank) {
    enum { NOTSET, VALID, SAME_UPPER, SAME_LOWER };
    static const char *const modes[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};
    int mode = onnx_choice(l, "auto_pad", modes);
    window_attrs window = {.strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    if (mode == SAME_UPPER) window.padding = PADDING_SAME_UPPER;
    if (mode == SAME_LOWER) window.padding = PADDING_SAME_LOWER;
    onnx_ints(l, "strides", window.strides, rank);
    onnx_ints(l, "dilations", window.dilations, rank);

    int64_t pads[2 * MAX_SPATIAL_RANK] = {0};
    onnx_ints(l, "pads", pads, 2 * rank);
    for (int i = 0; i < rank; i++) {
        window.pads_begin[i] = pads[i];
        window.pads_end[i] = pads[rank + i];
        if (mode != NOTSET && (pads[i] || pads[rank + i])) {
            REFUSE(l, WEIR_CORRUPT, "'pads' and 'auto_pad' cannot both be given");
        }
    }
    return window;
}

conv_attrs onnx_conv_attrs(lowering *l, const graph_value *weights) {
    int rank = onnx_spatial_rank(l, MAX_SPATIAL_RANK);
    conv_attrs attrs = {.window = onnx_window(l, rank), .groups = onnx_int(l, "group", 1)};
    int64_t size[MAX_SPATIAL_RANK];
    if (onnx_ints(l, "kernel_shape", size, rank) && weights->desc.rank == rank + 2) {
        for (int i = 0; i < rank; i++) {
            if (!dims_differ(size[i], weights->desc.dims[2 + i])) continue;
            REFUSE(l, WEIR_CORRUPT, "'kernel_shape' does not match the weights, %s",
                   desc_text(&weights->desc).text);
        }
    }
    return attrs;
}
