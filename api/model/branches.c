/* Running a branch or a loop. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/model/conductor.h"
#include "api/tensor/operand.h"
#include "graph/control.h"

/* A loop queues no more than this ahead, so that a failure or an interruption soon stops it. */
#define MAX_TRIPS_QUEUED 16

static weir_status read_single(const conductor *conductor, weir_tensor *tensor, const char *role,
                               void *out) {
    tensor_desc desc = tensor_describe(tensor);
    if (desc_count(&desc) == 1) return conductor_read(conductor, tensor, out, desc_bytes(&desc));
    return fail(WEIR_INVALID_ARGUMENT, "%s is %s, but must be a single value", role,
                desc_text(&desc).text);
}

static weir_status read_condition(const conductor *conductor, weir_tensor *tensor, bool *out) {
    uint8_t byte = 0;
    TRY(read_single(conductor, tensor, "the condition", &byte));
    *out = byte != 0;
    return WEIR_OK;
}

weir_status conduct_if(const conductor *conductor, const graph_node *node,
                       weir_tensor *const *inputs, weir_tensor **outputs) {
    bool holds;
    TRY(read_condition(conductor, inputs[0], &holds));
    graph_body *const *bodies = node->attrs.control->bodies;
    const graph_body *body = bodies[!holds];
    weir_tensor *const *captured = inputs + 1 + (holds ? 0 : bodies[0]->captured_count);
    return conduct_program(conductor, body->program, captured, body->input_count, outputs);
}

typedef struct loop {
    const conductor *conductor;
    const graph_body *body;
    int carried_count, collected_count;
    weir_tensor **inputs, **outputs; /* The body's. */
    /* For each collected value, room for `capacity` trips. It doubles, so a long loop holds few
     * tensors. */
    weir_tensor **stacks;
    int64_t trips, capacity;
} loop;

static weir_status copy_rows(weir_tensor *stack, int64_t first, weir_tensor *rows) {
    weir_tensor *place;
    TRY(weir_tensor_view(stack, rows->shape.rank, rows->shape.dims, NULL, first * stack->strides[0],
                         &place));
    weir_status status = weir_tensor_copy(place, rows);
    weir_tensor_release(place);
    return status;
}

static weir_status grow_stack(const loop *loop, const weir_shape *row, weir_tensor **stack) {
    const weir_model *model = loop->conductor->model;
    weir_shape shape = {row->dtype, row->rank + 1, {loop->capacity}};
    memcpy(shape.dims + 1, row->dims, (size_t)row->rank * sizeof *row->dims);
    weir_tensor *smaller = *stack;
    weir_status status =
        tensor_create_pending(model->engine, model->options.device, false, &shape, stack);
    if (status == WEIR_OK && smaller) status = copy_rows(*stack, 0, smaller);
    if (*stack != smaller) weir_tensor_release(smaller);
    return status;
}

static weir_status check_row(const loop *loop, int index, const weir_shape *row) {
    const weir_tensor *stack = loop->stacks[index];
    if (!stack ||
        memcmp(stack->shape.dims + 1, row->dims, (size_t)row->rank * sizeof *row->dims) == 0) {
        return WEIR_OK;
    }
    tensor_desc desc = desc_from_shape(row);
    return fail(WEIR_INVALID_ARGUMENT, "\"%s\" is collected, but has changed its shape to %s",
                loop->body->outputs[loop->carried_count + index].name, desc_text(&desc).text);
}

static weir_status collect(loop *loop, int64_t first_capacity) {
    bool is_full = loop->trips == loop->capacity;
    if (is_full) loop->capacity = MAX(2 * loop->capacity, first_capacity);
    for (int i = 0; i < loop->collected_count; i++) {
        weir_tensor *row = loop->outputs[loop->carried_count + i];
        TRY(check_row(loop, i, &row->shape));
        if (is_full) TRY(grow_stack(loop, &row->shape, &loop->stacks[i]));
        TRY(copy_rows(loop->stacks[i], loop->trips, row));
    }
    return WEIR_OK;
}

static weir_status make_trip(loop *loop, int64_t first_capacity) {
    const graph_body *body = loop->body;
    tensors_release(loop->inputs, 1);
    if (body->inputs[0].value->uses) {
        TRY(tensor_create_filled(loop->conductor->model->engine, &(weir_shape){.dtype = WEIR_INT64},
                                 &loop->trips, &loop->inputs[0]));
    }
    TRY(conduct_program(loop->conductor, body->program, loop->inputs, body->input_count,
                        loop->outputs));
    TRY(collect(loop, first_capacity));
    for (int i = 0; (loop->trips + 1) % MAX_TRIPS_QUEUED == 0 && i < body->output_count; i++) {
        TRY(conductor_wait(loop->conductor, loop->outputs[i]));
    }
    for (int i = 0; i < loop->carried_count; i++) {
        weir_tensor *spent = loop->inputs[1 + i];
        loop->inputs[1 + i] = loop->outputs[i];
        loop->outputs[i] = spent;
    }
    tensors_release(loop->outputs, (size_t)body->output_count);
    loop->trips++;
    return WEIR_OK;
}

static weir_status finish_stack(const loop *loop, int index, const graph_value *result,
                                weir_tensor **out) {
    if (loop->trips) return weir_tensor_slice(loop->stacks[index], 0, 0, loop->trips, 1, out);
    weir_shape shape = desc_to_shape(&result->desc);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (!dim_is_known(shape.dims[axis])) shape.dims[axis] = 0;
    }
    return weir_tensor_create(loop->conductor->model->engine, &shape, out);
}

static weir_status run_loop(loop *loop, const graph_node *node, weir_tensor *const *inputs,
                            weir_tensor **outputs) {
    for (int i = 1; i < node->input_count; i++) TRY(tensor_share(inputs[i], &loop->inputs[i]));
    int64_t most = INT64_MAX;
    if (inputs[0]) TRY(read_single(loop->conductor, inputs[0], "the number of trips", &most));
    bool has_condition = node->attrs.control->has_condition, goes_on = true;
    while (loop->trips < most) {
        TRY(conductor_may_go_on(loop->conductor));
        if (has_condition) TRY(read_condition(loop->conductor, loop->inputs[1], &goes_on));
        if (!goes_on) break;
        weir_status status = make_trip(loop, has_condition ? 1 : most);
        if (status != WEIR_OK) return fail_within(status, "by trip %" PRId64, loop->trips);
    }
    for (int i = 0; i < loop->carried_count; i++)
        TRY(tensor_share(loop->inputs[1 + i], &outputs[i]));
    for (int i = loop->carried_count; i < node->output_count; i++) {
        TRY(finish_stack(loop, i - loop->carried_count, node->outputs[i], &outputs[i]));
    }
    return WEIR_OK;
}

weir_status conduct_loop(const conductor *conductor, const graph_node *node,
                         weir_tensor *const *inputs, weir_tensor **outputs) {
    const graph_body *body = node->attrs.control->bodies[0];
    int carried_count = node->attrs.control->carried_count;
    loop loop = {conductor, body, carried_count,
                 .collected_count = body->output_count - carried_count};
    size_t count =
        (size_t)body->input_count + (size_t)body->output_count + (size_t)loop.collected_count;
    weir_tensor **tensors = calloc(count, sizeof *tensors);
    if (!tensors) return fail_no_memory();
    loop.inputs = tensors;
    loop.outputs = loop.inputs + body->input_count;
    loop.stacks = loop.outputs + body->output_count;
    weir_status status = run_loop(&loop, node, inputs, outputs);
    tensors_release(tensors, count);
    free(tensors);
    return status;
}
