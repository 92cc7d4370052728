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
    snprintf(name.text, sizeof name.text, "%s.%s", op->domain, op->type);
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
        bool may_be_weight = l->training && i >= node->counts.inputs;
        inputs[i] = may_be_weight ? training_as_state(l, l->inputs[i]) : l->inputs[i];
    }
    TRY(l->status);
    TRY(graph_add_custom(l->graph, node, inputs, count, outputs));
    for (int i = 0; i < l->node->output_count; i++) l->outputs[i] = outputs[i];
    return WEIR_OK;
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
