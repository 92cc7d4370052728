/* Turning callers' descriptions into tasks. */
#include "engine/push.h"

#include <stddef.h>

#include "engine/devices.h"
#include "engine/intake.h"
#include "engine/lifecycle.h"
#include "engine/queue.h"
#include "engine/scheduler.h"
#include "engine/wait.h"
#include "engine/worker.h"

#define MAX_TASK_VARS ((size_t)1 << 20)

static weir_status check_vars(const weir_engine *engine, weir_var *const *vars, size_t count,
                              const char *field) {
    if (count && !vars) return fail(WEIR_INVALID_ARGUMENT, "the task's %s are NULL", field);
    if (count > MAX_TASK_VARS) {
        return fail(WEIR_INVALID_ARGUMENT, "the task has %zu %s; the limit is %zu", count, field,
                    MAX_TASK_VARS);
    }
    for (size_t i = 0; i < count; i++) {
        if (vars[i] && vars[i]->engine == engine) continue;
        return fail(WEIR_INVALID_ARGUMENT, "the task's %s[%zu] %s", field, i,
                    vars[i] ? "belongs to another engine" : "is NULL");
    }
    return WEIR_OK;
}

static weir_status check_task(weir_engine *engine, const weir_task *task) {
    if (!task->run) return fail(WEIR_INVALID_ARGUMENT, "the task's run function is NULL");
    if ((unsigned)task->lane > WEIR_LANE_BLOCKING) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_lane", (int)task->lane);
    }
    if (task->priority < -WEIR_MAX_PRIORITY || task->priority > WEIR_MAX_PRIORITY) {
        return fail(WEIR_INVALID_ARGUMENT, "priority %d is outside -%d to %d", task->priority,
                    WEIR_MAX_PRIORITY, WEIR_MAX_PRIORITY);
    }
    TRY(check_vars(engine, task->reads, task->read_count, "reads"));
    TRY(check_vars(engine, task->writes, task->write_count, "writes"));
    if (task->device.kind == WEIR_CPU && task->device.index == 0) return WEIR_OK;
    if (task->lane == WEIR_LANE_BLOCKING) {
        return fail(WEIR_INVALID_ARGUMENT, "only the CPU has a blocking lane");
    }
    return engine_open_device(engine, task->device);
}

static bool give_fences(weir_engine *engine, weir_var *const *vars, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (vars[i]->fences) continue;
        var_fences *fences = object_pool_take(&engine->fence_pool);
        if (!fences) return false;
        fences->uses.members = fences->covered.members = 0;
        fences->sources.members = 0;
        fences->write_timeline = NO_TIMELINE;
        vars[i]->fences = fences;
    }
    return true;
}

/* All that can fail, before any task is in line. */
static weir_status reserve(weir_engine *engine, const weir_task *tasks, size_t count) {
    size_t accesses = 0;
    for (const weir_task *task = tasks; task < tasks + count; task++) {
        accesses += task->read_count + task->write_count;
        if (task->device.kind == WEIR_CUDA &&
            !(give_fences(engine, task->reads, task->read_count) &&
              give_fences(engine, task->writes, task->write_count))) {
            return fail_no_memory();
        }
    }
    return engine_reserve(engine, count, accesses) ? WEIR_OK : fail_no_memory();
}

static task *claim_for(weir_engine *engine, const weir_task *from, task_kind kind) {
    task *task = task_create(device_find(engine, from->device), kind, from->lane);
    task->run = from->run;
    task->cleanup = from->cleanup;
    task->user = from->user;
    if (from->scratch_bytes) {
        task->needs_memory = task->declares_scratch = true;
        task->scratch_bytes = from->scratch_bytes;
        task->scratch = NULL;
    }
    if (engine->options.mode != WEIR_MODE_SHUFFLE) task->priority = (int8_t)from->priority;
    if (from->name) task_set_name(task, from->name, strnlen(from->name, TASK_NAME_CAPACITY - 1));
    for (size_t i = 0; i < from->write_count; i++) task_claim(task, from->writes[i], true);
    for (size_t i = 0; i < from->read_count; i++) task_claim(task, from->reads[i], false);
    return task;
}

static void wait_for_room(weir_engine *engine) {
    engine->counters.pushes_held_back++;
    engine->held_back++;
    engine_begin_draining(engine);
    while (engine->phase == PHASE_OPEN && engine->pending_work > engine->options.max_pending / 2) {
        engine_await_change(engine, NULL, NEVER);
    }
    engine_end_draining(engine);
    engine->held_back--;
}

static weir_status push_directly(weir_engine *engine, const weir_task *tasks, size_t count,
                                 task_kind kind, bool nested) {
    /* The intake stays closed meanwhile, so that the bound counts every pending task. */
    for (;; wait_for_room(engine)) {
        TRY(engine_check_open(engine));
        if (engine->intake_open) intake_drain(engine, false);
        if (nested || engine->pending_work < engine->options.max_pending) break;
    }
    TRY(reserve(engine, tasks, count));
    bool awaited = nested || engine->draining || engine->waiting;
    engine->holding |= engine->options.mode == WEIR_MODE_SHUFFLE && !awaited;
    for (size_t i = 0; i < count; i++) task_commit(engine, claim_for(engine, &tasks[i], kind));
    queue_review(&engine->cpu->queues[WEIR_LANE_COMPUTE]);
    if (engine->options.mode == WEIR_MODE_SERIAL && !nested) engine_wait_until_idle(engine, NEVER);
    return WEIR_OK;
}

static weir_status push_as(weir_engine *engine, const weir_task *tasks, size_t count,
                           task_kind kind, bool nested) {
    mutex_lock_spinning(&engine->lock);
    engine->calls++;
    weir_status status = push_directly(engine, tasks, count, kind, nested);
    engine_end_call(engine);
    engine_unlock(engine);
    return status;
}

/* A task's own pushes are never held back: it would be waiting for itself. */
static weir_status push(weir_engine *engine, const weir_task *tasks, size_t count, task_kind kind) {
    return push_as(engine, tasks, count, kind, thread_engine() == engine);
}

weir_status engine_push_at_once(weir_engine *engine, const weir_task *task) {
    TRY(check_task(engine, task));
    return push_as(engine, task, 1, TASK_WORK, true);
}

weir_status engine_push_all(weir_engine *engine, const weir_task *tasks, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(check_task(engine, &tasks[i]));
    bool plain = count == 1 && tasks->device.kind == WEIR_CPU && tasks->lane == WEIR_LANE_COMPUTE &&
                 tasks->priority == 0 && !tasks->scratch_bytes;
    return plain && intake_offer(engine, tasks) ? WEIR_OK : push(engine, tasks, count, TASK_WORK);
}

weir_status push_collective_tasks(weir_engine *engine, const weir_task *tasks, size_t count) {
    return push(engine, tasks, count, TASK_WORK);
}

static bool are_idle_on_host(weir_var *const *vars, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (vars[i]->last || vars[i]->fences) return false;
    }
    return true;
}

bool engine_try_run_here(weir_engine *engine, const weir_task *from) {
    if (thread_engine() || engine->observed || engine->options.mode != WEIR_MODE_THREADED)
        return false;
    engine_lock(engine);
    bool may_start = engine->phase == PHASE_OPEN &&
                     are_idle_on_host(from->reads, from->read_count) &&
                     are_idle_on_host(from->writes, from->write_count) &&
                     engine_reserve(engine, 1, from->read_count + from->write_count);
    if (may_start) {
        task *task = claim_for(engine, from, TASK_WORK);
        task_count_in(engine, task);
        task_run_as_visitor(engine, task);
    }
    engine_unlock(engine);
    return may_start;
}

weir_status engine_push_unskippable(weir_engine *engine, const weir_task *task) {
    TRY(check_task(engine, task));
    return push(engine, task, 1, TASK_ORDER);
}

weir_status weir_push(weir_engine *engine, const weir_task *task) {
    if (!engine || !task) return fail_null_argument();
    if (task->struct_size == sizeof *task) return engine_push_all(engine, task, 1);
    weir_task copy;
    TRY(struct_import(&copy, sizeof copy, task, offsetof(weir_task, name), "weir_task"));
    return engine_push_all(engine, &copy, 1);
}

weir_status weir_var_clear(weir_var *var) {
    if (!var) return fail_null_argument();
    weir_task clear = {.writes = &var, .write_count = 1, .name = "weir_var_clear"};
    return push(var->engine, &clear, 1, TASK_CLEAR);
}

weir_status weir_var_notify(weir_var *var, void (*done)(void *user, weir_status status),
                            void *user) {
    if (!var || !done) return fail_null_argument();
    /* On the copy lane, so that it does not queue behind long computations. */
    weir_task notify = {.user = user,
                        .reads = &var,
                        .read_count = 1,
                        .name = "weir_var_notify",
                        .lane = WEIR_LANE_COPY,
                        .cleanup = done};
    return push(var->engine, &notify, 1, TASK_NOTIFY);
}

weir_status weir_var_cancel(weir_var *var) {
    if (!var) return fail_null_argument();
    weir_engine *engine = var->engine;
    engine_lock(engine);
    weir_status status = engine->phase <= PHASE_DRAINING ? WEIR_OK : engine_check_open(engine);
    const var_access *access = status == WEIR_OK ? var->first : NULL;
    for (; access; access = access->next) {
        atomic_store_explicit(&access->task->cancelled, true, memory_order_relaxed);
    }
    engine_unlock(engine);
    return status;
}
