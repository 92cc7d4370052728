#include "kernels/kernel.h"

#include "engine/base/log.h"
#include "engine/context.h"

static weir_status run_reference(const kernel_run *run) {
    return op_evaluate(run->call, run->inputs, run->outputs);
}

static const kernel reference_kernel = {.name = "reference", .run = run_reference};

static void clear_results(kernel_setup *setup) {
    setup->state = NULL;
    setup->workspace_bytes = 0;
    setup->needs_worker = false;
    setup->detail[0] = '\0';
}

/* NULL if there is none. */
static const kernel *const *first_rung(const op_def *def, const kernel_setup *setup, bool on_cpu) {
    bool takes_last = def->only_last_is_general && setup->call->inputs->dtype != WEIR_FLOAT32;
    if (on_cpu) return takes_last || setup->wants_reference ? NULL : def->cpu;
    const kernel *const *rung = def->cuda;
    while (takes_last && rung && rung[0] && rung[1]) rung++;
    return rung;
}

weir_status kernel_choose(kernel_setup *setup, const kernel **out) {
    const op_def *def = op_get(setup->call->op);
    bool on_cpu = task_device(setup->task).kind == WEIR_CPU;
    weir_status refusal = WEIR_OK;
    for (const kernel *const *rung = first_rung(def, setup, on_cpu); rung && *rung; rung++) {
        clear_results(setup);
        weir_status status = (*rung)->prepare(setup);
        if (status == WEIR_OK) {
            *out = *rung;
            return WEIR_OK;
        }
        refusal = fail_within(status, "kernel %s", (*rung)->name);
        if (refusal != WEIR_UNSUPPORTED && refusal != WEIR_UNAVAILABLE) return refusal;
        log_note("%s steps down from %s", def->name, weir_last_error());
    }
    clear_results(setup);
    if (on_cpu) {
        *out = &reference_kernel;
        return WEIR_OK;
    }
    if (refusal != WEIR_OK) return fail_within(refusal, "no GPU kernel can run %s", def->name);
    return fail(WEIR_UNSUPPORTED, "this build has no GPU kernel for %s", def->name);
}
