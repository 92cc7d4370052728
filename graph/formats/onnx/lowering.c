/* Walks a model's graph, handing each node to its operator's row. */
#include "graph/formats/onnx/lowering.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "graph/formats/training.h"
#include "kernels/element.h"

static weir_status copy_text(lowering *l, const char *text, const char **out) {
    *out = region_string(&l->graph->memory, text, strlen(text));
    return *out ? WEIR_OK : fail_no_memory();
}

/* Several names may share a value, so it is the value that counts the readers. */
static weir_status bind_name(lowering *l, onnx_name *name, graph_value *value) {
    TRY(lowering_track(l, value));
    if (l->training) {
        value = training_widen(l, value);
        TRY(l->status);
    }
    l->states[value->id].readers_left += name->readers;
    name->value = value;
    return value->name ? WEIR_OK : copy_text(l, name->text, &value->name);
}

static weir_status read_initializer(lowering *l, const onnx_tensor *tensor, graph_value **out) {
    size_t budget = l->graph->fold_budget;
    TRY(onnx_read_initializer(&l->model->file, l->external, tensor, l->graph, out));
    return onnx_count_reading(l, tensor->message, *out, budget);
}

/* An initializer is read when it is first needed, so that what folds away never piles up. An input
 * that a function's caller left out gives NULL. */
static weir_status value_of(lowering *l, onnx_name *name, const onnx_operator *reader,
                            graph_value **out) {
    if (name->sequence) {
        return fail(
            WEIR_UNSUPPORTED,
            "the sequence '%.200s' is not supported here; export the model with plain tensors",
            name->text);
    }
    if (name->initializer) {
        weir_status status = onnx_check_packed_use(name->initializer, reader);
        if (status == WEIR_OK && !name->value) {
            status = read_initializer(l, name->initializer, out);
        }
        if (status != WEIR_OK) return fail_within(status, "initializer '%.200s'", name->text);
        if (!name->value) TRY(bind_name(l, name, *out));
    }
    *out = name->value;
    return WEIR_OK;
}

/* Exporters write these for any size that they do not know, so two of them need not be equal. */
static const char *meaningful_size_name(const onnx_name *name) {
    static const char *const blanks[] = {"?", "*", "-1", "none", "unk", "unknown", "dynamic"};
    for (size_t i = 0; name && i < COUNT_OF(blanks); i++) {
        if (strcasecmp(name->text, blanks[i]) == 0) return NULL;
    }
    return name ? name->text : NULL;
}

static weir_status lower_input(lowering *l, const onnx_port *port) {
    if (!port->is_tensor) {
        return fail(WEIR_UNSUPPORTED, "sequences, maps and optional or sparse values are not "
                                      "supported; export the model with plain tensors");
    }
    weir_shape shape;
    TRY(onnx_shape(port->data_type, port->rank, port->dims, &shape));
    if (!port->has_shape) {
        return fail(WEIR_UNSUPPORTED, "an unknown rank is not supported; give the input a shape, "
                                      "with names for the sizes that vary");
    }
    tensor_desc desc = {.dtype = shape.dtype, .rank = shape.rank};
    const char *dim_names[WEIR_MAX_RANK] = {0};
    for (int axis = 0; axis < desc.rank; axis++) {
        onnx_name *name = port->dim_names[axis];
        dim_names[axis] = meaningful_size_name(name);
        if (dim_names[axis]) {
            if (!name->symbol) name->symbol = dim_fresh(&l->graph->dims);
            desc.dims[axis] = name->symbol;
        } else {
            desc.dims[axis] = shape.dims[axis] >= 0 ? shape.dims[axis] : dim_fresh(&l->graph->dims);
        }
    }
    if (l->training) training_free_rows(l, &desc);
    if (l->graph->dims.out_of_memory) return fail_no_memory();
    graph_value *value;
    TRY(graph_add_input(l->graph, port->name->text, &desc, dim_names, &value));
    return bind_name(l, port->name, value);
}

static weir_status lower_output(lowering *l, const onnx_port *port) {
    graph_value *value;
    TRY(value_of(l, port->name, NULL, &value));
    const tensor_desc *desc = &value->desc;
    if (port->data_type && port->data_type != desc->dtype) {
        weir_dtype declared;
        TRY(onnx_dtype(port->data_type, &declared));
        if (!l->training || !dtype_is_half(declared) || desc->dtype != WEIR_FLOAT32) {
            return fail(WEIR_CORRUPT, "it is declared as %s, but computed as %s",
                        weir_dtype_name(declared), weir_dtype_name(desc->dtype));
        }
    }
    /* The declared shape is only a hint, and is often stale; it lends its names. */
    const char *dim_names[WEIR_MAX_RANK] = {0};
    for (int axis = 0; axis < desc->rank && port->rank == desc->rank; axis++) {
        if (dim_is_known(desc->dims[axis])) continue;
        dim_names[axis] = meaningful_size_name(port->dim_names[axis]);
    }
    return graph_add_output(l->graph, port->name->text, value, dim_names);
}

static weir_status gather_inputs(lowering *l, const lowering_row *row) {
    const onnx_node *node = l->node;
    if (node->input_count > row->max_inputs) {
        return fail(WEIR_CORRUPT, "it has %d inputs, but takes at most %d", node->input_count,
                    row->max_inputs);
    }
    int required = row->min_inputs;
    if (row->max_inputs == ANY_INPUT_COUNT) required = MAX(required, node->input_count);
    for (int i = 0; i < MAX(required, node->input_count); i++) {
        onnx_name *name = i < node->input_count ? node->inputs[i] : NULL;
        if (name && name->sequence && i == 0 && onnx_takes_sequence(row)) continue;
        if (name) TRY(value_of(l, name, node->op, &l->inputs[i]));
        if (i < required && !l->inputs[i]) return fail(WEIR_CORRUPT, "input %d is missing", i);
    }
    return WEIR_OK;
}

bool lowering_wants_output(const lowering *l, int index) {
    const onnx_name *name = index < l->node->output_count ? l->node->outputs[index] : NULL;
    return name && name->readers > 0;
}

static weir_status bind_outputs(lowering *l) {
    for (int i = 0; i < l->node->output_count; i++) {
        onnx_name *name = l->node->outputs[i];
        if (!name || name->sequence) continue;
        if (l->outputs[i]) {
            TRY(bind_name(l, name, l->outputs[i]));
        } else if (lowering_wants_output(l, i)) {
            return fail(WEIR_UNSUPPORTED,
                        "output %d ('%s') is not supported; export the model without it", i,
                        name->text);
        }
    }
    return WEIR_OK;
}

/* A subgraph may be lowered more than once, so what it reads from outside is spent only with the
 * node that holds it. */
static weir_status discard_spent(lowering *l, int first_new) {
    const onnx_node *node = l->node;
    int count = node->input_count + node->capture_count;
    if (node->capture_count)
        l->inputs = REGION_NEW(&l->model->memory, graph_value *, (size_t)count);
    if (!l->inputs) return fail_no_memory();
    for (int i = 0; i < count; i++) {
        const onnx_name *name = node->inputs[i];
        l->inputs[i] = name && name->scope == l->model->scope ? name->value : NULL;
    }
    lowering_discard_spent(l, count, first_new);
    return WEIR_OK;
}

static weir_status lower_node(lowering *l, const onnx_node *node) {
    static const lowering_row function_row = {"", 0, ANY_COUNT_WITH_GAPS,
                                              .lower = onnx_lower_function};
    const lowering_row *row = onnx_is_expanded(node->op) ? &function_row : onnx_find_row(node->op);
    if (node->output_count == 0) return fail(WEIR_CORRUPT, "it has no outputs");
    TRY(onnx_bind_attributes(l->model, &node));
    region *memory = &l->model->memory;
    l->node = node;
    l->variant = row->variant;
    l->inputs = REGION_NEW(memory, graph_value *, MAX(node->input_count, LOWERING_MIN_INPUT_SLOTS));
    l->outputs = REGION_NEW(memory, graph_value *, node->output_count);
    if (!l->inputs || !l->outputs) return fail_no_memory();
    TRY(copy_text(l, node->name, &l->node_name));
    TRY(gather_inputs(l, row));

    int first_new = l->graph->value_count;
    graph_value *first_output = row == &function_row ? row->lower(l) : onnx_apply_row(l, row);
    l->outputs[0] = first_output;
    TRY(l->status);
    for (const onnx_attribute *each = node->attributes; each; each = each->next) {
        if (each->was_read) continue;
        return fail(WEIR_UNSUPPORTED,
                    "the attribute '%s' is not supported; export the model without it", each->name);
    }
    TRY(bind_outputs(l));
    return discard_spent(l, first_new);
}

/* A node costs more to lower the more operands and attributes it has. */
static weir_status count_node(onnx_model *model, const onnx_node *node) {
    uint64_t entries =
        (uint64_t)node->input_count + (uint64_t)node->output_count + (uint64_t)node->capture_count;
    for (const onnx_attribute *each = node->attributes; each; each = each->next) entries++;
    model->nodes_lowered += 1 + entries / 8;
    uint64_t limit = MIN(model->file.size + ONNX_SPARE_NODES, ONNX_MAX_ENTRIES);
    if (model->nodes_lowered <= limit) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED,
                "with its functions and loops expanded, the model is past the limit of %" PRIu64
                " nodes for a file of its size; inline its functions",
                limit);
}

static weir_status check_room(lowering *l) {
    size_t room = ONNX_ROOM(l->model->file.size);
    l->room = room - MIN(l->model->memory.bytes, room - 1);
    return lowering_check_room(l);
}

static weir_status lower_nodes(lowering *l, const onnx_graph *source) {
    for (const onnx_node *node = source->first_node; node; node = node->next) {
        if (node->output_count && node->outputs[0] && node->outputs[0]->weight) continue;
        weir_status status = count_node(l->model, node);
        if (status == WEIR_OK) status = check_room(l);
        if (status == WEIR_OK) status = lower_node(l, node);
        if (status != WEIR_OK) return onnx_fail_within_node(status, node, l->opset);
    }
    return WEIR_OK;
}

int onnx_port_count(const onnx_ports *ports) {
    int count = 0;
    for (const onnx_port *port = ports->first; port; port = port->next) count++;
    return count;
}

/* Leaves nothing of an earlier lowering of the graph. */
static void forget_values(onnx_model *model, const onnx_graph *source) {
    const onnx_ports *lists[] = {&source->initializers, &source->inputs, &source->outputs};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const onnx_port *port = lists[i]->first; port; port = port->next) {
            if (port->name->scope == source) port->name->value = NULL;
            model->nodes_lowered++;
        }
    }
    for (const onnx_node *node = source->first_node; node; node = node->next) {
        for (int i = 0; i < node->output_count; i++) {
            if (!node->outputs[i]) continue;
            node->outputs[i]->value = NULL;
            node->outputs[i]->sequence = NULL;
        }
    }
}

static weir_status lower_inline(lowering *l, const onnx_graph *source, graph_value *const *inputs,
                                int input_count, graph_value **outputs, int output_count) {
    if (l->model->depth > ONNX_MAX_NESTING) {
        return fail(WEIR_UNSUPPORTED,
                    "functions and subgraphs nest past the limit of %d; flatten the model",
                    ONNX_MAX_NESTING);
    }
    forget_values(l->model, source);
    const onnx_port *port = source->inputs.first;
    for (int i = 0; i < input_count; i++, port = port->next) {
        if (!port)
            return fail(WEIR_CORRUPT, "its body takes %d inputs, but gets %d", i, input_count);
        if (inputs[i]) TRY(bind_name(l, port->name, inputs[i]));
    }
    TRY(lower_nodes(l, source));
    port = source->outputs.first;
    for (int i = 0; i < output_count; i++, port = port->next) {
        if (!port)
            return fail(WEIR_CORRUPT, "its body gives %d outputs, but %d are needed", i,
                        output_count);
        TRY(value_of(l, port->name, NULL, &outputs[i]));
        if (!outputs[i])
            return fail(WEIR_CORRUPT, "the output '%.200s' has no value", port->name->text);
        if (port->name->scope == source) l->states[outputs[i]->id].readers_left--;
    }
    return WEIR_OK;
}

void onnx_lower_inline(lowering *l, const onnx_graph *source, graph_value *const *inputs,
                       int input_count, graph_value **outputs, int output_count) {
    const lowering outer = *l;
    const onnx_graph *outer_scope = l->model->scope;
    l->model->scope = source;
    l->model->depth++;
    if (l->status == WEIR_OK)
        l->status = lower_inline(l, source, inputs, input_count, outputs, output_count);
    l->model->depth--;
    l->model->scope = outer_scope;
    l->node = outer.node;
    l->node_name = outer.node_name;
    l->variant = outer.variant;
    l->inputs = outer.inputs;
    l->outputs = outer.outputs;
    for (int i = 0; l->status != WEIR_OK && i < output_count; i++) outputs[i] = &l->placeholder;
}

static weir_status bind_if_weight(lowering *l, onnx_name *name) {
    if (!name || !name->weight) return WEIR_OK;
    return bind_name(l, name, l->training->target->weights[name->weight - 1]);
}

static weir_status bind_weights(lowering *l, const onnx_graph *source) {
    TRY(training_add_weight_inputs(l));
    for (const onnx_port *port = source->initializers.first; port; port = port->next) {
        TRY(bind_if_weight(l, port->name));
    }
    for (const onnx_node *node = source->first_node; node; node = node->next) {
        if (node->output_count) TRY(bind_if_weight(l, node->outputs[0]));
    }
    return WEIR_OK;
}

static void forget_lowering(onnx_model *model) {
    forget_values(model, &model->graph);
    for (const onnx_port *port = model->graph.inputs.first; port; port = port->next) {
        for (int axis = 0; axis < WEIR_MAX_RANK; axis++) {
            if (port->dim_names[axis]) port->dim_names[axis]->symbol = 0;
        }
    }
    for (const onnx_port *port = model->graph.outputs.first; port; port = port->next) {
        port->name->is_output = false;
    }
    model->nodes_lowered = model->bytes_read = 0;
}

static weir_status lower_graph(lowering *l, const onnx_graph *source) {
    for (const onnx_port *port = source->inputs.first; port; port = port->next) {
        if (port->name->initializer) continue;
        weir_status status = lower_input(l, port);
        if (status != WEIR_OK) return fail_within(status, "input '%.200s'", port->name->text);
    }
    if (l->training) TRY(bind_weights(l, source));
    l->model->scope = source;
    TRY(lower_nodes(l, source));
    for (const onnx_port *port = source->outputs.first; port; port = port->next) {
        if (port->name->is_output) continue; /* Some exporters list one twice. */
        port->name->is_output = true;
        weir_status status = lower_output(l, port);
        if (status != WEIR_OK) return fail_within(status, "output '%.200s'", port->name->text);
    }
    return WEIR_OK;
}

static lowering start_lowering(onnx_model *model, external_files *external, graph *graph) {
    return (lowering){.model = model,
                      .external = external,
                      .graph = graph,
                      .opset = (int)model->opset,
                      .placeholder.kind = VALUE_COMPUTED};
}

weir_status onnx_lower(onnx_model *model, external_files *external, training_lowering *training,
                       graph *graph) {
    forget_lowering(model);
    lowering l = start_lowering(model, external, graph);
    l.training = training;
    weir_status status = lower_graph(&l, &model->graph);
    free(l.states);
    return status;
}

static weir_status lower_alone(lowering *l, const onnx_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) TRY(bind_name(l, node->inputs[i], node->inputs[i]->value));
    }
    return lower_node(l, node);
}

weir_status onnx_lower_alone(onnx_model *model, const onnx_node *node, graph *graph) {
    lowering l = start_lowering(model, NULL, graph);
    weir_status status = lower_alone(&l, node);
    free(l.states);
    return status;
}
