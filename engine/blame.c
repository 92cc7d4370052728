#include "engine/blame.h"

#include <inttypes.h>

#include "engine/device/name.h"
#include "engine/scheduler.h"

/* Tasks and accesses carry the number of the last search that met them, so nothing is allocated
 * and nothing is visited twice. */
typedef struct search {
    uint64_t visit;
    task *unexplored;
} search;

static void meet(search *search, task *task) {
    if (task->visit == search->visit) return;
    task->visit = search->visit;
    task->next_visit = search->unexplored;
    search->unexplored = task;
}

static void meet_awaited(search *search, const waiter *waiter) {
    const var_access *access = waiter->var->first;
    for (; access && access->task->sequence <= waiter->sequence; access = access->next) {
        meet(search, access->task);
    }
}

/* The nearest writer ahead stands for all that are ahead of it. */
static void meet_ahead(search *search, var_access *own) {
    for (var_access *ahead = own->previous; ahead; ahead = ahead->previous) {
        if (own->writes || ahead->writes) meet(search, ahead->task);
        if (ahead->writes || (!own->writes && ahead->visit == (uint32_t)search->visit)) return;
        ahead->visit = (uint32_t)search->visit;
    }
}

/* Meets what the next task waits for, and returns that task. NULL once there is none. */
static task *explore(search *search) {
    task *next = search->unexplored;
    if (!next) return NULL;
    search->unexplored = next->next_visit;
    if (next->waiting) meet_awaited(search, next->waiting);
    for (var_access *access = next->accesses; access; access = access->next_of_task) {
        if (!access->granted) meet_ahead(search, access);
    }
    return next;
}

task *blame_parked(weir_engine *engine, const waiter *waiter) {
    search search = {++engine->visit, NULL};
    meet_awaited(&search, waiter);
    task *found = explore(&search);
    while (found && found->state != TASK_PARKED) found = explore(&search);
    return found;
}

/* A task waits only for older ones, so a cycle can close only when a wait begins. */
weir_status blame_deadlock(weir_engine *engine, const waiter *waiter, const task *self) {
    search search = {++engine->visit, NULL};
    meet_awaited(&search, waiter);
    while (self->visit != search.visit && explore(&search)) continue;
    if (self->visit != search.visit) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "this wait is for work that is ordered behind the waiting task, so it could never "
                "end; push a task that depends on the result instead");
}

static const task *oldest_in_flight(const weir_engine *engine, const fence_set *fences) {
    uint64_t pending = fence_set_pending(fences, &engine->progress, NO_TIMELINE);
    if (!pending) return NULL;
    int timeline = take_timeline(&pending);
    /* The stream's older tasks may be done too, unseen: only this one is known to be awaited. */
    const list *link = timeline_stream(engine, timeline)->in_flight.next;
    uint64_t tick = atomic_load(&engine->progress.completed[timeline]) + 1;
    for (; tick < fences->ticks[timeline]; tick++) link = link->next;
    return CONTAINER_OF(link, task, link);
}

static const task *awaited_task(const weir_engine *engine, const waiter *waiter) {
    return atomic_load(&waiter->released) ? oldest_in_flight(engine, &waiter->fences)
                                          : waiter->var->first->task;
}

static const task *cause_of_delay(const weir_engine *engine, const task *task) {
    if (task->waiting) return awaited_task(engine, task->waiting);
    if (task->state == TASK_FENCED) {
        fence_set fences = {0};
        task_gather_fences(task, &fences);
        return oldest_in_flight(engine, &fences);
    }
    for (const var_access *access = task->accesses; access; access = access->next_of_task) {
        if (!access->granted) return access->var->first->task;
    }
    return NULL;
}

static const task *running_in(const queue *queue) {
    for (const worker *worker = queue->workers; worker; worker = worker->next) {
        if (worker->context.task) return worker->context.task;
    }
    return NULL;
}

static const task *running_on(const device *device, int lane) {
    const task *found = NULL;
    for (int i = 0; i < device->queue_count && !found; i++) {
        found = running_in(&device->queues[i]);
        if (found && lane >= 0 && (found->lane != lane || found->waiting)) found = NULL;
    }
    return found;
}

static weir_status name_culprit(const weir_engine *engine, const task *culprit) {
    if (!culprit) return fail(WEIR_TIMED_OUT, "timed out before a worker had started on the work");
    for (const task *cause; (cause = cause_of_delay(engine, culprit));) culprit = cause;
    const task *rival =
        culprit->state == TASK_READY ? running_on(culprit->device, culprit->lane) : NULL;
    if (rival) culprit = rival;
    const char *doing = culprit->state == TASK_RUNNING    ? "is running"
                        : culprit->state == TASK_DEFERRED ? "has not been given to weir_complete"
                        : culprit->state == TASK_PARKED   ? "is waiting for memory"
                        : culprit->state == TASK_LAUNCHED ? "is queued or running on its stream"
                                                          : "is waiting for a worker";
    return fail(WEIR_TIMED_OUT, "timed out behind %s%s%s (push %" PRIu64 ", on %s), which %s",
                *culprit->name ? "task \"" : "an unnamed task", culprit->name,
                *culprit->name ? "\"" : "", culprit->sequence,
                device_name(culprit->device->id).text, doing);
}

weir_status blame_waiter(const weir_engine *engine, const waiter *waiter) {
    return name_culprit(engine, awaited_task(engine, waiter));
}

static const task *first_of(const list *tasks) {
    return list_is_empty(tasks) ? NULL : CONTAINER_OF(tasks->next, task, link);
}

weir_status blame_engine(const weir_engine *engine) {
    const task *found = running_on(engine->cpu, -1);
    if (!found) found = first_of(&engine->deferred);
    for (int i = 0; i < engine->gpu_count && !found; i++) {
        found = running_on(engine->gpus[i], -1);
        for (int j = 0; j < engine->gpus[i]->queue_count && !found; j++) {
            found = first_of(&engine->gpus[i]->streams[j].in_flight);
        }
    }
    return name_culprit(engine, found ? found : first_of(&engine->parking.tasks));
}
