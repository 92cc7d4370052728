#include "graph/formats/onnx/weights.h"

#include <string.h>

#include "graph/formats/onnx/lowering.h"
#include "kernels/element.h"

#define INPUT(index) (1u << (index))
#define INPUTS_FROM(index) (~0u << (index))

/* Any other input is an operand. Integer settings need no entry, as no weight is an integer. */
static const struct operator_roles {
    const char *type;
    unsigned parameters, statistics, settings, unread;
    bool only_moves; /* Input 0 has all the roles of the result. */
} operators[] = {
    {"Attention", .settings = INPUTS_FROM(3)},
    {"BatchNormalization", .parameters = INPUT(1) | INPUT(2), .statistics = INPUTS_FROM(3)},
    {"Cast", .only_moves = true},
    {"CastLike", .unread = INPUT(1), .only_moves = true},
    {"Clip", .settings = INPUTS_FROM(1)},
    {"Conv", .parameters = INPUTS_FROM(1)},
    {"ConvTranspose", .parameters = INPUTS_FROM(1)},
    {"DequantizeLinear", .settings = INPUTS_FROM(1)},
    {"Dropout", .settings = INPUTS_FROM(1)},
    {"Expand", .only_moves = true},
    {"Gemm", .parameters = INPUTS_FROM(0)},
    {"GroupNormalization", .parameters = INPUTS_FROM(1)},
    {"Identity", .only_moves = true},
    {"InstanceNormalization", .parameters = INPUTS_FROM(1)},
    {"LayerNormalization", .parameters = INPUTS_FROM(1)},
    {"MatMul", .parameters = INPUTS_FROM(0)},
    {"NonMaxSuppression", .settings = INPUTS_FROM(2)},
    {"OneHot", .settings = INPUTS_FROM(0)},
    {"PRelu", .parameters = INPUT(1)},
    {"Pad", .settings = INPUTS_FROM(1)},
    {"Pow", .settings = INPUT(1)},
    {"QLinearConv", .settings = INPUTS_FROM(0)},
    {"QLinearMatMul", .settings = INPUTS_FROM(0)},
    {"QuantizeLinear", .settings = INPUTS_FROM(1)},
    {"RMSNormalization", .parameters = INPUT(1)},
    {"Range", .settings = INPUTS_FROM(0)},
    {"Reshape", .settings = INPUT(1), .only_moves = true},
    {"Resize", .settings = INPUTS_FROM(1)},
    {"RotaryEmbedding", .settings = INPUTS_FROM(1)},
    {"STFT", .settings = INPUTS_FROM(1)},
    {"Shape", .unread = INPUT(0)},
    {"Size", .unread = INPUT(0)},
    {"Squeeze", .only_moves = true},
    {"Transpose", .only_moves = true},
    {"Unsqueeze", .only_moves = true},
    {"Upsample", .settings = INPUT(1)},
};

bool onnx_node_is(const onnx_node *node, const char *type) {
    return node && !*node->op->domain && strcmp(node->op->type, type) == 0;
}

static const struct operator_roles *roles_of(const onnx_node *node) {
    static const struct operator_roles plain;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (onnx_node_is(node, operators[i].type)) return &operators[i];
    }
    return &plain;
}

static bool has_input(unsigned inputs, int index) {
    return inputs & INPUT(MIN(index, 31));
}

static bool casts_to_no_float(const onnx_node *node) {
    if (!onnx_node_is(node, "Cast")) return false;
    for (const onnx_attribute *each = node->attributes; each; each = each->next) {
        if (strcmp(each->name, "to") != 0 || each->reference) continue;
        return each->integer != WEIR_FLOAT32 && each->integer != WEIR_FLOAT64 &&
               each->integer != WEIR_FLOAT16 && each->integer != WEIR_BFLOAT16;
    }
    return false;
}

/* Exporters write a linear layer on more than two axes as a product and a sum. */
static bool is_bias(const onnx_node *node, int index) {
    if (!onnx_node_is(node, "Add") || node->input_count != 2 || index > 1) return false;
    const onnx_name *own = node->inputs[index], *other = node->inputs[1 - index];
    const onnx_tensor *tensor = onnx_stored_tensor(own);
    return tensor && tensor->rank > 0 && other &&
           (onnx_node_is(other->producer, "MatMul") || onnx_node_is(other->producer, "Conv"));
}

/* `results` has the roles of the node's outputs, unless they depend on the batch. */
static unsigned role_of_input(const onnx_node *node, const struct operator_roles *roles, int index,
                              unsigned results) {
    if (has_input(roles->unread, index)) return 0;
    if (has_input(roles->settings, index) || casts_to_no_float(node)) return ONNX_SETTING;
    if (has_input(roles->statistics, index)) return ONNX_STATISTIC;
    if (has_input(roles->parameters, index) || is_bias(node, index)) return ONNX_PARAMETER;
    if (roles->only_moves && index == 0 && results) return results;
    return ONNX_OPERAND | (results & ONNX_SETTING);
}

static void find_roles(const onnx_graph *graph, int depth);

static void mark_call(const onnx_node *node, int depth) {
    onnx_function *function = node->op->function;
    if (!function->has_roles) {
        function->has_roles = true;
        find_roles(&function->body, depth + 1);
    }
    const onnx_port *port = function->body.inputs.first;
    for (int i = 0; port && i < node->input_count; i++, port = port->next) {
        if (node->inputs[i]) node->inputs[i]->role |= port->name->role;
    }
}

static void mark_inputs(const onnx_node *node, int depth) {
    for (const onnx_attribute *each = node->attributes; each; each = each->next) {
        if (each->graph) find_roles(each->graph, depth + 1);
    }
    if (onnx_is_expanded(node->op)) {
        mark_call(node, depth);
        return;
    }
    unsigned results = 0;
    for (int i = 0; i < node->output_count; i++) {
        const onnx_name *output = node->outputs[i];
        if (output && onnx_stored_tensor(output)) return; /* A copy has roles of its own. */
        if (output && !output->follows_batch) results |= output->role;
    }
    const struct operator_roles *roles = roles_of(node);
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) node->inputs[i]->role |= role_of_input(node, roles, i, results);
    }
}

static bool follows_batch(const onnx_node *node) {
    const struct operator_roles *roles = roles_of(node);
    for (int i = 0; i < node->input_count + node->capture_count; i++) {
        if (node->inputs[i] && node->inputs[i]->follows_batch && !has_input(roles->unread, i))
            return true;
    }
    return false;
}

/* What nests too deeply is refused when it is lowered. */
static void find_roles(const onnx_graph *graph, int depth) {
    if (depth > ONNX_MAX_NESTING) return;
    onnx_node *last = NULL;
    for (onnx_node *node = graph->first_node; node; node = node->next) {
        bool follows = follows_batch(node);
        for (int i = 0; i < node->output_count; i++) {
            if (node->outputs[i]) node->outputs[i]->follows_batch = follows;
        }
        node->previous = last;
        last = node;
    }
    for (const onnx_port *port = graph->outputs.first; port; port = port->next) {
        port->name->role |= ONNX_OPERAND;
    }
    for (const onnx_node *node = last; node; node = node->previous) mark_inputs(node, depth);
}

void onnx_find_roles(onnx_model *model) {
    for (const onnx_port *port = model->graph.inputs.first; port; port = port->next) {
        port->name->follows_batch = !port->name->initializer;
    }
    /* PyTorch stores equal tensors once, as those of new layers often are, and copies them so. */
    for (const onnx_node *node = model->graph.first_node; node; node = node->next) {
        if (model->built_weights || !onnx_node_is(node, "Identity") || node->input_count != 1 ||
            node->output_count != 1 || !node->inputs[0] || !node->outputs[0] || node->attributes) {
            continue;
        }
        if (node->inputs[0]->readers > 1) node->outputs[0]->copied = node->inputs[0]->initializer;
    }
    find_roles(&model->graph, 0);
}

const onnx_tensor *onnx_stored_tensor(const onnx_name *name) {
    return name->initializer ? name->initializer : name->copied;
}

bool onnx_is_read_as_weight(const onnx_name *name) {
    const onnx_tensor *tensor = onnx_stored_tensor(name);
    if (tensor->data_type != WEIR_FLOAT32 && tensor->data_type != WEIR_FLOAT16 &&
        tensor->data_type != WEIR_BFLOAT16) {
        return false;
    }
    bool has_several = false;
    for (int64_t axis = 0; axis < MIN(tensor->rank, WEIR_MAX_RANK); axis++) {
        if (tensor->dims[axis] <= 0) return false;
        has_several |= tensor->dims[axis] > 1;
    }
    if (name->role & ONNX_SETTING) return false;
    if (name->role & ONNX_STATISTIC) return true;
    if (name->origin != ORIGIN_UNKNOWN) return name->origin == ORIGIN_PARAMETER && name->role;
    return name->role & ONNX_PARAMETER || (name->role & ONNX_OPERAND && has_several);
}
