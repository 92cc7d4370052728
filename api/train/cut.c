/* Cutting a plan into pieces. */
#include "api/train/step_plan.h"
#include "graph/autodiff/autodiff.h"

typedef struct cutter {
    const replica *replica;
    const weight_layout *layout;
    step_plan *plan;
    /* For each bucket: the first step that touches no gradient of it, or of one before it. */
    int whole_from[MAX_BUCKETS];
} cutter;

static void note_buckets(const cutter *cutter, const plan_step *step, plan_piece *piece) {
    const step_graph *graph = &cutter->plan->graph;
    for (int i = 0; i < step->call.input_count + step->call.output_count; i++) {
        const plan_buffer *buffer = step->inputs[i].buffer;
        if (!buffer || (buffer->kind != BUFFER_INPUT && buffer->kind != BUFFER_OUTPUT)) continue;
        bool is_input = buffer->kind == BUFFER_INPUT;
        int weight = (is_input ? graph->input_weights : graph->output_weights)[buffer->port];
        int bucket = weight < 0 ? 0 : cutter->layout->places[weight].bucket;
        if (!is_input) piece->gradients_used |= BUCKET_BIT(bucket);
        if (is_input && weight >= 0) piece->weights_read |= BUCKET_BIT(bucket);
    }
}

static void find_bucket_ends(cutter *cutter) {
    const plan *plan = cutter->plan->plan;
    int count = cutter->layout->bucket_count, index = 0;
    for (const plan_step *step = plan->steps; step; step = step->next, index++) {
        plan_piece alone = {0};
        note_buckets(cutter, step, &alone);
        if (!alone.gradients_used) continue;
        for (int bucket = __builtin_ctzll(alone.gradients_used); bucket < count; bucket++) {
            cutter->whole_from[bucket] = index + 1;
        }
    }
    /* The last piece ends the last bucket, as it does an evaluation's tally. */
    for (int bucket = cutter->plan->trains ? count - 1 : 0; bucket < count; bucket++) {
        cutter->whole_from[bucket] = plan->step_count + 1;
    }
}

static plan_piece *add_piece(const cutter *cutter, piece_kind kind, int first) {
    step_plan *plan = cutter->plan;
    plan_piece *piece = &plan->pieces[plan->piece_count];
    int whole = plan->piece_count++ ? piece[-1].buckets_after : 0;
    *piece = (plan_piece){kind, first, first, .buckets_before = whole, .buckets_after = whole};
    return piece;
}

/* Returns whether that made any more of them whole. */
static bool end_buckets(const cutter *cutter, plan_piece *piece, int step) {
    int before = piece->buckets_after;
    while (piece->buckets_after < cutter->layout->bucket_count &&
           cutter->whole_from[piece->buckets_after] <= step) {
        piece->gradients_used |= BUCKET_BIT(piece->buckets_after++);
    }
    return piece->buckets_after > before;
}

static weir_status find_instance(const cutter *cutter, custom_use *use) {
    step_plan *plan = cutter->plan;
    const custom_node *forward = custom_forward_of(use->step->call.attrs->custom);
    if (forward) {
        const plan_piece *piece = plan->pieces;
        while (!piece->custom || piece->custom->instance->node != forward) piece++;
        *use = (custom_use){use->step, piece->custom->instance, CUSTOM_BACKWARD,
                            piece->custom->state_weights};
        if (use->instance->on_host ? forward->op->backward : forward->op->backward_cuda)
            return WEIR_OK;
        return fail(WEIR_UNSUPPORTED, "the operator has no `%s`",
                    use->instance->on_host ? "backward" : "backward_cuda");
    }
    const custom_node *node = use->step->call.attrs->custom;
    weir_device_kind device = cutter->replica->device.kind;
    TRY(custom_check_device(node, device));
    use->pass = plan->trains ? CUSTOM_TRAINING : CUSTOM_INFERENCE;
    use->state_weights = REGION_NEW(&plan->memory, int, (size_t)node->counts.states);
    if (!use->state_weights) return fail_no_memory();
    for (int i = 0; i < node->counts.states; i++) {
        const graph_value *state = use->step->custom->inputs[node->counts.inputs + i];
        TRY(layout_find(cutter->layout, state->name, &use->state_weights[i]));
    }
    use->instance = &plan->instances[plan->instance_count++];
    return custom_instance_init(cutter->replica->trainer->engine, &use->step->call, device,
                                use->instance);
}

static weir_status add_custom_pieces(const cutter *cutter, const plan_step *step, int index) {
    step_plan *plan = cutter->plan;
    custom_use *use = REGION_NEW(&plan->memory, custom_use, 1);
    if (!use) return fail_no_memory();
    use->step = step;
    weir_status status = find_instance(cutter, use);
    if (status != WEIR_OK) return fail_at_step(status, step);

    static const piece_kind kinds[] = {PIECE_DOWNLOAD, PIECE_CUSTOM, PIECE_UPLOAD};
    bool is_exchanged = cutter->replica->device.kind != WEIR_CPU && use->instance->on_host;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i] != PIECE_CUSTOM && !is_exchanged) continue;
        plan_piece *piece = add_piece(cutter, kinds[i], index);
        piece->custom = use;
        note_buckets(cutter, step, piece);
    }
    size_t bytes = 0;
    for (int i = 0; is_exchanged && i < custom_pass_operand_count(use->instance->node, use->pass);
         i++) {
        bytes += round_up(custom_operand_bytes(use, i), BLOCK_ALIGNMENT);
    }
    plan->exchange_bytes = MAX(plan->exchange_bytes, MAX(bytes, is_exchanged));
    return WEIR_OK;
}

weir_status step_plan_cut(const replica *replica, step_plan *plan) {
    cutter cutter = {replica, &replica->trainer->layout, .plan = plan};
    size_t customs = (size_t)plan->plan->custom_count;
    plan->pieces = REGION_NEW(&plan->memory, plan_piece, 4 * customs + MAX_BUCKETS + 1);
    plan->instances = REGION_NEW(&plan->memory, custom_instance, customs);
    if (!plan->pieces || !plan->instances) return fail_no_memory();
    find_bucket_ends(&cutter);

    plan_piece *open = add_piece(&cutter, PIECE_KERNELS, 0);
    int index = 0;
    for (const plan_step *step = plan->plan->steps; step; step = step->next, index++) {
        if (end_buckets(&cutter, open, index)) open = add_piece(&cutter, PIECE_KERNELS, index);
        if (step->custom) {
            TRY(add_custom_pieces(&cutter, step, index));
            open = add_piece(&cutter, PIECE_KERNELS, index + 1);
        } else {
            note_buckets(&cutter, step, open);
            open->end++;
        }
    }
    end_buckets(&cutter, open, index + 1);
    return WEIR_OK;
}
