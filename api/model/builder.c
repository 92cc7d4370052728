/* The public graph, which lowers each node as it is added. */
#include <stdlib.h>

#include <weir/graph.h>

#include "api/model/model.h"
#include "api/tensor/custom.h"
#include "api/train/trainer.h"
#include "graph/custom.h"
#include "graph/formats/onnx.h"
#include "graph/formats/onnx/recording.h"
#include "graph/value.h"

#define MAX_VALUES (1 << 24)
#define MAX_NODE_OPERANDS (2 * WEIR_MAX_CUSTOM_OPERANDS)

/* What a compilation takes away. */
typedef struct contents {
    graph *graph; /* NULL until something is added. */
    /* A weir_value is this plus an index into `values`. No two graphs have the same. */
    weir_value first;
    graph_value **values; /* Each counts as used, so that no lowering discards it. */
    size_t count, capacity;
    onnx_recording recording; /* For a trainer, which lowers the nodes in its own way. */
} contents;

struct weir_graph {
    weir_engine *engine;
    resource *resource;
    atomic_int owners; /* The caller, and the task that destroys the contents. */
    contents held;
};

static void drop_owner(weir_graph *builder) {
    if (atomic_fetch_sub(&builder->owners, 1) == 1) free(builder);
}

static void destroy_contents(void *user) {
    weir_graph *builder = user;
    graph_destroy(builder->held.graph);
    free(builder->held.values);
    region_free(&builder->held.recording.memory);
    drop_owner(builder);
}

void weir_graph_release(weir_graph *graph) {
    if (!graph || engine_is_inherited(graph->engine)) return;
    resource_release(graph->resource);
    drop_owner(graph);
}

static void release_handle(void *builder) {
    weir_graph_release(builder);
}

static const resource_type builder_type = {destroy_contents, release_handle};

weir_status weir_graph_create(weir_engine *engine, weir_graph **out) {
    if (out) *out = NULL;
    if (!engine || !out) return fail_null_argument();
    TRY(engine_enter(engine));
    weir_graph *builder = malloc(sizeof *builder);
    if (builder) *builder = (weir_graph){engine, .owners = 2};
    weir_status status = builder ? resource_create(engine, (weir_device){WEIR_CPU, 0},
                                                   &builder_type, builder, &builder->resource)
                                 : fail_no_memory();
    if (status == WEIR_OK) {
        *out = builder;
    } else {
        free(builder);
    }
    engine_leave(engine);
    return status;
}

static weir_status make_room(contents *held, size_t more) {
    static _Atomic weir_value graphs_made;
    if (!held->graph) {
        TRY(graph_create(&held->graph));
        held->first = ++graphs_made * MAX_VALUES;
    }
    if (more > MAX_VALUES - held->count) {
        return fail(WEIR_UNSUPPORTED, "a graph has at most %d values", MAX_VALUES);
    }
    if (held->count + more <= held->capacity) return WEIR_OK;
    size_t capacity = 2 * (held->count + more);
    graph_value **values = realloc(held->values, capacity * sizeof *values);
    if (!values) return fail_no_memory();
    held->values = values;
    held->capacity = capacity;
    return WEIR_OK;
}

static weir_value hand_out(contents *held, graph_value *value) {
    value->uses++;
    held->values[held->count] = value;
    return held->first + (weir_value)held->count++;
}

static weir_status find(const contents *held, weir_value value, graph_value **out) {
    if (value < held->first || value - held->first >= (weir_value)held->count) {
        return fail(WEIR_INVALID_ARGUMENT, "the value is not one of this graph's");
    }
    *out = held->values[value - held->first];
    return WEIR_OK;
}

static weir_status leave(weir_graph *builder, weir_status status) {
    graph *built = builder->held.graph;
    if (built) built->dims.overflowed = built->dims.out_of_memory = false;
    engine_leave(builder->engine);
    return status;
}

static weir_status fail_for_taken(const char *name) {
    return fail(WEIR_INVALID_ARGUMENT, "the name \"%.200s\" is taken", name);
}

static weir_status check_port_name(const char *name, const graph_port *ports, int count) {
    if (!name || !*name) return fail(WEIR_INVALID_ARGUMENT, "an input or output needs a name");
    for (int i = 0; i < count; i++) {
        if (strcmp(ports[i].name, name) == 0) return fail_for_taken(name);
    }
    return WEIR_OK;
}

/* Inputs and weights share their names. */
static weir_status check_source_name(const contents *held, const char *name) {
    TRY(check_port_name(name, held->graph->inputs, held->graph->input_count));
    return recording_has_weight(&held->recording, name) ? fail_for_taken(name) : WEIR_OK;
}

/* The symbol that an earlier input, or an earlier axis of this one, has under `name`; or 0. */
static int64_t find_size(const graph *built, const char *name, const graph_port *own) {
    for (int i = 0; name && i <= built->input_count; i++) {
        const graph_port *port = i < built->input_count ? &built->inputs[i] : own;
        for (int axis = 0; axis < WEIR_MAX_RANK; axis++) {
            const char *other = port->dim_names[axis];
            if (other && strcmp(other, name) == 0) return port->value->desc.dims[axis];
        }
    }
    return 0;
}

static weir_status add_input(contents *held, const weir_port *given, weir_value *out) {
    TRY(make_room(held, 1));
    graph *built = held->graph;
    TRY(check_source_name(held, given->name));
    weir_shape least = given->shape;
    for (int axis = 0; axis < WEIR_MAX_RANK; axis++) {
        if (least.dims[axis] == -1) least.dims[axis] = 1;
    }
    size_t bytes;
    weir_status status = weir_shape_bytes(&least, &bytes);
    if (status != WEIR_OK) return fail_within(status, "input \"%.200s\"", given->name);

    graph_value draft = {.desc = desc_from_shape(&given->shape)}, *value;
    graph_port own = {.value = &draft};
    for (int axis = 0; axis < draft.desc.rank; axis++) {
        if (draft.desc.dims[axis] != -1) continue;
        const char *name =
            given->dim_names[axis] && *given->dim_names[axis] ? given->dim_names[axis] : NULL;
        int64_t symbol = find_size(built, name, &own);
        draft.desc.dims[axis] = symbol ? symbol : dim_fresh(&built->dims);
        own.dim_names[axis] = name;
    }
    if (built->dims.out_of_memory) return fail_no_memory();
    TRY(graph_add_input(built, given->name, &draft.desc, own.dim_names, &value));
    *out = hand_out(held, value);
    return WEIR_OK;
}

weir_status weir_graph_add_input(weir_graph *graph, const weir_port *port, weir_value *out) {
    if (out) *out = 0;
    if (!graph || !port || !out) return fail_null_argument();
    TRY(engine_enter(graph->engine));
    return leave(graph, add_input(&graph->held, port, out));
}

/* With a `name` it is a weight. */
static weir_status add_constant(contents *held, const char *name, const weir_shape *shape,
                                const void *data, weir_value *out) {
    size_t bytes;
    TRY(weir_shape_bytes(shape, &bytes));
    if (bytes && !data) return fail(WEIR_INVALID_ARGUMENT, "the constant's data is NULL");
    TRY(make_room(held, 1));
    if (name) TRY(check_source_name(held, name));
    graph_value *value;
    TRY(graph_add_constant(held->graph, shape, data, &value));
    if (name) TRY(recording_add_weight(&held->recording, name, held->count));
    *out = hand_out(held, value);
    return WEIR_OK;
}

weir_status weir_graph_add_constant(weir_graph *graph, const weir_shape *shape, const void *data,
                                    weir_value *out) {
    if (out) *out = 0;
    if (!graph || !shape || !out) return fail_null_argument();
    TRY(engine_enter(graph->engine));
    return leave(graph, add_constant(&graph->held, NULL, shape, data, out));
}

weir_status weir_graph_add_weight(weir_graph *graph, const char *name, const weir_shape *shape,
                                  const void *data, weir_value *out) {
    if (out) *out = 0;
    if (!graph || !name || !shape || !out) return fail_null_argument();
    if (!*name) return fail(WEIR_INVALID_ARGUMENT, "a weight needs a name");
    if (shape->dtype != WEIR_FLOAT32) {
        return fail(WEIR_INVALID_ARGUMENT, "the weight \"%.200s\" must be float32", name);
    }
    TRY(engine_enter(graph->engine));
    return leave(graph, add_constant(&graph->held, name, shape, data, out));
}

static weir_status lower_custom(graph *built, const weir_node *node, graph_value *const *inputs,
                                graph_value **outputs, size_t output_count) {
    custom_node *custom;
    TRY(graph_create_custom(built, node->op, node->name, node->attributes, node->attribute_count,
                            &custom));
    TRY(custom_check_output_count(custom, output_count));
    return graph_add_custom(built, custom, inputs, (int)node->input_count, outputs);
}

static weir_status lower_onnx(graph *built, const weir_node *node, graph_value *const *inputs,
                              graph_value **outputs, size_t output_count) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        size_t bytes;
        TRY(attribute_measure(&node->attributes[i], &bytes));
    }
    weir_call call = {.op = node->op,
                      .input_count = node->input_count,
                      .attributes = node->attributes,
                      .attribute_count = node->attribute_count};
    weir_status status =
        onnx_lower_named(built, node->name, &call, inputs, outputs, (int)output_count);
    return status == WEIR_OK ? WEIR_OK : onnx_advise_caller(status);
}

/* `operands` has room for the inputs and then the outputs. */
static weir_status lower(contents *held, const weir_node *node, graph_value **operands,
                         size_t output_count) {
    TRY(make_room(held, output_count));
    for (size_t i = 0; i < node->input_count; i++) {
        weir_status status = node->inputs[i] ? find(held, node->inputs[i], &operands[i]) : WEIR_OK;
        if (status != WEIR_OK) return fail_within(status, "input %zu", i);
    }
    bool is_custom = names_custom_operator(node->op);
    TRY((is_custom ? lower_custom : lower_onnx)(held->graph, node, operands,
                                                operands + node->input_count, output_count));
    return recording_add_node(&held->recording, node, held->first, held->count, output_count,
                              is_custom ? held->graph->last : NULL);
}

static weir_status add_node(contents *held, const weir_node *node, weir_value *outputs,
                            size_t output_count) {
    if ((node->input_count && !node->inputs) || (node->attribute_count && !node->attributes)) {
        return fail(WEIR_INVALID_ARGUMENT, "the inputs or the attributes are NULL");
    }
    if (MAX(MAX(node->input_count, node->attribute_count), output_count) >
        (size_t)MAX_NODE_OPERANDS) {
        return fail(WEIR_UNSUPPORTED, "the inputs, outputs or attributes are past the limit of %d",
                    MAX_NODE_OPERANDS);
    }
    graph_value **operands = calloc(node->input_count + output_count + 1, sizeof *operands);
    weir_status status = operands ? lower(held, node, operands, output_count) : fail_no_memory();
    for (size_t i = 0; status == WEIR_OK && i < output_count; i++) {
        outputs[i] = hand_out(held, operands[node->input_count + i]);
    }
    free(operands);
    return status;
}

weir_status weir_graph_add_node(weir_graph *graph, const weir_node *node, weir_value *outputs,
                                size_t output_count) {
    if (!graph || !node || !outputs) return fail_null_argument();
    weir_node whole;
    TRY(struct_import(&whole, sizeof whole, node, offsetof(weir_node, attributes), "weir_node"));
    if (!whole.op) return fail(WEIR_INVALID_ARGUMENT, "the node names no operator");
    if (!whole.name) whole.name = whole.op;
    TRY(engine_enter(graph->engine));
    weir_status status = leave(graph, add_node(&graph->held, &whole, outputs, output_count));
    if (status == WEIR_OK) return WEIR_OK;
    return fail_within(status, "node \"%.200s\" (%.100s)", whole.name, whole.op);
}

static weir_status add_output(contents *held, const char *name, weir_value value) {
    graph_value *found;
    TRY(find(held, value, &found));
    TRY(check_port_name(name, held->graph->outputs, held->graph->output_count));
    TRY(recording_add_output(&held->recording, name, (size_t)(value - held->first)));
    weir_status status = graph_add_output(held->graph, name, found, NULL);
    if (status != WEIR_OK) recording_drop_output(&held->recording);
    return status;
}

weir_status weir_graph_add_output(weir_graph *graph, const char *name, weir_value value) {
    if (!graph) return fail_null_argument();
    TRY(engine_enter(graph->engine));
    return leave(graph, add_output(&graph->held, name, value));
}

weir_status weir_graph_value_shape(weir_graph *graph, weir_value value, weir_shape *out) {
    if (!graph || !out) return fail_null_argument();
    TRY(engine_enter(graph->engine));
    graph_value *found;
    weir_status status = find(&graph->held, value, &found);
    if (status == WEIR_OK) *out = desc_to_shape(&found->desc);
    for (int axis = 0; status == WEIR_OK && axis < out->rank; axis++) {
        if (!dim_is_known(out->dims[axis])) out->dims[axis] = -1;
    }
    return leave(graph, status);
}

static weir_status check_has_output(const contents *held) {
    if (held->graph && held->graph->output_count) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "it has no output; add one with weir_graph_add_output");
}

static weir_status give_up_contents(void *user, graph **out) {
    contents *held = user;
    TRY(check_has_output(held));
    for (size_t i = 0; i < held->count; i++) held->values[i]->uses--;
    *out = held->graph;
    free(held->values);
    region_free(&held->recording.memory);
    *held = (contents){0};
    return WEIR_OK;
}

weir_status weir_graph_compile(weir_graph *graph, const weir_model_options *options,
                               weir_model **out) {
    if (out) *out = NULL;
    if (!graph || !out) return fail_null_argument();
    return model_create(graph->engine, options, "the graph", give_up_contents, &graph->held, out);
}

static weir_status make_trainable(void *user, const frozen_names *frozen, trainable **out) {
    const contents *held = user;
    TRY(check_has_output(held));
    return recording_make_trainable(&held->recording, held->graph, held->values, held->count,
                                    frozen, out);
}

weir_status weir_trainer_create(weir_graph *graph, const weir_trainer_options *options,
                                weir_trainer **out) {
    if (out) *out = NULL;
    if (!graph || !out) return fail_null_argument();
    return trainer_create(graph->engine, options, "the graph", make_trainable, &graph->held, out);
}
