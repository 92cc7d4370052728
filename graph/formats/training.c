#include "graph/formats/training.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "graph/value.h"
#include "kernels/element.h"

static weir_status lower_one(training_lowering training, training_walk *walk, void *user) {
    trainable *model = training.model;
    trainable_graph *target = training.trains ? &model->training : &model->evaluation;
    graph_destroy(target->graph);
    *target = (trainable_graph){0};
    TRY(graph_create(&target->graph));
    target->weights = REGION_NEW(&model->memory, graph_value *, (size_t)model->weight_count);
    target->updates = REGION_NEW(&model->memory, graph_value *, (size_t)model->weight_count);
    if (!target->weights || !target->updates) return fail_no_memory();
    training.target = target;
    TRY(walk(user, &training));
    graph_remove_unused(target->graph);
    return WEIR_OK;
}

static weir_status lower_both(training_lowering training, training_walk *walk, void *user) {
    TRY(lower_one(training, walk, user));
    training.trains = true;
    return lower_one(training, walk, user);
}

static weir_status remove_states(trainable *model) {
    for (int i = 0; i < model->weight_count; i++) {
        if (!model->weights[i].is_state || !model->training.weights[i]->uses) continue;
        return fail(WEIR_UNSUPPORTED, "\"%.200s\" is both a weight and a custom operator's state",
                    model->weights[i].name);
    }
    int kept = 0;
    for (int i = 0; i < model->weight_count; i++) {
        if (model->weights[i].is_state) {
            free(model->weights[i].initial);
            continue;
        }
        model->training.weights[kept] = model->training.weights[i];
        model->training.updates[kept] = model->training.updates[i];
        model->evaluation.weights[kept] = model->evaluation.weights[i];
        model->weights[kept++] = model->weights[i];
    }
    model->weight_count = kept;
    return WEIR_OK;
}

weir_status training_lower(trainable *model, const frozen_names *frozen, training_walk *walk,
                           void *user) {
    weir_status status =
        lower_both((training_lowering){model, frozen, .frees_rows = true}, walk, user);
    if (status != WEIR_OK && status != WEIR_NO_MEMORY && model->fixed_rows) {
        /* Some operators need to know the size, as a Squeeze that names no axis does. */
        model->needs_fixed_rows = true;
        status = lower_both((training_lowering){model, .frozen = frozen}, walk, user);
    }
    return status == WEIR_OK ? remove_states(model) : status;
}

weir_status training_add_weight_inputs(lowering *l) {
    trainable *model = l->training->model;
    graph_value **inputs = l->training->target->weights;
    model->input_count = l->graph->input_count;
    for (int i = 0; i < model->weight_count; i++) {
        tensor_desc desc = desc_from_shape(&model->weights[i].shape);
        TRY(graph_add_input(l->graph, model->weights[i].name, &desc, NULL, &inputs[i]));
        TRY(lowering_track(l, inputs[i]));
    }
    return WEIR_OK;
}

/* The index of the weight whose input `value` is, or -1. Their ids follow one another. */
static int weight_of(const training_lowering *training, const graph_value *value) {
    int count = training->model->weight_count;
    if (!value || !count || value->kind != VALUE_INPUT) return -1;
    int index = value->id - training->target->weights[0]->id;
    return index >= 0 && index < count ? index : -1;
}

graph_value *training_widen(lowering *l, graph_value *value) {
    if (!dtype_is_half(value->desc.dtype)) return value;
    const graph_node *cast = value->producer;
    return emit_cast(l, cast && cast->op == OP_CAST ? cast->inputs[0] : value, WEIR_FLOAT32);
}

graph_value *training_as_state(lowering *l, graph_value *value, const char *name) {
    int weight = weight_of(l->training, value);
    if (l->status != WEIR_OK || (weight < 0 && value->kind != VALUE_CONSTANT)) return value;
    const void *elements = value->contents;
    if (weight >= 0) {
        l->training->model->weights[weight].is_state = true;
        elements = l->training->model->weights[weight].initial;
    }
    weir_shape shape = desc_to_shape(&value->desc);
    l->status = graph_add_constant(l->graph, &shape, elements, &value);
    if (l->status != WEIR_OK) return &l->placeholder;
    value->name = region_string(&l->graph->memory, name, strlen(name));
    return value->name ? lowering_result(l, value) : lowering_stop(l, fail_no_memory());
}

/* Integers have no gradient, so it passes through them as its bits. */
graph_value *training_stop_gradient(lowering *l, graph_value *x) {
    weir_dtype dtype = x->desc.dtype;
    if (!l->training->trains || !dtype_is_float(dtype)) return x;
    op_attrs as_bits = {.cast = dtype == WEIR_FLOAT64 ? WEIR_INT64 : WEIR_INT32};
    return EMIT(l, OP_COPY, &(op_attrs){.cast = dtype}, EMIT(l, OP_COPY, &as_bits, x));
}

static bool is_frozen(const training_lowering *training, int weight) {
    for (size_t i = 0; i < training->frozen->count; i++) {
        if (fnmatch(training->frozen->patterns[i], training->model->weights[weight].name, 0) == 0)
            return true;
    }
    return false;
}

/* A layer that is applied twice moves its statistics twice. */
static void move_statistic(lowering *l, int weight, graph_value *of_batch, float momentum) {
    trainable_graph *target = l->training->target;
    graph_value *before = target->updates[weight];
    graph_value *kept =
        emit_with_scalar(l, BINARY_MUL, before ? before : target->weights[weight], momentum);
    graph_value *after =
        emit_binary(l, BINARY_ADD, kept, emit_with_scalar(l, BINARY_MUL, of_batch, 1 - momentum));
    if (l->status != WEIR_OK) return;
    if (before) before->uses--;
    after->uses++;
    target->updates[weight] = after;
}

graph_value *training_batch_norm(lowering *l, graph_value *x, const batch_norm_layer *layer) {
    enum { RESULT, MEAN, VARIANCE, RESULT_COUNT };
    training_lowering *training = l->training;
    int mean = weight_of(training, layer->mean), variance = weight_of(training, layer->variance);
    if (mean >= 0) training->model->weights[mean].is_statistic = true;
    if (variance >= 0) training->model->weights[variance].is_statistic = true;
    if (!training->trains || layer->keeps_statistics || mean < 0 || variance < 0 ||
        is_frozen(training, mean) || is_frozen(training, variance)) {
        return NULL;
    }
    if (x->desc.rank < 2) {
        return REFUSE(l, WEIR_UNSUPPORTED, "the input is %s, but needs a batch and channels",
                      desc_text(&x->desc).text);
    }
    graph_value *inputs[] = {emit_move_axis(l, x, layer->axis, 1), layer->scale, layer->bias};
    graph_value *results[RESULT_COUNT] = {0};
    if (l->status == WEIR_OK) {
        l->status = graph_add_node(l->graph, l->node_name, OP_BATCH_NORM,
                                   &(op_attrs){.batch_norm.epsilon = layer->epsilon}, inputs,
                                   COUNT_OF(inputs), results);
    }
    for (int i = 0; i < RESULT_COUNT; i++) results[i] = lowering_result(l, results[i]);
    move_statistic(l, mean, results[MEAN], layer->momentum);
    move_statistic(l, variance, results[VARIANCE], layer->momentum);
    return emit_move_axis(l, results[RESULT], 1, layer->axis);
}

static graph_value *dropout_key(lowering *l) {
    graph_value **key = &l->training->target->dropout_key;
    if (!*key && l->status == WEIR_OK) {
        tensor_desc desc = {.dtype = WEIR_INT64, .rank = 1, .dims = {DROPOUT_KEY_LENGTH}};
        l->status = graph_add_input(l->graph, "the dropout key", &desc, NULL, key);
    }
    return lowering_result(l, *key);
}

graph_value *training_dropout(lowering *l, graph_value *x, float ratio, graph_value **mask) {
    if (mask) *mask = emit_filled(l, 1, x);
    if (!(ratio >= 0 && ratio < 1)) {
        return REFUSE(l, WEIR_CORRUPT, "a dropout ratio must be from 0 to below 1, not %g", ratio);
    }
    if (!l->training->trains || ratio == 0) return x;
    op_attrs attrs = {.dropout = {ratio, l->training->dropout_count++}};
    graph_value *key = dropout_key(l);
    if (mask) *mask = EMIT(l, OP_DROPOUT, &attrs, *mask, key);
    return EMIT(l, OP_DROPOUT, &attrs, x, key);
}
