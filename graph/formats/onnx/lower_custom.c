/* Nodes of other domains, for which the user has registered an operator. */
#include <stdio.h>

#include "graph/custom.h"
#include "graph/formats/onnx/lowering.h"
#include "graph/formats/training.h"
#include "graph/value.h"
#include "kernels/custom/registry.h"

typedef struct full_name {
    char text[2 * ONNX_MAX_TEXT_BYTES + 2];
} full_name;

static full_name full_name_of(const onnx_operator *op) {
    full_name name;
    if (strcmp(op->domain, ONNX_BARE_DOMAIN) == 0) {
        snprintf(name.text, sizeof name.text, "%s", op->type);
    } else {
        snprintf(name.text, sizeof name.text, "%s.%s", op->domain, op->type);
    }
    return name;
}

static weir_status read_string(const lowering *l, const onnx_attribute *from, weir_attribute *out) {
    out->type = WEIR_ATTRIBUTE_BYTES;
    out->count = span_size(from->string);
    void *bytes = region_alloc(&l->model->memory, out->count, 1);
    if (!bytes) return fail_no_memory();
    if (out->count) wire_copy(&l->model->file, from->string, bytes);
    out->data = bytes;
    return l->model->file.status;
}

/* Numbers pass through constants, which nothing uses and so are freed after the node. */
static weir_status read_attribute(lowering *l, onnx_attribute *from, weir_attribute *out) {
    *out = (weir_attribute){.name = from->name};
    from->was_read = true;
    if (from->type == ONNX_STRING) return read_string(l, from, out);
    if (from->type < ONNX_FLOAT || from->type > ONNX_INTS || from->type == ONNX_GRAPH) {
        return fail(WEIR_UNSUPPORTED,
                    "the attribute '%s' is not a number, a list of numbers, a string or a tensor",
                    from->name);
    }
    const graph_value *value = onnx_constant(l, from->name, (onnx_attribute_type)from->type);
    TRY(l->status);
    out->type = (weir_attribute_type)from->type;
    out->data = value->contents;
    out->count = (size_t)desc_count(&value->desc);
    out->shape = desc_to_shape(&value->desc);
    return WEIR_OK;
}

static weir_status create_node(lowering *l, custom_node **out) {
    size_t count = 0;
    for (const onnx_attribute *each = l->node->attributes; each; each = each->next) count++;
    if (count > WEIR_MAX_CUSTOM_OPERANDS) {
        return fail(WEIR_UNSUPPORTED, "%zu attributes are past the limit of %d", count,
                    WEIR_MAX_CUSTOM_OPERANDS);
    }
    weir_attribute *attributes = REGION_NEW(&l->model->memory, weir_attribute, count);
    if (!attributes) return fail_no_memory();
    weir_attribute *place =
        attributes + count; /* The list is in the reverse of the file's order. */
    for (onnx_attribute *each = l->node->attributes; each; each = each->next) {
        TRY(read_attribute(l, each, --place));
    }
    return graph_create_custom(l->graph, full_name_of(l->node->op).text, l->node_name, attributes,
                               count, out);
}

/* A trained state is written back as an initializer, so one that is none gets a name for that. */
static weir_status name_state(lowering *l, onnx_node *source, const graph_node *added, int index) {
    onnx_name *given = index < source->input_count ? source->inputs[index] : NULL;
    if (given && (given->initializer || given->weight)) {
        given->is_state = true;
        return WEIR_OK;
    }
    if (!source->states) {
        source->states = REGION_NEW(&l->model->memory, const char *, (size_t)added->input_count);
    }
    if (!source->states) return fail_no_memory();
    char text[256];
    snprintf(text, sizeof text, "%.100s_%.100s", source->name,
             custom_operand_name(added->attrs.custom, index));
    if (!source->states[index]) source->states[index] = onnx_invent_name(l->model, text);
    const char *name = source->states[index];
    if (name) name = region_string(&l->graph->memory, name, strlen(name));
    added->inputs[index]->name = name;
    source->lowered = added;
    return name ? WEIR_OK : fail_no_memory();
}

static weir_status name_states(lowering *l, const graph_node *added) {
    for (int i = added->attrs.custom->counts.inputs; i < added->input_count; i++) {
        if (l->model->depth) {
            return fail(WEIR_UNSUPPORTED, "an operator with states cannot be trained inside a "
                                          "function or a subgraph; inline it");
        }
        TRY(name_state(l, (onnx_node *)l->node, added, i));
    }
    return WEIR_OK;
}

/* ONNX lets a node leave off inputs and outputs at the end. */
static weir_status add_node(lowering *l) {
    custom_node *node;
    TRY(create_node(l, &node));
    if (l->node->output_count > node->counts.outputs) {
        return fail(WEIR_INVALID_ARGUMENT, "it has %d outputs, but the operator has %d",
                    l->node->output_count, node->counts.outputs);
    }
    int count = MAX(l->node->input_count, node->counts.inputs);
    graph_value **inputs = REGION_NEW(&l->model->memory, graph_value *, (size_t)count);
    graph_value **outputs =
        REGION_NEW(&l->model->memory, graph_value *, (size_t)node->counts.outputs);
    if (!inputs || !outputs) return fail_no_memory();
    for (int i = 0; i < l->node->input_count; i++) {
        bool is_trained_state = l->training && i >= node->counts.inputs && l->inputs[i];
        inputs[i] = is_trained_state ? training_as_state(l, l->inputs[i], l->node->inputs[i]->text)
                                     : l->inputs[i];
    }
    TRY(l->status);
    TRY(graph_add_custom(l->graph, node, inputs, count, outputs));
    for (int i = 0; i < l->node->output_count; i++) l->outputs[i] = outputs[i];
    return l->training ? name_states(l, outputs[0]->producer) : WEIR_OK;
}

static graph_value *lower_custom(lowering *l) {
    l->status = add_node(l);
    l->model->custom_refused = l->status != WEIR_OK;
    return lowering_result(l, l->outputs[0]);
}

const lowering_row onnx_custom_row = {"", 0, 2 * WEIR_MAX_CUSTOM_OPERANDS, .lower = lower_custom};

bool onnx_is_registered(const onnx_operator *op) {
    return custom_is_registered(full_name_of(op).text);
}
