#include <math.h>

#include "engine/base/util.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/team.h"
#include "kernels/optimizer/device.h"

typedef struct flat_job {
    const simd_routines *simd;
    const void *args;
} flat_job;

static weir_status share(optimizer_task on, double cycles, int64_t items, team_body *body,
                         const void *args) {
    int team = team_size(&(kernel_setup){.threads = on.threads}, cycles);
    return team_run(&(kernel_run){.task = on.task, .threads = on.threads}, team, items, body,
                    &(flat_job){simd_choose(), args});
}

static void add_blocks(const void *opaque, int64_t begin, int64_t end, int member) {
    (void)member;
    const flat_job *job = opaque;
    const accumulate_gradient_args *args = job->args;
    const op_attrs attrs = {.binary = BINARY_ADD};
    float *sum = args->sum + begin * OPTIMIZER_BLOCK;
    const void *inputs[] = {sum, args->term + begin * OPTIMIZER_BLOCK};
    map_routine *add = job->simd->find_map(OP_BINARY, &attrs, WEIR_FLOAT32);
    add(&attrs, inputs, sum, (end - begin) * OPTIMIZER_BLOCK);
}

static weir_status accumulate(optimizer_task on, const accumulate_gradient_args *args) {
    return share(on, (double)args->count / 2, args->count / OPTIMIZER_BLOCK, add_blocks, args);
}

static void sum_parts(const void *opaque, int64_t begin, int64_t end, int member) {
    (void)member;
    const flat_job *job = opaque;
    const sum_squares_args *args = job->args;
    const int64_t blocks = args->count / OPTIMIZER_BLOCK;
    for (int64_t part = begin; part < end; part++) {
        int64_t first = blocks * part / OPTIMIZER_PARTS * OPTIMIZER_BLOCK;
        int64_t next = blocks * (part + 1) / OPTIMIZER_PARTS * OPTIMIZER_BLOCK;
        args->parts[part] = job->simd->sum_squares(args->gradient + first, next - first);
    }
}

static weir_status sum_squares(optimizer_task on, const sum_squares_args *args) {
    return share(on, (double)args->count / 2, OPTIMIZER_PARTS, sum_parts, args);
}

static weir_status judge(optimizer_task on, const judge_args *args) {
    (void)on;
    double squares = 0;
    for (int i = 0; i < args->part_count; i++) squares += args->parts[i];
    give_verdict(args, sqrt(squares));
    return WEIR_OK;
}

static void update_blocks(const void *opaque, int64_t begin, int64_t end, int member) {
    (void)member;
    const flat_job *job = opaque;
    job->simd->update(job->args, begin * OPTIMIZER_BLOCK, end * OPTIMIZER_BLOCK);
}

static weir_status update(optimizer_task on, const update_args *args) {
    if (args->verdict->halted) return WEIR_OK;
    double cycles = (double)args->count * (args->kind == UPDATE_ADAMW ? 1.5 : 0.5);
    return share(on, cycles, args->count / OPTIMIZER_BLOCK, update_blocks, args);
}

const optimizer_kernels optimizer_on_cpu = {accumulate, sum_squares, judge, update};
