#include "api/batcher/layout.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "api/batcher/mixing.h"
#include "api/model/model.h"
#include "kernels/half.h"

/* Stands for every size but the batch in a trial plan. */
#define TRIAL_SIZE 32

size_t port_index(const weir_port *ports, size_t count, const char *name) {
    size_t index = 0;
    while (index < count && strcmp(ports[index].name, name) != 0) index++;
    return index;
}

weir_shape layout_resize(const batch_layout *layout, const port_layout *port,
                         const weir_shape *shape, int64_t rows, int64_t length) {
    weir_shape resized = *shape;
    if (layout->max_rows) resized.dims[0] = rows;
    for (int axis = 1; axis < shape->rank; axis++) {
        if (axis_is_padded(port, axis)) resized.dims[axis] = length;
    }
    return resized;
}

static bool encode(weir_dtype dtype, double value, unsigned char *out) {
    size_t size = weir_dtype_size(dtype);
    union {
        double wide;
        float single;
        uint16_t half;
        uint64_t whole; /* Little-endian, so its first bytes are the narrower types. */
    } element;
    bool is_signed =
        dtype == WEIR_INT8 || dtype == WEIR_INT16 || dtype == WEIR_INT32 || dtype == WEIR_INT64;
    double end = dtype == WEIR_BOOL ? 2 : ldexp(1, 8 * (int)size - is_signed);
    switch (dtype) {
    case WEIR_FLOAT64: element.wide = value; break;
    case WEIR_FLOAT32: element.single = (float)value; break;
    case WEIR_FLOAT16: element.half = float16_from_float((float)value); break;
    case WEIR_BFLOAT16: element.half = bfloat16_from_float((float)value); break;
    default:
        if (value != trunc(value) || value >= end || value < (is_signed ? -end : 0)) return false;
        element.whole = is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
    memcpy(out, &element, size);
    return true;
}

static weir_status mark_axis(const weir_port *port, int axis, port_layout *layout) {
    if (axis < 1 || axis >= port->shape.rank) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "\"%s\" cannot be padded on axis %d: its rank is %d, and axis 0 is the batch",
                    port->name, axis, port->shape.rank);
    }
    if (port->shape.dims[axis] >= 0) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "\"%s\" cannot be padded on axis %d, which is fixed at %" PRId64, port->name,
                    axis, port->shape.dims[axis]);
    }
    layout->padded_axes |= 1u << axis;
    return WEIR_OK;
}

static weir_status add_padding(batch_layout *layout, const weir_padded_axis *padded) {
    const weir_model_info *info = layout->info;
    if (!padded->name) return fail(WEIR_INVALID_ARGUMENT, "a padded axis has no name");
    size_t index = port_index(info->inputs, info->input_count, padded->name);
    if (index == info->input_count) {
        index = port_index(info->outputs, info->output_count, padded->name);
        if (index < info->output_count) {
            return mark_axis(&info->outputs[index], padded->axis, &layout->outputs[index]);
        }
        return fail(WEIR_INVALID_ARGUMENT, "the model has no input or output \"%s\" to pad",
                    padded->name);
    }
    weir_dtype dtype = info->inputs[index].shape.dtype;
    port_layout *port = &layout->inputs[index], before = *port;
    if (!encode(dtype, padded->value, port->padding)) {
        return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" is %s, and cannot be padded with %g",
                    padded->name, weir_dtype_name(dtype), padded->value);
    }
    if (before.padded_axes && memcmp(before.padding, port->padding, sizeof port->padding) != 0) {
        return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" has two values to be padded with",
                    padded->name);
    }
    return mark_axis(&info->inputs[index], padded->axis, port);
}

typedef enum axis_role { ROLE_UNKNOWN, ROLE_OTHER, ROLE_LENGTH, ROLE_BATCH } axis_role;

/* What the inputs' axes of the same size are for, by inference or else by the model's names. */
static axis_role role_of(const weir_model *model, const batch_layout *layout, size_t output,
                         int axis) {
    const weir_model_info *info = layout->info;
    const char *name = info->outputs[output].dim_names[axis];
    if (!name) return ROLE_OTHER;
    int64_t symbol = model->graph->outputs[output].value->desc.dims[axis];
    axis_role role = ROLE_UNKNOWN;
    for (size_t i = 0; i < info->input_count; i++) {
        for (int other = 0; other < info->inputs[i].shape.rank; other++) {
            const char *other_name = info->inputs[i].dim_names[other];
            bool same = model->graph->inputs[i].value->desc.dims[other] == symbol ||
                        (*name && other_name && strcmp(name, other_name) == 0);
            axis_role found = other == 0                                  ? ROLE_BATCH
                              : axis_is_padded(&layout->inputs[i], other) ? ROLE_LENGTH
                                                                          : ROLE_OTHER;
            /* An exporter may give one name to every axis, so the fitting role wins. */
            if (same && found == ROLE_BATCH && axis == 0) return found;
            if (same && (role == ROLE_UNKNOWN || role == ROLE_BATCH || found == ROLE_LENGTH)) {
                role = found;
            }
        }
    }
    return role;
}

static weir_status refuse_output(const weir_port *port, const char *reason) {
    return fail(WEIR_INVALID_ARGUMENT,
                "output \"%s\" does not follow the batch axis: %s; run this model with a largest "
                "batch of 0",
                port->name, reason);
}

static bool can_hold_rows(const batch_layout *layout, const weir_shape *shape) {
    return shape->rank && (shape->dims[0] < 0 || (shape->dims[0] == 1 && layout->max_rows == 1));
}

static weir_status check_output(const weir_model *model, batch_layout *layout, size_t index,
                                bool pads) {
    const weir_port *port = &layout->info->outputs[index];
    if (!can_hold_rows(layout, &port->shape)) {
        return refuse_output(port, port->shape.rank ? "its axis 0 is fixed" : "it is a scalar");
    }
    if (layout->max_rows == 1) return WEIR_OK; /* No two requests ever meet. */
    axis_role first = role_of(model, layout, index, 0);
    if (first != ROLE_BATCH && (first != ROLE_UNKNOWN || layout->info->depends_on_data)) {
        return refuse_output(port, "its axis 0 has another size");
    }
    port_layout *own = &layout->outputs[index];
    for (int axis = 1; axis < port->shape.rank; axis++) {
        axis_role role = role_of(model, layout, index, axis);
        if (role == ROLE_BATCH) return refuse_output(port, "another axis has the batch's size");
        if (role == ROLE_LENGTH) own->padded_axes |= 1u << axis;
        if (role == ROLE_UNKNOWN && pads && !axis_is_padded(own, axis)) {
            return fail(WEIR_INVALID_ARGUMENT,
                        "axis %d of output \"%s\" may grow with the padding; list it as padded if "
                        "it is the length, or else do not pad",
                        axis, port->name);
        }
    }
    return WEIR_OK;
}

/* NULL if the model does not take these sizes, and then only its runs can tell. */
static weir_status plan_trial(const weir_model *model, weir_shape *shapes, int64_t rows,
                              plan **out) {
    for (size_t i = 0; i < model->info.input_count; i++) {
        shapes[i] = model->info.inputs[i].shape;
        for (int axis = 0; axis < shapes[i].rank; axis++) {
            if (shapes[i].dims[axis] < 0) shapes[i].dims[axis] = axis ? TRIAL_SIZE : rows;
        }
    }
    weir_status status = plan_create(model->graph, shapes, false, out);
    if (status != WEIR_OK) *out = NULL;
    return status == WEIR_NO_MEMORY ? status : WEIR_OK;
}

/* Names can be wrong, and inference does not follow every size. Plans are exact. */
static weir_status compare_trials(const weir_model *model, region *memory) {
    weir_shape *shapes = REGION_NEW(memory, weir_shape, model->info.input_count);
    if (!shapes) return fail_no_memory();
    plan *two = NULL, *three = NULL;
    weir_status status = plan_trial(model, shapes, 2, &two);
    if (two) status = plan_trial(model, shapes, 3, &three);
    for (size_t i = 0; two && three && status == WEIR_OK && i < model->info.output_count; i++) {
        const weir_shape *a = &two->output_shapes[i], *b = &three->output_shapes[i];
        bool follows = a->dims[0] == 2 && b->dims[0] == 3;
        for (int axis = 1; axis < a->rank; axis++) follows &= a->dims[axis] == b->dims[axis];
        if (follows) continue;
        status = refuse_output(&model->info.outputs[i], "it has not one row for each input row");
    }
    const plan_step *step = three && status == WEIR_OK ? find_step_across_rows(two, three) : NULL;
    if (step) {
        status = fail(WEIR_INVALID_ARGUMENT,
                      "node \"%s\" computes across the batch axis, so one request's answer would "
                      "depend on another's; run this model with a largest batch of 0",
                      step->name);
    }
    plan_destroy(two);
    plan_destroy(three);
    return status;
}

weir_status layout_create(const weir_model *model, const weir_batcher_options *options,
                          region *memory, batch_layout *out) {
    const weir_model_info *info = &model->info;
    *out = (batch_layout){info, options->max_batch_size,
                          REGION_NEW(memory, port_layout, info->input_count),
                          REGION_NEW(memory, port_layout, info->output_count)};
    if (!out->inputs || !out->outputs) return fail_no_memory();
    if (!out->max_rows) return WEIR_OK;
    if (!info->input_count) return fail(WEIR_INVALID_ARGUMENT, "the model has no input to batch");
    for (size_t i = 0; i < options->padding_count; i++) TRY(add_padding(out, &options->padding[i]));
    bool pads = false;
    for (size_t i = 0; i < info->input_count; i++) {
        pads |= out->inputs[i].padded_axes != 0;
        if (can_hold_rows(out, &info->inputs[i].shape)) continue;
        return fail(WEIR_INVALID_ARGUMENT,
                    "input \"%s\" has no axis 0 that varies, so it cannot be batched; run this "
                    "model with a largest batch of 0",
                    info->inputs[i].name);
    }
    if (options->padding_count && !pads) {
        return fail(WEIR_INVALID_ARGUMENT, "the padded axes include none of an input");
    }
    for (size_t i = 0; i < info->output_count; i++) TRY(check_output(model, out, i, pads));
    return info->depends_on_data || out->max_rows == 1 ? WEIR_OK : compare_trials(model, memory);
}
