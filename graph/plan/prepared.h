/* Prepared kernels, which steps share if they make the same call. When a sequence grows by one,
 * most steps are as they were, so a new plan prepares only the rest, and each of those once for all
 * layers. Everything here is called inside a compute task of the device. */
#ifndef WEIR_GRAPH_PLAN_PREPARED_H
#define WEIR_GRAPH_PLAN_PREPARED_H

#include <stdatomic.h>

#include "graph/plan/plan.h"
#include "graph/plan/weights.h"

typedef struct prepared_input {
    graph_value *weight; /* Or NULL. */
    size_t offset;       /* Into the weight. */
    const void *address; /* Of the weight, in the form that the kernel asked for. */
} prepared_input;

typedef struct prepared_kernel {
    atomic_int references;
    const kernel *kernel;
    void *state;
    size_t workspace_bytes;
    bool needs_worker;
    char detail[KERNEL_DETAIL_CAPACITY];

    /* What it was prepared for. The arrays lie after the struct. */
    uint64_t hash;
    int threads;
    op_call call;
    prepared_input *inputs;
    size_t *alignments;
} prepared_kernel;

/* A set of prepared kernels, whose users never run at once. Zero it to begin. */
typedef struct kernel_set {
    prepared_kernel **table;
    size_t capacity;
    uint64_t prepared_count; /* How many were new when they joined. */
} kernel_set;

typedef struct preparer {
    const plan *plan;
    weight_store *weights;
    weir_task_context *task;
    int threads;
    const kernel_set *earlier; /* May be NULL. */
    kernel_set *set;           /* Empty at first. */
} preparer;

/* The kernel for one of the plan's steps, which `set` then holds. */
weir_status prepare_step(const preparer *preparer, const plan_step *step,
                         const prepared_kernel **out);

/* Makes `to` hold what `from` does. Without memory it is left empty. */
void kernel_set_assign(kernel_set *to, const kernel_set *from);

/* No kernel that only this set holds may still be running. */
void kernel_set_clear(kernel_set *set);

#endif
