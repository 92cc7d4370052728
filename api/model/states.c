#include "api/model/states.h"

#include <stdlib.h>

#include "engine/context.h"
#include "kernels/custom/node.h"

typedef struct state {
    weir_var *var;
    bool on_host;
    bool is_loaded; /* Holding the variable guards it. */
} state;

struct state_store {
    int count;
    state states[]; /* By the values' ids. */
};

static weir_status add_states(const weir_model *model, const graph_node *node, state_store *store) {
    const custom_node *custom = node->attrs.custom;
    weir_device device = model->options.device;
    TRY(custom_check_device(custom, device.kind));
    bool on_host = custom_runs_on_host(custom, device.kind);
    if (on_host) device = (weir_device){WEIR_CPU, 0};
    for (int i = custom->counts.inputs; i < node->input_count; i++) {
        state *added = &store->states[node->inputs[i]->id];
        if (added->var && added->on_host != on_host) {
            return fail(WEIR_UNSUPPORTED, "host code and GPU code cannot share the state \"%s\"",
                        custom_operand_name(custom, i));
        }
        if (added->var) continue;
        added->on_host = on_host;
        storage_request request = {device, false, desc_bytes(&node->inputs[i]->desc)};
        TRY(scratch_var_create(model->engine, &request, &added->var));
        scratch_var_set_label(added->var, model->label);
    }
    return WEIR_OK;
}

weir_status state_store_create(const weir_model *model, state_store **out) {
    const graph *graph = model->graph;
    if (!graph->custom_nodes) return WEIR_OK;
    state_store *store = calloc(1, sizeof *store + (size_t)graph->value_count * sizeof(state));
    if (!store) return fail_no_memory();
    store->count = graph->value_count;
    *out = store;
    for (const stage *each = graph->stages; each; each = each->next_in_graph) {
        const graph_node *node = each->first;
        for (int i = 0; i < each->node_count; i++, node = node->next) {
            weir_status status = node->op == OP_CUSTOM ? add_states(model, node, store) : WEIR_OK;
            if (status != WEIR_OK) return fail_at_node(status, node);
        }
    }
    return WEIR_OK;
}

void state_store_destroy(state_store *store) {
    for (int id = 0; store && id < store->count; id++) weir_var_release(store->states[id].var);
    free(store);
}

weir_var *state_var(const state_store *store, const graph_value *initial) {
    return store->states[initial->id].var;
}

weir_status state_address(state_store *store, weir_task_context *task, const graph_value *initial,
                          void **out) {
    state *found = &store->states[initial->id];
    *out = var_data(found->var);
    if (found->is_loaded) return WEIR_OK;
    TRY(task_upload(task, *out, initial->contents, desc_bytes(&initial->desc)));
    found->is_loaded = true;
    return WEIR_OK;
}
