#include "api/server/repository/ports.h"

#include <stdlib.h>
#include <string.h>

#include "api/cli/text.h"
#include "api/server/repository/fields.h"
#include "api/server/repository/messages.h"

/* One of the two lists, in the configuration and in the model. */
typedef struct side {
    const char *key;
    const weir_port *real;
    size_t real_count;
} side;

static const weir_port *find_real(const side *side, const char *name) {
    for (size_t i = 0; i < side->real_count; i++) {
        if (strcmp(side->real[i].name, name) == 0) return &side->real[i];
    }
    return NULL;
}

size_t port_set_find(const port_set *set, const char *name) {
    size_t index = 0;
    while (index < set->count && strcmp(set->names[index], name) != 0) index++;
    return index;
}

/* Whether two shapes agree on every size that both fix. */
static bool agree(const weir_shape *a, const weir_shape *b) {
    bool same = a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++) {
        same = a->dims[axis] < 0 || b->dims[axis] < 0 || a->dims[axis] == b->dims[axis];
    }
    return same;
}

static bool are_equal(const weir_shape *a, const weir_shape *b) {
    return a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

/* The sizes that vary in `from` become, in order, those that vary in `to`. */
static weir_shape reshape(const weir_shape *actual, const weir_shape *from, weir_shape to) {
    for (int axis = 0, source = 0; axis < to.rank; axis++) {
        if (to.dims[axis] >= 0) continue;
        while (from->dims[source] >= 0) source++;
        to.dims[axis] = actual->dims[source++];
    }
    return to;
}

/* The bytes of the fixed sizes, and how many others there are. */
static weir_status measure(weir_shape shape, size_t *bytes, int *varying) {
    *varying = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] >= 0) continue;
        shape.dims[axis] = 1;
        ++*varying;
    }
    return weir_shape_bytes(&shape, bytes);
}

static weir_status check_reshape(const weir_shape *outer, const weir_shape *inner) {
    size_t bytes[2];
    int varying[2];
    RETURN_IF_FAILED(measure(*outer, &bytes[0], &varying[0]));
    RETURN_IF_FAILED(measure(*inner, &bytes[1], &varying[1]));
    if (bytes[0] == bytes[1] && varying[0] == varying[1]) return WEIR_OK;
    return invalid("reshape cannot make %s of %s", shape_phrase(inner).text,
                   shape_phrase(outer).text);
}

static weir_status read_shape(const json_t *entry, const json_t *holder, const char *key,
                              bool batched, weir_shape *out) {
    *out = (weir_shape){.rank = batched, .dims = {-1}};
    RETURN_IF_FAILED(field_dtype(entry, &out->dtype));
    return field_sizes(holder, key, out);
}

weir_status port_read_inner_shape(const json_t *entry, bool batched, weir_shape *out) {
    const json_t *reshaped = json_object_get(entry, "reshape");
    return reshaped ? read_shape(entry, reshaped, "shape", batched, out)
                    : read_shape(entry, entry, "dims", batched, out);
}

static bool has_dims(const json_t *entry) {
    return json_array_size(json_object_get(entry, "dims"));
}

static bool side_leaves_out_batch(const json_t *config, const side *side) {
    const json_t *entries = json_object_get(config, side->key);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const weir_port *real = find_real(side, field_text(entry, "name"));
        weir_shape shape;
        if (real && has_dims(entry) && port_read_inner_shape(entry, false, &shape) == WEIR_OK &&
            shape.rank == real->shape.rank) {
            return false;
        }
    }
    return true;
}

bool ports_leave_out_batch(const json_t *config, const weir_model_info *model) {
    return side_leaves_out_batch(config, &(side){"input", model->inputs, model->input_count}) &&
           side_leaves_out_batch(config, &(side){"output", model->outputs, model->output_count});
}

/* Triton has no empty `dims`: its clients send and get a scalar as one element. */
static weir_status complete(json_t *entry, const weir_port *real, bool batched) {
    weir_dtype dtype = 0;
    RETURN_IF_FAILED(field_dtype(entry, &dtype));
    int failed = 0;
    if (!dtype) {
        const char *name = datatype_name(real->shape.dtype);
        failed |= json_object_set_new(entry, "data_type", json_sprintf("TYPE_%s", name));
    }
    if (!has_dims(entry) && real->shape.rank > batched) {
        failed |= json_object_set_new(entry, "dims", sizes_array(&real->shape, batched));
    } else if (!has_dims(entry)) {
        failed |= json_object_set_new(entry, "dims", json_pack("[i]", 1));
        failed |= json_object_set_new(entry, "reshape", json_pack("{s[]}", "shape"));
    }
    return failed ? no_memory() : WEIR_OK;
}

static weir_status read_labels(const json_t *entry, const char *folder, served_port *port,
                               label_list *labels) {
    const char *name = field_text(entry, "label_filename");
    if (!*name) return WEIR_OK;
    if (!folder) return invalid("label_filename needs a model repository");
    file_path path;
    RETURN_IF_FAILED(path_within(folder, name, &path));
    RETURN_IF_FAILED(label_list_read(path.text, labels));
    port->labels = labels->lines;
    port->label_count = labels->count;
    return WEIR_OK;
}

static weir_status bind_port(json_t *entry, const side *side, bool batched, const char *folder,
                             port_set *set) {
    const char *name = field_text(entry, "name");
    const weir_port *real = find_real(side, name);
    if (!real) {
        phrase names = {0};
        for (size_t i = 0; i < side->real_count; i++) {
            phrase_add(&names, "%s \"%s\"", i ? "," : "", side->real[i].name);
        }
        return invalid("the model has only%s", names.text);
    }
    if (port_set_find(set, name) < set->count) return invalid("it is listed twice");
    RETURN_IF_FAILED(complete(entry, real, batched));

    served_port *port = &set->ports[set->count];
    port_detail *detail = &set->details[set->count];
    port->name = set->names[set->count++] = name;
    RETURN_IF_FAILED(read_shape(entry, entry, "dims", batched, &port->shape));
    RETURN_IF_FAILED(port_read_inner_shape(entry, batched, &detail->inner));
    detail->reshaped = !are_equal(&port->shape, &detail->inner);
    if (detail->reshaped) RETURN_IF_FAILED(check_reshape(&port->shape, &detail->inner));
    if (!agree(&detail->inner, &real->shape)) {
        return invalid("the configuration makes it %s%s, but the model has %s",
                       shape_phrase(&detail->inner).text, batched ? " with the batch axis" : "",
                       port_phrase(real).text);
    }
    set->is_plain &= are_equal(&port->shape, &real->shape) && !detail->reshaped;
    return read_labels(entry, folder, port, &detail->labels);
}

static bool is_listed(const json_t *entries, const char *name) {
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (strcmp(field_text(json_array_get(entries, i), "name"), name) == 0) return true;
    }
    return false;
}

static weir_status list_the_rest(json_t *entries, const side *side) {
    for (size_t i = 0; i < side->real_count; i++) {
        const char *name = side->real[i].name;
        if (!is_utf8(name)) return invalid("the name of %s \"%s\" is not UTF-8", side->key, name);
        if (is_listed(entries, name)) continue;
        if (json_array_append_new(entries, json_pack("{ss}", "name", name))) return no_memory();
    }
    return WEIR_OK;
}

static weir_status bind_side(json_t *config, const side *side, bool needs_all, bool batched,
                             const char *folder, port_set *set) {
    json_t *entries = json_object_get(config, side->key);
    if (!entries && json_object_set_new(config, side->key, entries = json_array())) {
        return no_memory();
    }
    if (needs_all || !json_array_size(entries)) RETURN_IF_FAILED(list_the_rest(entries, side));
    size_t count = json_array_size(entries);
    set->ports = calloc(count + 1, sizeof *set->ports);
    set->details = calloc(count + 1, sizeof *set->details);
    set->names = calloc(count + 1, sizeof *set->names);
    if (!set->ports || !set->details || !set->names) return no_memory();
    set->is_plain = count == side->real_count;
    for (size_t i = 0; i < count; i++) {
        json_t *entry = json_array_get(entries, i);
        weir_status status = bind_port(entry, side, batched, folder, set);
        if (status == WEIR_OK) continue;
        return because(status, "%s \"%s\": %s", side->key, field_text(entry, "name"),
                       weir_last_error());
    }
    return WEIR_OK;
}

weir_status ports_bind(json_t *config, const weir_model_info *model, bool batched,
                       const char *folder, port_set *inputs, port_set *outputs) {
    const side in = {"input", model->inputs, model->input_count};
    const side out = {"output", model->outputs, model->output_count};
    RETURN_IF_FAILED(bind_side(config, &in, true, batched, folder, inputs));
    return bind_side(config, &out, false, batched, folder, outputs);
}

void port_set_free(port_set *set) {
    for (size_t i = 0; i < set->count; i++) label_list_free(&set->details[i].labels);
    free(set->ports);
    free(set->details);
    free(set->names);
}

weir_status port_set_adapt_input(const port_set *inputs, weir_host_data *input) {
    size_t index = port_set_find(inputs, input->name);
    if (index == inputs->count) return WEIR_OK; /* The batcher says what the model takes. */
    const weir_shape *outer = &inputs->ports[index].shape;
    if (!agree(&input->shape, outer)) {
        return invalid("input \"%s\" is %s, but the model takes %s", input->name,
                       shape_phrase(&input->shape).text, shape_phrase(outer).text);
    }
    input->shape = reshape(&input->shape, outer, inputs->details[index].inner);
    return WEIR_OK;
}

weir_shape port_set_output_shape(const port_set *outputs, const weir_host_data *output) {
    size_t index = outputs->is_plain ? outputs->count : port_set_find(outputs, output->name);
    if (index == outputs->count) return output->shape;
    /* Sizes that the configuration got wrong must not misdescribe the bytes. */
    const weir_shape *inner = &outputs->details[index].inner;
    if (!agree(&output->shape, inner)) return output->shape;
    return reshape(&output->shape, inner, outputs->ports[index].shape);
}
