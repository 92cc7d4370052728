/* Nodes whose operator the user has registered, under the name in `op_type`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/custom.h"
#include "graph/formats/mxnet/lowering.h"
#include "graph/formats/training.h"
#include "kernels/custom/registry.h"

#define TYPE_KEY "op_type"
#define LABEL_ENDING "label"

static weir_status check_registered(const mxnet_node *node) {
    const mxnet_attribute *type = mxnet_find_attribute(node, TYPE_KEY);
    if (!type) return fail(WEIR_CORRUPT, "the attribute '" TYPE_KEY "' is missing");
    const weir_custom_operator *op;
    TRY(custom_acquire(type->value, &op));
    custom_release(op);
    return WEIR_OK;
}

/* Every attribute but the type, as bytes. The caller frees them; NULL means no memory. */
static weir_attribute *list_attributes(const mxnet_node *node) {
    weir_attribute *list = calloc((size_t)node->attribute_count, sizeof *list), *end = list;
    for (int i = 0; list && i < node->attribute_count; i++) {
        const mxnet_attribute *each = &node->attributes[i];
        if (strcmp(each->name, TYPE_KEY) == 0) continue;
        *end++ =
            (weir_attribute){each->name, WEIR_ATTRIBUTE_BYTES, each->value, .count = each->size};
    }
    return list;
}

/* With a NULL `graph` the node is the caller's. */
static weir_status create_node(graph *graph, const mxnet_node *node, custom_node **out) {
    TRY(check_registered(node));
    const char *type = mxnet_find_attribute(node, TYPE_KEY)->value;
    weir_attribute *attributes = list_attributes(node);
    if (!attributes) return fail_no_memory();
    size_t count = (size_t)node->attribute_count - 1;
    weir_status status = graph
                             ? graph_create_custom(graph, type, node->name, attributes, count, out)
                             : custom_node_create(type, node->name, attributes, count, out);
    free(attributes);
    return status;
}

/* The names that a symbol's description gives, which knows no operator, are accepted too. */
static weir_status find_output(const mxnet_node *node, const char *suffix, int *out) {
    custom_node *custom;
    TRY(create_node(NULL, node, &custom));
    for (int i = 0; i < custom->counts.outputs; i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "output%.0d", i);
        if (strcmp(suffix, custom->given.names.outputs[i]) == 0 ||
            (*out < 0 && strcmp(suffix, numbered) == 0)) {
            *out = i;
        }
    }
    custom_node_destroy(custom);
    return WEIR_OK;
}

static bool is_label(const char *name) {
    size_t length = strlen(name), ending = strlen(LABEL_ENDING);
    return length >= ending && strcmp(name + length - ending, LABEL_ENDING) == 0;
}

static weir_status fail_for_missing(const char *variable, const char *role) {
    return fail(WEIR_INVALID_ARGUMENT, "'%.200s' has no value; %s", variable, role);
}

/* Before 0.9 a graph did not list states, though the arrays had them. */
static weir_status find_unlisted_state(lowering *l, const char *state, graph_value **out) {
    size_t size = strlen(l->node_name) + strlen(state) + 2;
    char *name = malloc(size);
    if (!name) return fail_no_memory();
    snprintf(name, size, "%s_%s", l->node_name, state);
    *out = mxnet_stored_value(l, name);
    weir_status status =
        *out ? l->status : fail_for_missing(name, "store this state in the arrays");
    free(name);
    return status;
}

/* A label may be missing, as it is for MXNet's own losses. */
static weir_status gather_operands(lowering *l, const custom_node *custom, graph_value **operands) {
    int listed = l->mxnet->node->input_count;
    TRY(custom_check_operand_count(custom, (size_t)listed));
    for (int i = 0; i < listed; i++) {
        operands[i] = l->inputs[i];
        const char *name = mxnet_input_name(l, i);
        if (l->training && operands[i] && i >= custom->counts.inputs) {
            operands[i] = training_as_state(l, operands[i], name);
            TRY(l->status);
        }
        if (operands[i] || (i < custom->counts.inputs && is_label(name))) continue;
        return fail_for_missing(name, i < custom->counts.inputs
                                          ? "make it an input, or store it in the arrays"
                                          : "store this state in the arrays");
    }
    for (int i = listed; i < custom->counts.inputs + custom->counts.states; i++) {
        TRY(find_unlisted_state(l, custom_operand_name(custom, i), &operands[i]));
    }
    return WEIR_OK;
}

static weir_status add_node(lowering *l, region *scratch) {
    custom_node *custom;
    TRY(create_node(l->graph, l->mxnet->node, &custom));
    int count = custom->counts.inputs + custom->counts.states;
    if (l->mxnet->output_count > custom->counts.outputs) {
        return fail(WEIR_INVALID_ARGUMENT, "output %d is read, but the operator has %d outputs",
                    l->mxnet->output_count - 1, custom->counts.outputs);
    }
    graph_value **operands = REGION_NEW(scratch, graph_value *, (size_t)count);
    graph_value **outputs = REGION_NEW(scratch, graph_value *, (size_t)custom->counts.outputs);
    if (!operands || !outputs) return fail_no_memory();
    TRY(gather_operands(l, custom, operands));
    TRY(graph_add_custom(l->graph, custom, operands, count, outputs));
    for (int i = 0; i < l->mxnet->output_count; i++) l->outputs[i] = outputs[i];
    return WEIR_OK;
}

static graph_value *lower_custom(lowering *l) {
    region scratch = {0};
    l->status = add_node(l, &scratch);
    region_free(&scratch);
    return lowering_result(l, l->outputs[0]);
}

const mxnet_row mxnet_custom_rows[] = {
    {"Custom", 0, 2 * WEIR_MAX_CUSTOM_OPERANDS, lower_custom, .takes_missing = true,
     .check = check_registered, .find_output = find_output},
    {0},
};
