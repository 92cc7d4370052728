#include "graph/formats/bodies.h"

#include "graph/control.h"

graph_value **lowering_new_values(lowering *l, int count) {
    if (l->status != WEIR_OK) return NULL;
    graph_value **values = REGION_NEW(&l->graph->memory, graph_value *, (size_t)count);
    if (!values) l->status = fail_no_memory();
    for (int i = 0; values && i < count; i++) values[i] = &l->placeholder;
    return values;
}

static weir_status fill_body(lowering *l, body_source source, const tensor_desc *descs,
                             int input_count, int output_count) {
    graph_value **inputs = lowering_new_values(l, input_count + output_count);
    TRY(l->status);
    for (int i = 0; i < input_count; i++) {
        TRY(graph_add_input(l->graph, "", &descs[i], NULL, &inputs[i]));
        inputs[i]->name = NULL;
        TRY(lowering_track(l, inputs[i]));
    }
    graph_value **outputs = inputs + input_count;
    source.emit(l, source.user, inputs, outputs);
    TRY(l->status);
    for (int i = 0; i < output_count; i++) {
        TRY(graph_add_output(l->graph, outputs[i]->name ? outputs[i]->name : "", outputs[i], NULL));
    }
    return WEIR_OK;
}

static weir_status build_body(lowering *l, body_source source, const tensor_desc *descs,
                              int input_count, int output_count, graph_body **out) {
    TRY(graph_begin_body(l->graph, out));
    weir_status status = fill_body(l, source, descs, input_count, output_count);
    if (status == WEIR_OK) return graph_end_body(l->graph, *out);
    graph_abandon_body(l->graph, *out);
    return status;
}

static void track_all(lowering *l, graph_value **values, int count) {
    for (int i = 0; i < count; i++) values[i] = lowering_result(l, values[i]);
}

static bool is_constant_flag(const graph_value *value, bool flag) {
    return value->kind == VALUE_CONSTANT && value->desc.dtype == WEIR_BOOL &&
           desc_count(&value->desc) == 1 && (*(const uint8_t *)value->contents != 0) == flag;
}

static weir_status add_if(lowering *l, graph_value *condition, body_source if_true,
                          body_source if_false, graph_value **outputs, int output_count) {
    graph_body *first, *second;
    TRY(build_body(l, if_true, NULL, 0, output_count, &first));
    TRY(build_body(l, if_false, NULL, 0, output_count, &second));
    return graph_add_if(l->graph, l->node_name, condition, first, second, outputs);
}

void emit_if(lowering *l, graph_value *condition, body_source if_true, body_source if_false,
             graph_value **outputs, int output_count) {
    if (is_constant_flag(condition, true)) {
        if_true.emit(l, if_true.user, NULL, outputs);
    } else if (is_constant_flag(condition, false)) {
        if_false.emit(l, if_false.user, NULL, outputs);
    } else if (l->status == WEIR_OK) {
        l->status = add_if(l, condition, if_true, if_false, outputs, output_count);
    }
    track_all(l, outputs, output_count);
}

/* Gives a fresh symbol to each size that a trip changes, and counts them. */
static weir_status widen(graph *graph, const graph_value *first, const graph_value *next,
                         tensor_desc *carried, int *widened) {
    if (next->desc.dtype != carried->dtype || next->desc.rank != carried->rank) {
        return fail(WEIR_UNSUPPORTED,
                    "a trip turns %s into %s, and a change of type or rank is not supported",
                    desc_text(carried).text, desc_text(&next->desc).text);
    }
    for (int axis = 0; axis < carried->rank; axis++) {
        int64_t *size = &carried->dims[axis];
        if (*size != first->desc.dims[axis] || *size == next->desc.dims[axis]) continue;
        *size = dim_fresh(&graph->dims);
        ++*widened;
    }
    return graph->dims.out_of_memory ? fail_no_memory() : WEIR_OK;
}

/* As exporters write a loop that only counts. */
static bool stays_true(const graph_value *first, const graph_body *body) {
    const graph_value *next = body->outputs[0].value;
    return is_constant_flag(first, true) &&
           (next == body->inputs[1].value || is_constant_flag(next, true));
}

/* The body is first built for the shapes of the first trip, and again until no more sizes vary. */
static weir_status add_loop(lowering *l, const loop_source *loop, graph_value **outputs) {
    int count = loop->carried_count;
    tensor_desc *descs = REGION_NEW(&l->graph->memory, tensor_desc, (size_t)count + 1);
    if (!descs) return fail_no_memory();
    descs[0].dtype = WEIR_INT64;
    for (int i = 0; i < count; i++) {
        tensor_desc *desc = &descs[1 + i];
        *desc = loop->carried[i]->desc;
        /* What starts empty will grow, and a branch for later trips may not load without that. */
        for (int axis = 0; axis < desc->rank; axis++) {
            if (desc->dims[axis] == 0) desc->dims[axis] = dim_fresh(&l->graph->dims);
        }
    }
    graph_body *body = NULL;
    for (int widened = 1; widened;) {
        TRY(build_body(l, loop->body, descs, 1 + count, loop->output_count, &body));
        widened = 0;
        for (int i = 0; i < count; i++) {
            TRY(widen(l->graph, loop->carried[i], body->outputs[i].value, &descs[1 + i], &widened));
        }
    }
    control control = {
        {body}, count, .has_condition = loop->has_condition && !stays_true(loop->carried[0], body)};
    if (!loop->trips && !control.has_condition) return fail(WEIR_CORRUPT, "the loop never ends");
    return graph_add_loop(l->graph, l->node_name, &control, loop->trips, loop->carried, outputs);
}

void emit_loop(lowering *l, const loop_source *loop, graph_value **outputs) {
    if (l->status == WEIR_OK) l->status = add_loop(l, loop, outputs);
    track_all(l, outputs, loop->output_count);
}
