/* Calls of a model's own functions, which are expanded in place. */
#include <string.h>

#include "graph/formats/onnx/lowering.h"
#include "graph/value.h"

/* Each step counts towards the limit on a model's expansion. */
static const onnx_attribute *find_attribute(onnx_model *model, const onnx_attribute *list,
                                            const char *name) {
    int steps = 0;
    for (; list && strcmp(list->name, name) != 0; list = list->next) steps++;
    model->nodes_lowered += (uint64_t)steps / 64;
    return list;
}

/* NULL if neither the caller nor the function gives it. */
static const onnx_attribute *referent_of(onnx_model *model, const onnx_attribute *attribute) {
    if (!attribute->reference) return attribute;
    const onnx_node *caller = model->caller;
    const onnx_attribute *given = find_attribute(model, caller->attributes, attribute->reference);
    return given ? given
                 : find_attribute(model, caller->op->function->defaults, attribute->reference);
}

weir_status onnx_bind_attributes(onnx_model *model, const onnx_node **node) {
    const onnx_attribute *first = (*node)->attributes;
    while (first && !first->reference) first = first->next;
    if (!first) return WEIR_OK;
    if (!model->caller) {
        return fail(WEIR_CORRUPT, "the attribute '%s' refers to a caller's, outside any function",
                    first->name);
    }
    onnx_node *copy = REGION_NEW(&model->memory, onnx_node, 1);
    if (!copy) return fail_no_memory();
    *copy = **node;
    onnx_attribute **end = &copy->attributes;
    for (const onnx_attribute *each = (*node)->attributes; each; each = each->next) {
        const onnx_attribute *referent = referent_of(model, each);
        if (!referent) continue;
        if (referent->reference || (each->reference && referent->graph)) {
            return fail(WEIR_UNSUPPORTED,
                        "passing a graph or a reference to a function, as '%s', is not supported",
                        each->name);
        }
        *end = REGION_NEW(&model->memory, onnx_attribute, 1);
        if (!*end) return fail_no_memory();
        **end = *referent;
        (*end)->name = each->name;
        (*end)->was_read = false;
        end = &(*end)->next;
    }
    *end = NULL;
    *node = copy;
    return WEIR_OK;
}

weir_status onnx_count_reading(lowering *l, wire_span message, const graph_value *made,
                               size_t budget) {
    enum { FREE_READINGS = 4 };
    l->model->bytes_read += span_size(message);
    if (l->model->bytes_read <= FREE_READINGS * l->model->file.size) return WEIR_OK;
    l->graph->fold_budget = budget;
    size_t cost = span_size(message) + (made ? desc_bytes(&made->desc) : 0);
    if (graph_spend_on_folding(l->graph, cost)) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED,
                "the constants that functions and loops repeat are past the limit on folding; "
                "export the model with them as initializers of its graph");
}

graph_value *onnx_lower_function(lowering *l) {
    const onnx_node *node = l->node, *outer_caller = l->model->caller;
    onnx_function *function = node->op->function;
    if (function->is_being_lowered) return REFUSE(l, WEIR_CORRUPT, "the function calls itself");
    /* A function need not use all that it is given. */
    for (onnx_attribute *each = node->attributes; each; each = each->next) each->was_read = true;

    int outer_opset = l->opset;
    if (function->opset) l->opset = (int)function->opset;
    l->model->caller = node;
    function->is_being_lowered = true;
    onnx_lower_inline(l, &function->body, l->inputs, node->input_count, l->outputs,
                      node->output_count);
    function->is_being_lowered = false;
    l->model->caller = outer_caller;
    l->opset = outer_opset;
    return l->outputs[0];
}
