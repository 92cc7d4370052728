/* One process of a job: `collective_rank SCENARIO GPUS`, where 0 GPUs mean the CPU. It prints what
 * fails on standard error, and then exits with 1. */
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/util.h"
#include "tests/engine/collective/cases.h"

enum { MOST_GPUS = 4, WEIGHTS = 256, EVERY_CASE = 156 };

static struct {
    weir_engine *engine;
    weir_job job;
    weir_device devices[MOST_GPUS];
    weir_communicator_options options;
    weir_communicator *communicator;
    weir_tensor *tensors[2];
} own;

static weir_status join(void) {
    weir_communicator_release(own.communicator);
    return weir_communicator_create(own.engine, &own.options, &own.communicator);
}

static weir_status cases(void) {
    return check_collective_cases(own.engine, own.communicator, 0, EVERY_CASE, 200);
}

/* The large ones take several pieces through MPI. Handles are left for exit to deal with. */
static weir_status large_cases(void) {
    TRY(cases());
    TRY(join());
    TRY(check_collective_cases(own.engine, own.communicator, 1000, 4, 1 << 20));
    exit(0);
}

static weir_status fill(weir_tensor **tensor, weir_dtype dtype, int64_t count, float value) {
    float values[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++) values[i] = value;
    weir_tensor_release(*tensor);
    TRY(weir_tensor_create_on(own.engine, *own.devices, &(weir_shape){dtype, 1, {count}}, tensor));
    return weir_tensor_write(*tensor, values, (size_t)count * sizeof *values);
}

static weir_status reduce(weir_reduction reduction, const char *name, int64_t count,
                          float *result) {
    float values[WEIGHTS];
    weir_collective call = {sizeof call, WEIR_ALL_REDUCE, reduction, .inputs = own.tensors,
                            .name = name};
    TRY(weir_push_collective(own.communicator, &call));
    TRY(weir_tensor_read(*own.tensors, values, (size_t)count * sizeof *values));
    *result = *values;
    return WEIR_OK;
}

static weir_status finish_step(int step, float *weight) {
    char name[48];
    float sum;
    snprintf(name, sizeof name, "all-reduce in step %d", step);
    TRY(reduce(WEIR_SUM, name, WEIGHTS, &sum));
    *weight += sum;
    return WEIR_OK;
}

/* Process p holds 5 + p batches, and adds a gradient of 1 for each. */
static weir_status train(int steps) {
    float weight = 0;
    for (int step = 1; step <= steps; step++) {
        TRY(fill(own.tensors, WEIR_FLOAT32, WEIGHTS, step <= 5 + own.job.process));
        TRY(finish_step(step, &weight));
    }
    printf("weight %g\n", weight);
    return fflush(stdout) == 0 ? WEIR_OK : WEIR_IO_ERROR;
}

static weir_status agreed_batches(void) {
    float most;
    TRY(fill(own.tensors, WEIR_FLOAT32, 1, (float)(5 + own.job.process)));
    TRY(reduce(WEIR_MAX, "all-reduce of the batches", 1, &most));
    return train((int)most);
}

static weir_status uneven_batches(void) {
    return train(5 + own.job.process);
}

static weir_status uneven_batches_and_loss(void) {
    float loss;
    TRY(uneven_batches());
    TRY(fill(own.tensors, WEIR_FLOAT32, 1, 1));
    return reduce(WEIR_SUM, "all-reduce of the loss", 1, &loss);
}

/* Process 1 stops once it has said so, until a signal ends it. */
static weir_status stall(void) {
    TRY(train(3));
    float weight = 0;
    if (own.job.process == 1) pause();
    TRY(fill(own.tensors, WEIR_FLOAT32, WEIGHTS, 1));
    return finish_step(4, &weight);
}

static weir_status do_nothing(weir_task_context *context, void *user) {
    (void)context, (void)user;
    return WEIR_OK;
}

static weir_status run_out_of_memory(void) {
    TRY(train(2));
    TRY(fill(own.tensors, WEIR_FLOAT32, WEIGHTS, 1));
    TRY(weir_engine_set_memory_limit(own.engine, *own.devices, WEIR_MEMORY_DEVICE, 64 << 20));
    weir_var *gradient = weir_tensor_var(*own.tensors);
    weir_task backward = {sizeof backward,
                          do_nothing,
                          .writes = &gradient,
                          .write_count = 1,
                          .name = "backward",
                          .device = *own.devices,
                          .scratch_bytes = own.job.process == 1 ? 1 << 30 : 1};
    TRY(weir_push(own.engine, &backward));
    float weight = 0;
    return finish_step(3, &weight);
}

/* Each on a communicator of its own. It prints the errors, and exits with 0 all the same. */
static weir_status mismatches(void) {
    enum { KIND, COUNT, TYPE, REDUCTION, ROOT, FIELD_COUNT };
    for (int field = 0; field < FIELD_COUNT; field++) {
        int odd = own.job.process == 1 ? field : -1;
        TRY(join());
        TRY(fill(own.tensors, odd == TYPE ? WEIR_INT32 : WEIR_FLOAT32, odd == COUNT ? 9 : 8, 1));
        weir_collective call = {sizeof call,
                                odd == KIND || field == ROOT ? WEIR_BROADCAST : WEIR_ALL_REDUCE,
                                odd == REDUCTION ? WEIR_MAX : WEIR_SUM,
                                odd == ROOT,
                                own.tensors,
                                .name = "odd"};
        TRY(weir_push_collective(own.communicator, &call));
        puts(weir_engine_wait(own.engine) == WEIR_FAILED ? weir_last_error() : "no error");
    }
    return WEIR_OK;
}

/* Each ends while the next one joins. Its parting notice must reach no other, past 2^15 tags too:
 * the first communicator lives through them all. */
static weir_status many_communicators(void) {
    weir_communicator *first = own.communicator;
    own.communicator = NULL;
    weir_status status = WEIR_OK;
    for (int i = 0; i < (1 << 15) + 100 && status == WEIR_OK; i++) status = join();
    weir_communicator_release(own.communicator);
    own.communicator = first;
    return status == WEIR_OK ? train(10) : status;
}

static void post(void *semaphore, weir_status status) {
    (void)status;
    sem_post(semaphore);
}

static weir_status await_post(weir_task_context *context, void *semaphore) {
    (void)context;
    return sem_wait(semaphore) == 0 ? WEIR_OK : WEIR_FAILED;
}

/* With one compute thread, the second piece ends only if the all-reduce runs beside it. */
static weir_status overlap(void) {
    for (int i = 0; i < 2; i++) TRY(fill(&own.tensors[i], WEIR_FLOAT32, WEIGHTS, 1));
    TRY(weir_engine_wait(own.engine));
    weir_var *buckets[] = {weir_tensor_var(own.tensors[0]), weir_tensor_var(own.tensors[1])};
    weir_task piece = {sizeof piece,
                       do_nothing,
                       .writes = buckets,
                       .write_count = 2,
                       .name = "forward and backward",
                       .device = *own.devices};
    weir_collective sum = {sizeof sum, .inputs = own.tensors, .name = "all-reduce of bucket 0"};
    TRY(weir_push(own.engine, &piece));
    TRY(weir_push_collective(own.communicator, &sum));
    static sem_t reduced;
    sem_init(&reduced, 0, 0);
    TRY(weir_var_notify(buckets[0], post, &reduced));
    piece = (weir_task){sizeof piece,          await_post,       &reduced,
                        .writes = &buckets[1], .write_count = 1, .name = "backward",
                        .device = *own.devices};
    TRY(weir_push(own.engine, &piece));
    return weir_engine_wait(own.engine);
}

static const struct scenario {
    const char *name;
    weir_status (*run)(void);
} scenarios[] = {
    {"cases", cases},
    {"large-cases", large_cases},
    {"agreed-batches", agreed_batches},
    {"uneven-batches", uneven_batches},
    {"uneven-batches-and-loss", uneven_batches_and_loss},
    {"stall", stall},
    {"out-of-memory", run_out_of_memory},
    {"mismatches", mismatches},
    {"many-communicators", many_communicators},
    {"overlap", overlap},
};

static weir_status start(int gpus) {
    own.job.struct_size = sizeof own.job;
    TRY(weir_job_detect(&own.job));
    for (int i = 0; i < gpus; i++) {
        own.devices[i] = (weir_device){WEIR_CUDA, own.job.local_process * gpus + i};
    }
    own.options =
        (weir_communicator_options){sizeof own.options, own.devices, (size_t)gpus, .joins_job = 1};
    TRY(weir_engine_create(NULL, &own.engine));
    /* So that a short time-out is not spent on a process that is slow to start. */
    const char *timeout = getenv("JOINED_TIMEOUT");
    TRY(join());
    own.options.timeout_seconds = timeout ? strtod(timeout, NULL) : 0;
    return timeout ? join() : WEIR_OK;
}

static int report(weir_status status) {
    if (status != WEIR_OK) fprintf(stderr, "%s\n", weir_last_error());
    return status != WEIR_OK;
}

int main(int count, char **words) {
    const struct scenario *chosen = scenarios, *end = scenarios + COUNT_OF(scenarios);
    while (count == 3 && chosen < end && strcmp(chosen->name, words[1]) != 0) chosen++;
    int gpus = count == 3 ? (int)strtol(words[2], NULL, 10) : -1;
    if (chosen == end || gpus < 0 || gpus > MOST_GPUS) return 2;

    int failed = report(start(gpus)) || report(chosen->run());
    for (size_t i = 0; i < COUNT_OF(own.tensors); i++) weir_tensor_release(own.tensors[i]);
    weir_communicator_release(own.communicator);
    const char *deadline = getenv("CLOSE_WITHIN");
    if (deadline)
        failed |= report(weir_engine_close_within(own.engine, strtod(deadline, NULL), NULL));
    weir_engine_destroy(own.engine);
    return failed;
}
