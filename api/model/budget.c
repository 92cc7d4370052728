#include "api/model/budget.h"

#include "graph/value.h"

weir_status budget_check_weights(const weir_model *model) {
    size_t budget = model->options.memory_budget;
    if (!budget || model->info.weight_bytes <= budget) return WEIR_OK;
    return fail(WEIR_NO_MEMORY, "the weights take %zu bytes, but the memory budget is %zu",
                model->info.weight_bytes, budget);
}

/* Those that are staged lie in the arena. */
static size_t port_bytes(const model_run *run) {
    const plan *plan = run->plan->plan;
    int inputs = run->stage->input_count;
    size_t total = 0;
    for (int port = 0; port < inputs + run->stage->output_count; port++) {
        if (plan->staged && !run->resident[port]) continue;
        tensor_desc desc = desc_from_shape(port < inputs ? &run->shapes[port]
                                                         : &plan->output_shapes[port - inputs]);
        total += desc_bytes(&desc);
    }
    return total;
}

static size_t other_arenas(const weir_model *model, int own) {
    size_t total = 0;
    for (int i = 0; i < model->options.slots; i++)
        total += i == own ? 0 : model->slots[i].arena.bytes;
    return total;
}

weir_status weir_model_memory(weir_model *model, size_t *out) {
    if (!model || !out) return fail_null_argument();
    TRY(engine_enter(model->engine));
    pthread_mutex_lock(&model->lock);
    *out = model->info.weight_bytes + other_arenas(model, -1);
    pthread_mutex_unlock(&model->lock);
    engine_leave(model->engine);
    return WEIR_OK;
}

static void move_to_largest_arena(model_run *run) {
    slot *slots = run->model->slots;
    slots[run->slot].pending_runs--;
    for (int i = 0; i < run->model->options.slots; i++) {
        if (slots[i].arena.bytes > slots[run->slot].arena.bytes) run->slot = i;
    }
    slots[run->slot].pending_runs++;
    run->vars[RUN_TURN] = slots[run->slot].turn;
}

weir_status budget_make_room(model_run *run, size_t *most) {
    weir_model *model = run->model;
    size_t budget = model->options.memory_budget, weights = model->info.weight_bytes;
    *most = SIZE_MAX;
    if (!budget) return WEIR_OK;
    size_t arena = run->plan->plan->arena_bytes, ports = port_bytes(run);
    if (arena + ports > budget - weights) {
        return fail(WEIR_NO_MEMORY,
                    "the run needs %zu bytes beside %zu of weights, but the model's memory budget "
                    "is %zu; use smaller inputs",
                    arena + ports, weights, budget);
    }
    /* Runs that do not fit side by side take turns in one slot. */
    size_t room = budget - weights - ports;
    if (other_arenas(model, run->slot) > room - arena) move_to_largest_arena(run);
    for (int i = 0; other_arenas(model, run->slot) > room - arena; i++) {
        if (i == run->slot) continue;
        weir_var_release(model->slots[i].arena.var);
        model->slots[i].arena = (slot_memory){0};
    }
    *most = room - other_arenas(model, run->slot);
    return WEIR_OK;
}
