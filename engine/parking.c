/* One thread, started when a task is first short of memory, allocates for parked tasks and decides
 * when one must fail. Memory comes back in many ways that the engine never hears of: a caller's
 * free, a raised limit, another process. So the thread looks again on a timer while any task is
 * parked, no wake-up can be lost, and the paths that free memory or end tasks need no protocol. */
#include "engine/parking.h"

#include "engine/admission.h"
#include "engine/base/thread.h"
#include "engine/blame.h"
#include "engine/intake.h"
#include "engine/pools.h"
#include "engine/scheduler.h"
#include "engine/stream.h"

#define FIRST_PAUSE_NS 1000000
#define LONGEST_PAUSE_NS 16000000

/* What is under way that could return memory. */
typedef enum outlook {
    OUTLOOK_NOTHING,
    /* Work that may itself be waiting for a parked task, or of which there may be no end. */
    OUTLOOK_DOUBTFUL,
    OUTLOOK_SURE /* Work that will end by itself. */
} outlook;

/* The thread's own state. */
typedef struct attendant {
    weir_engine *engine;
    /* Of the oldest parked task: its sequence, the last push before it became the oldest, and the
     * room in its pool when it was last refused. */
    uint64_t oldest, horizon;
    size_t room;
    instant doubtful_since, next_sweep, pause;
    bool exhausted; /* Patience has run out, and no task has got memory since. */
} attendant;

static task *first_in(const list *tasks) {
    return list_is_empty(tasks) ? NULL : CONTAINER_OF(tasks->next, task, link);
}

static void unpark(weir_engine *engine, task *task, bool last_try) {
    list_remove(&task->link);
    engine->has_parked = !list_is_empty(&engine->parking.tasks);
    task->last_try = last_try;
    task->could_not_park = !engine->parking.started;
    task_make_ready(engine, task);
}

static bool try_to_admit(attendant *self, task *task) {
    engine_unlock(self->engine);
    bool admitted = admission_retry(task);
    size_t room = admitted ? 0 : block_pool_room(admission_short_pool(task));
    engine_lock(self->engine);
    if (task->sequence == self->oldest) self->room = room;
    if (!admitted) return false;
    self->exhausted = false;
    self->pause = FIRST_PAUSE_NS;
    unpark(self->engine, task, true);
    return true;
}

/* Asking a full GPU is slow, so between sweeps it takes more room than there was last time. */
static bool try_oldest(attendant *self) {
    task *oldest = first_in(&self->engine->parking.tasks);
    if (oldest->sequence != self->oldest) {
        self->oldest = oldest->sequence;
        self->horizon = self->engine->counters.pushed;
        self->doubtful_since = clock_now();
        self->room = 0;
    }
    return block_pool_room(admission_short_pool(oldest)) > self->room && try_to_admit(self, oldest);
}

static bool will_be_skipped(const weir_engine *engine, const task *task) {
    return task->device->fault ||
           (task->kind == TASK_WORK && (task->cancelled || engine->cancelling));
}

/* Lets go of every task that can go. Others may join the list meanwhile, but none leaves it. */
static bool sweep(attendant *self) {
    size_t least_refused[MAX_POOLS];
    for (int i = 0; i < MAX_POOLS; i++) least_refused[i] = SIZE_MAX;
    bool any = false;
    LIST_FOR_EACH (link, &self->engine->parking.tasks) {
        task *each = CONTAINER_OF(link, task, link);
        if (will_be_skipped(self->engine, each)) {
            unpark(self->engine, each, true);
            any = true;
        } else if (admission_shortfall(each) < least_refused[each->short_pool]) {
            if (try_to_admit(self, each)) {
                any = true;
            } else { /* It may be short of another pool now. */
                size_t *least = &least_refused[each->short_pool];
                *least = MIN(*least, admission_shortfall(each));
            }
        }
    }
    self->next_sweep = clock_now() + self->pause;
    self->pause = MIN(2 * self->pause, LONGEST_PAUSE_NS);
    return any;
}

static void consider(const attendant *self, const task *task, outlook *best) {
    if (!task) return;
    bool sure = task->sequence <= self->horizon && task_ends_by_itself(task);
    *best = MAX(*best, sure ? OUTLOOK_SURE : OUTLOOK_DOUBTFUL);
}

static bool is_waiting(const task *task) {
    return task && task->waiting && !atomic_load(&task->waiting->released);
}

static void survey_device(const attendant *self, const device *device, outlook *best) {
    for (const queue *queue = device->queues; queue < device->queues + device->queue_count;
         queue++) {
        for (const worker *each = queue->workers; each; each = each->next) {
            if (!is_waiting(each->context.task)) consider(self, each->context.task, best);
        }
        for (int level = 0; queue->levels && level < PRIORITY_LEVELS; level++) {
            consider(self, first_in(&queue->tasks[level]), best);
        }
        if (queue->stream) consider(self, first_in(&queue->stream->in_flight), best);
    }
}

/* A fenced task waits for one that is in flight, so it adds nothing. */
static outlook survey(const attendant *self) {
    const weir_engine *engine = self->engine;
    bool doubtful = !list_is_empty(&engine->deferred) || intake_has_tasks(engine);
    outlook best = doubtful ? OUTLOOK_DOUBTFUL : OUTLOOK_NOTHING;
    survey_device(self, engine->cpu, &best);
    for (int i = 0; i < engine->gpu_count; i++) survey_device(self, engine->gpus[i], &best);
    return best;
}

static bool is_hopeless(attendant *self) {
    outlook now = survey(self);
    if (now == OUTLOOK_SURE) self->doubtful_since = clock_now();
    if (now != OUTLOOK_DOUBTFUL) return now == OUTLOOK_NOTHING;
    double waited = (double)(clock_now() - self->doubtful_since) / 1e9;
    self->exhausted |= waited >= self->engine->options.memory_patience;
    return self->exhausted;
}

static task *awaited_inside(const device *device) {
    for (int i = 0; i < device->queue_count; i++) {
        for (const worker *each = device->queues[i].workers; each; each = each->next) {
            const task *waiting = each->context.task;
            task *found =
                is_waiting(waiting) ? blame_parked(device->engine, waiting->waiting) : NULL;
            if (found) return found;
        }
    }
    return NULL;
}

/* Failing what a started task waits for lets that task end, and its memory may serve the rest. */
static task *choose_loser(weir_engine *engine) {
    task *found = awaited_inside(engine->cpu);
    for (int i = 0; i < engine->gpu_count && !found; i++) found = awaited_inside(engine->gpus[i]);
    return found ? found : first_in(&engine->parking.tasks);
}

/* False if it found nothing to do. */
static bool attend_once(attendant *self) {
    streams_want_all(self->engine);
    if (try_oldest(self)) return true;
    bool hopeless = is_hopeless(self);
    if ((hopeless || clock_now() >= self->next_sweep) && sweep(self)) return true;
    if (!hopeless || !is_hopeless(self)) return false;
    unpark(self->engine, choose_loser(self->engine), true);
    return true;
}

static void *attend(void *argument) {
    weir_engine *engine = argument;
    parking *parking = &engine->parking;
    attendant self = {.engine = engine, .pause = FIRST_PAUSE_NS};
    engine_lock(engine);
    while (!parking->stopping) {
        parking->nudged = false;
        if (!engine->has_parked) {
            self = (attendant){.engine = engine, .pause = FIRST_PAUSE_NS};
            pthread_cond_wait(&parking->woken, &engine->lock);
        } else if (!attend_once(&self) && !parking->nudged) {
            cond_wait_until(&parking->woken, &engine->lock, self.next_sweep);
        }
    }
    engine_unlock(engine);
    return NULL;
}

void parking_add(weir_engine *engine, task *task) {
    parking *parking = &engine->parking;
    list *place = parking->tasks.previous;
    while (place != &parking->tasks &&
           CONTAINER_OF(place, struct task, link)->sequence > task->sequence) {
        place = place->previous;
    }
    list_insert_after(place, &task->link);
    task->state = TASK_PARKED;
    engine->has_parked = true;
    engine->counters.parked++;
    if (!parking->started) {
        parking->started = thread_start(&parking->thread, "weir-memory", attend, engine) == WEIR_OK;
    }
    if (!parking->started) unpark(engine, task, true);
    parking_nudge(engine);
}

void parking_stop(weir_engine *engine) {
    if (!engine->parking.started) return;
    engine->parking.stopping = true;
    pthread_cond_signal(&engine->parking.woken);
    engine_unlock(engine);
    pthread_join(engine->parking.thread, NULL);
    pthread_mutex_lock(&engine->lock);
}
