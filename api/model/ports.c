#include "api/model/ports.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "engine/base/util.h"
#include "engine/tensor.h"
#include "graph/program.h"
#include "graph/value.h"

typedef struct phrase {
    char text[1024];
} phrase;

PRINTF_LIKE(2) static void append(phrase *phrase, const char *format, ...) {
    size_t length = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + length, sizeof phrase->text - length, format, arguments);
    va_end(arguments);
}

static phrase shape_phrase(const weir_shape *shape, const char *const *dim_names) {
    phrase result = {""};
    append(&result, "%s[", weir_dtype_name(shape->dtype));
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis) append(&result, ",");
        if (dim_names && dim_names[axis]) {
            append(&result, "%s", *dim_names[axis] ? dim_names[axis] : "?");
        } else {
            append(&result, "%" PRId64, shape->dims[axis]);
        }
    }
    append(&result, "]");
    return result;
}

/* With `shapes`, what was given; without, what the model takes. */
static phrase inputs_phrase(const weir_model_info *info, const weir_shape *shapes) {
    phrase result = {""};
    for (size_t i = 0; i < info->input_count; i++) {
        const weir_port *port = &info->inputs[i];
        phrase shape =
            shapes ? shape_phrase(&shapes[i], NULL) : shape_phrase(&port->shape, port->dim_names);
        append(&result, "%s\"%s\" %s", i ? ", " : "", port->name, shape.text);
    }
    if (info->input_count == 0) append(&result, "no inputs");
    return result;
}

/* An input's name for a size is the best one: it says what an output follows. */
static const char *dim_name(const graph *graph, const graph_port *port, int axis) {
    const int few_inputs = MIN(graph->input_count, 16);
    for (int i = 0; i < few_inputs; i++) {
        const graph_port *input = &graph->inputs[i];
        for (int other = 0; other < input->value->desc.rank; other++) {
            bool same = input->value->desc.dims[other] == port->value->desc.dims[axis];
            if (same && input->dim_names[other]) return input->dim_names[other];
        }
    }
    return port->dim_names[axis] ? port->dim_names[axis] : "";
}

static const weir_port *describe_all(graph *graph, const graph_port *ports, int count) {
    weir_port *described = REGION_NEW(&graph->memory, weir_port, (size_t)count);
    for (int i = 0; described && i < count; i++) {
        weir_port *port = &described[i];
        port->name = ports[i].name;
        port->shape = desc_to_shape(&ports[i].value->desc);
        for (int axis = 0; axis < port->shape.rank; axis++) {
            if (dim_is_known(port->shape.dims[axis])) continue;
            port->shape.dims[axis] = -1;
            port->dim_names[axis] = dim_name(graph, &ports[i], axis);
        }
    }
    return described;
}

weir_status ports_describe_only(graph *graph, weir_model_info *out) {
    *out = (weir_model_info){
        .input_count = (size_t)graph->input_count,
        .inputs = describe_all(graph, graph->inputs, graph->input_count),
        .output_count = (size_t)graph->output_count,
        .outputs = describe_all(graph, graph->outputs, graph->output_count),
    };
    return out->inputs && out->outputs ? WEIR_OK : fail_no_memory();
}

weir_status ports_describe(graph *graph, weir_model_info *out) {
    TRY(ports_describe_only(graph, out));
    out->depends_on_data = !graph_only_stage(graph);
    for (const stage *each = graph->stages; each; each = each->next_in_graph) {
        out->node_count += (size_t)each->node_count;
    }
    for (const graph_value *value = graph->values; value; value = value->next) {
        if (value->kind == VALUE_CONSTANT && value->uses) {
            out->weight_bytes += desc_bytes(&value->desc);
        }
    }
    return WEIR_OK;
}

static size_t find_input(const weir_model_info *info, const char *name, size_t likely) {
    if (likely < info->input_count && strcmp(info->inputs[likely].name, name) == 0) return likely;
    size_t index = 0;
    while (index < info->input_count && strcmp(info->inputs[index].name, name) != 0) index++;
    return index;
}

weir_status ports_refuse_unknown_input(const weir_model_info *info, const char *name) {
    return fail(WEIR_INVALID_ARGUMENT, "the model has no input \"%s\"; it takes %s", name,
                inputs_phrase(info, NULL).text);
}

weir_status ports_refuse_missing_input(const weir_model_info *info, size_t index) {
    return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" is missing; the model takes %s",
                info->inputs[index].name, inputs_phrase(info, NULL).text);
}

weir_status ports_match(const weir_model_info *info, const weir_engine *engine,
                        const weir_input *given, size_t count, weir_tensor **tensors,
                        weir_shape *shapes) {
    for (size_t i = 0; i < info->input_count; i++) tensors[i] = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name = given[i].name;
        if (!name || !given[i].tensor) {
            return fail(WEIR_INVALID_ARGUMENT, "inputs[%zu] has no name or no tensor", i);
        }
        size_t index = find_input(info, name, i);
        if (index == info->input_count) return ports_refuse_unknown_input(info, name);
        if (tensors[index]) return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" is given twice", name);
        if (given[i].tensor->engine != engine) {
            return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" belongs to another engine", name);
        }
        tensors[index] = given[i].tensor;
        TRY(weir_tensor_shape(given[i].tensor, &shapes[index]));
    }
    for (size_t i = 0; i < info->input_count; i++) {
        if (!tensors[i]) return ports_refuse_missing_input(info, i);
    }
    return WEIR_OK;
}

weir_status ports_find_output(const weir_model_info *info, const char *name, size_t likely,
                              size_t *out) {
    if (!name) return fail_null_argument();
    for (size_t i = 0; i < info->output_count; i++) {
        *out = (likely + i) % info->output_count;
        if (strcmp(info->outputs[*out].name, name) == 0) return WEIR_OK;
    }
    return fail(WEIR_INVALID_ARGUMENT, "the model has no output \"%s\" to keep", name);
}

static weir_status check_port(const weir_port *port, const weir_shape *shape) {
    size_t bytes;
    weir_status status = weir_shape_bytes(shape, &bytes);
    if (status != WEIR_OK) return fail_within(status, "input \"%s\"", port->name);
    bool fits = shape->rank == port->shape.rank;
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        fits = port->dim_names[axis] || shape->dims[axis] == port->shape.dims[axis];
    }
    if (fits && shape->dtype == port->shape.dtype) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" is %s, but the model takes %s; %s%s",
                port->name, shape_phrase(shape, NULL).text,
                shape_phrase(&port->shape, port->dim_names).text,
                fits ? "convert it to " : "give it that shape",
                fits ? weir_dtype_name(port->shape.dtype) : "");
}

weir_status ports_check(const weir_model_info *info, const weir_shape *shapes) {
    for (size_t i = 0; i < info->input_count; i++) TRY(check_port(&info->inputs[i], &shapes[i]));
    return WEIR_OK;
}

/* Describes the first two sizes that have one name but differ. Empty if there are none. */
static phrase name_clash(const weir_model_info *info, const weir_shape *shapes) {
    phrase result = {""};
    size_t axes = info->input_count * WEIR_MAX_RANK;
    for (size_t a = 0; a < axes; a++) {
        const char *name = info->inputs[a / WEIR_MAX_RANK].dim_names[a % WEIR_MAX_RANK];
        for (size_t b = a + 1; name && *name && b < axes; b++) {
            const char *other = info->inputs[b / WEIR_MAX_RANK].dim_names[b % WEIR_MAX_RANK];
            if (!other || strcmp(name, other) != 0) continue;
            int64_t first = shapes[a / WEIR_MAX_RANK].dims[a % WEIR_MAX_RANK];
            int64_t second = shapes[b / WEIR_MAX_RANK].dims[b % WEIR_MAX_RANK];
            if (first == second) break; /* The search goes on from b. */
            append(&result,
                   "%s is %" PRId64 " in input \"%s\" but %" PRId64 " in \"%s\"; make them equal",
                   name, first, info->inputs[a / WEIR_MAX_RANK].name, second,
                   info->inputs[b / WEIR_MAX_RANK].name);
            return result;
        }
    }
    return result;
}

weir_status ports_check_named_sizes(const weir_model_info *info, const weir_shape *shapes) {
    phrase clash = name_clash(info, shapes);
    if (!*clash.text) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%s, or export the model with a name for each", clash.text);
}

weir_status ports_explain(const weir_model_info *info, const weir_shape *shapes,
                          weir_status status) {
    if (status == WEIR_NO_MEMORY) return status;
    phrase clash = name_clash(info, shapes);
    if (*clash.text) return fail_within(status, "%s", clash.text);
    return fail_within(status, "the model cannot take %s; use sizes that it was made for",
                       inputs_phrase(info, shapes).text);
}
