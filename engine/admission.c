#include "engine/admission.h"

#include "engine/pools.h"
#include "engine/var.h"

/* A variable has its block a moment before it has its data, while the rest may still fail. */
static bool lacks_memory(const var_access *access) {
    return access->writes && access->var->has_storage && !access->var->data;
}

static block_request scratch_request(const task *task, size_t bytes, int timeline) {
    return (block_request){bytes, timeline, false, {WEIR_USE_SCRATCH, NULL, task->name, NULL}};
}

/* A device is opened before any variable names it, so this needs no lock. */
static uint8_t pool_number_of(const weir_var *var) {
    if (var->storage.device.kind == WEIR_CPU) return pool_number(var->engine->cpu, false);
    device *const *each = var->engine->gpus;
    while ((*each)->id.index != var->storage.device.index) each++;
    return pool_number(*each, var->storage.pinned);
}

block_pool *admission_short_pool(const task *task) {
    return numbered_pool(task->device->engine, task->short_pool);
}

static weir_status allocate_each(task *task, int timeline, bool impatient) {
    for (const var_access *access = task->accesses; access; access = access->next_of_task) {
        if (!lacks_memory(access)) continue;
        weir_var *var = access->var;
        block_request request = var_block_request(var, task, timeline);
        request.impatient = impatient;
        task->short_pool = pool_number_of(var);
        TRY(block_alloc(admission_short_pool(task), &request, &var->block));
    }
    if (!task->declares_scratch || task->scratch) return WEIR_OK;
    block_request request = scratch_request(task, task->scratch_bytes, timeline);
    request.impatient = impatient;
    task->short_pool = pool_number(task->device, false);
    return block_alloc(task->device->pool, &request, &task->scratch);
}

static weir_status allocate_all(task *task, int timeline, bool impatient) {
    weir_status status = allocate_each(task, timeline, impatient);
    for (const var_access *access = task->accesses; access; access = access->next_of_task) {
        weir_var *var = access->var;
        if (!lacks_memory(access) || !var->block) continue;
        if (status == WEIR_OK) {
            var->data = block_address(var->block);
        } else {
            block_free(var->block, NULL);
            var->block = NULL;
        }
    }
    return status;
}

size_t admission_shortfall(const task *task) {
    bool own = task->declares_scratch && task->short_pool == pool_number(task->device, false);
    size_t total = own ? task->scratch_bytes : 0;
    for (const var_access *access = task->accesses; access; access = access->next_of_task) {
        const weir_var *var = access->var;
        if (!lacks_memory(access)) continue;
        if (pool_number_of(var) != task->short_pool) continue;
        if (__builtin_add_overflow(total, var->storage.bytes, &total)) return SIZE_MAX;
    }
    return total;
}

bool admission_must_wait(task *task, int timeline) {
    if (!task_will_run(task) || task->last_try) return false;
    return allocate_all(task, timeline, true) == WEIR_NO_MEMORY &&
           admission_shortfall(task) <= block_pool_ceiling(admission_short_pool(task));
}

bool admission_retry(task *task) {
    return allocate_all(task, NO_TIMELINE, false) != WEIR_NO_MEMORY;
}

weir_status admission_insist(task *task, int timeline) {
    weir_status status = allocate_all(task, timeline, false);
    if (status != WEIR_NO_MEMORY) return status;
    status = fail_with_sizes(numbered_device(task->device->engine, task->short_pool),
                             task->short_pool % 2, admission_shortfall(task));
    if (!task->last_try || !task->could_not_park) return status;
    return fail_within(status, "no thread could be started to wait for memory");
}

weir_status admission_take_scratch(task *task, size_t bytes, int timeline, block **out) {
    if (task->declares_scratch && task->scratch && bytes <= task->scratch_bytes) {
        *out = task->scratch;
        task->scratch = NULL;
        return WEIR_OK;
    }
    if (task->declares_scratch) admission_return_scratch(task);
    block_request request = scratch_request(task, bytes, timeline);
    return device_allocate(task->device, false, &request, out);
}

void admission_return_scratch(task *task) {
    if (task->scratch) block_free(task->scratch, NULL);
    task->scratch = NULL;
}
