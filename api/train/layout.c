#include "api/train/layout.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "graph/autodiff/autodiff.h"
#include "graph/value.h"
#include "kernels/custom/node.h"
#include "memory/block_pool.h"

#define LARGEST_DEFAULT_BUCKET ((size_t)16 << 20)
#define SMALLEST_DEFAULT_BUCKET ((size_t)16 << 10)
#define FEWEST_DEFAULT_BUCKETS 4

static int index_of(const weight_layout *layout, const char *name) {
    for (int i = 0; i < layout->weight_count; i++) {
        if (strcmp(layout->weights[i].name, name) == 0) return i;
    }
    return -1;
}

weir_status layout_find(const weight_layout *layout, const char *name, int *out) {
    *out = index_of(layout, name);
    return *out >= 0 ? WEIR_OK : fail(WEIR_INVALID_ARGUMENT, "there is no weight \"%.200s\"", name);
}

static void add_weight(weight_layout *layout, weir_weight weight, const void *initial) {
    tensor_desc desc = desc_from_shape(&weight.shape);
    layout->weights[layout->weight_count] = weight;
    layout->places[layout->weight_count++] =
        (weight_place){FIXED_BUCKET, GROUP_DECAYED, .bytes = desc_bytes(&desc), initial};
}

static const graph_node *next_with_states(const graph_node *node) {
    while (node && !(node->op == OP_CUSTOM && node->attrs.custom->counts.states)) node = node->next;
    return node;
}

static size_t count_states(const graph *graph) {
    size_t count = 0;
    for (const graph_node *node = graph->first; (node = next_with_states(node));
         node = node->next) {
        count += (size_t)node->attrs.custom->counts.states;
    }
    return count;
}

/* A state that the model left to start as zeros has no name yet. */
static weir_status add_state(region *memory, weight_layout *layout, const graph_node *node,
                             int input) {
    graph_value *state = node->inputs[input];
    if (!state->name) {
        char name[256];
        snprintf(name, sizeof name, "%.100s_%.100s", node->name,
                 custom_operand_name(node->attrs.custom, input));
        if (index_of(layout, name) >= 0) {
            snprintf(name + strlen(name), 16, "_%d", layout->weight_count);
        }
        state->name = region_string(memory, name, strlen(name));
        if (!state->name) return fail_no_memory();
    }
    int known = index_of(layout, state->name);
    if (known >= 0 && layout->weights[known].role == WEIR_WEIGHT_STATE) return WEIR_OK;
    if (known >= 0) {
        return fail(WEIR_UNSUPPORTED, "\"%.200s\" is both a weight and a state", state->name);
    }
    add_weight(layout, (weir_weight){state->name, desc_to_shape(&state->desc), WEIR_WEIGHT_STATE},
               state->contents);
    return WEIR_OK;
}

static weir_status add_states(region *memory, const trainable *model, weight_layout *layout) {
    const graph_node *node = model->training.graph->first, *twin = model->evaluation.graph->first;
    for (; (node = next_with_states(node)); node = node->next, twin = twin->next) {
        twin = next_with_states(twin);
        for (int i = node->attrs.custom->counts.inputs; i < node->input_count; i++) {
            TRY(add_state(memory, layout, node, i));
            twin->inputs[i]->name = node->inputs[i]->name;
        }
    }
    return WEIR_OK;
}

/* Sets an entry of `matched` for each of the first `count` weights that a pattern names. */
static weir_status match(const weight_layout *layout, int count, frozen_names names,
                         const char *role, bool *matched) {
    for (size_t i = 0; i < names.count; i++) {
        bool any = false;
        for (int w = 0; w < count; w++) {
            if (fnmatch(names.patterns[i], layout->weights[w].name, 0) == 0)
                matched[w] = any = true;
        }
        if (any) continue;
        return fail(WEIR_INVALID_ARGUMENT,
                    "the pattern \"%.200s\" for %s weights matches none; their names are like "
                    "\"%.200s\"",
                    names.patterns[i], role, count ? layout->weights[0].name : "");
    }
    return WEIR_OK;
}

static weir_status assign_roles(region *scratch, const trainable *model, int output,
                                const weir_trainer_options *options, weight_layout *layout) {
    const trainable_graph *training = &model->training;
    int count = model->weight_count;
    bool *frozen = REGION_NEW(scratch, bool, (size_t)count);
    bool *undecayed = REGION_NEW(scratch, bool, (size_t)count);
    bool *reached = REGION_NEW(scratch, bool, (size_t)training->graph->value_count);
    if (!frozen || !undecayed || !reached) return fail_no_memory();
    TRY(match(layout, count, (frozen_names){options->frozen, options->frozen_count}, "frozen",
              frozen));
    TRY(match(layout, count, (frozen_names){options->undecayed, options->undecayed_count},
              "undecayed", undecayed));
    mark_gradient_paths(training->graph, training->graph->outputs[output].value, reached);

    bool trains_any = false;
    for (int i = 0; i < count; i++) {
        if (frozen[i]) continue;
        if (training->updates[i]) {
            layout->weights[i].role = WEIR_WEIGHT_STATISTIC;
            layout->places[i].group = GROUP_AVERAGED;
            layout->places[i].bucket = 0;
        } else if (!model->weights[i].is_statistic && training->weights[i] &&
                   reached[training->weights[i]->id]) {
            layout->weights[i].role = WEIR_WEIGHT_TRAINED;
            layout->places[i].group = undecayed[i] ? GROUP_UNDECAYED : GROUP_DECAYED;
            trains_any = true;
        }
    }
    if (trains_any) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "there is nothing to train: the output depends on no float32 "
                "weight that is not frozen");
}

static size_t room_for(const weight_place *place) {
    return round_up(place->bytes, BLOCK_ALIGNMENT);
}

/* A small model has several too, or nothing could overlap its backward pass. */
static size_t bucket_size(const weight_layout *layout, size_t asked) {
    size_t total = 0;
    for (int i = 0; i < layout->weight_count; i++) {
        if (layout->weights[i].role == WEIR_WEIGHT_TRAINED) total += room_for(&layout->places[i]);
    }
    size_t usual = MAX(total / FEWEST_DEFAULT_BUCKETS, SMALLEST_DEFAULT_BUCKET);
    return MAX(asked ? asked : MIN(usual, LARGEST_DEFAULT_BUCKET), total / (MAX_BUCKETS / 2));
}

/* A weight's gradient is whole once the backward pass has reached its first use. */
static weir_status fill_buckets(region *scratch, const trainable *model, size_t size,
                                weight_layout *layout) {
    const graph *graph = model->training.graph;
    int *waiting = REGION_NEW(scratch, int, (size_t)graph->value_count); /* An index, plus 1. */
    int *by_use = REGION_NEW(scratch, int, (size_t)model->weight_count), count = 0;
    if (!waiting || !by_use) return fail_no_memory();
    for (int i = 0; i < model->weight_count; i++) {
        if (layout->weights[i].role != WEIR_WEIGHT_TRAINED) continue;
        waiting[model->training.weights[i]->id] = i + 1;
        layout->places[i].bucket = 0; /* For one that is the output itself. */
    }
    GRAPH_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++) {
            int *index = node->inputs[i] ? &waiting[node->inputs[i]->id] : NULL;
            if (!index || !*index) continue;
            by_use[count++] = *index - 1;
            *index = 0;
        }
    }
    layout->bucket_count = 1;
    for (size_t filled = 0; count--;) {
        weight_place *place = &layout->places[by_use[count]];
        if (filled && filled + room_for(place) > size && layout->bucket_count < MAX_BUCKETS) {
            layout->bucket_count++;
            filled = 0;
        }
        place->bucket = layout->bucket_count - 1;
        filled += room_for(place);
    }
    return WEIR_OK;
}

static void assign_offsets(weight_layout *layout) {
    layout->buckets[0].bytes = BLOCK_ALIGNMENT;
    for (weight_group group = 0; group < GROUP_COUNT; group++) {
        for (int i = 0; i <= MAX_BUCKETS; i++) {
            layout->buckets[i].starts[group] = layout->buckets[i].bytes;
        }
        for (int i = 0; i < layout->weight_count; i++) {
            weight_place *place = &layout->places[i];
            if (place->group != group) continue;
            place->offset = layout->buckets[place->bucket].bytes;
            layout->buckets[place->bucket].bytes += room_for(place);
        }
    }
}

weir_status weight_layout_create(region *memory, trainable *model, int output,
                                 const weir_trainer_options *options, bool is_shared,
                                 weight_layout *out) {
    size_t most = (size_t)model->weight_count + count_states(model->training.graph);
    *out = (weight_layout){REGION_NEW(memory, weir_weight, most),
                           .places = REGION_NEW(memory, weight_place, most)};
    if (!out->weights || !out->places) return fail_no_memory();
    for (const trainable_weight *each = model->weights; out->weight_count < model->weight_count;
         each++) {
        add_weight(out, (weir_weight){each->name, each->shape, WEIR_WEIGHT_FROZEN}, each->initial);
    }
    TRY(add_states(memory, model, out));

    region scratch = {0};
    weir_status status = assign_roles(&scratch, model, output, options, out);
    size_t size = is_shared ? bucket_size(out, options->bucket_bytes) : SIZE_MAX;
    if (status == WEIR_OK) status = fill_buckets(&scratch, model, size, out);
    region_free(&scratch);
    if (status == WEIR_OK) assign_offsets(out);
    return status;
}

uint64_t layout_hash(const weight_layout *layout) {
    uint64_t hash = HASH_START;
    for (int i = 0; i < layout->weight_count; i++) {
        const weight_place *place = &layout->places[i];
        const uint64_t where[] = {(uint64_t)place->bucket, place->group, place->offset,
                                  place->bytes};
        hash = hash_bytes(hash, layout->weights[i].name, strlen(layout->weights[i].name));
        hash = hash_bytes(hash, where, sizeof where);
    }
    return hash;
}
