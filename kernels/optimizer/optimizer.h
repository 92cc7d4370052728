/* What a training step does to flat float32 buffers once it has their gradients. These change
 * memory in place, so they are no primitives. Each runs inside a compute task of any device, and on
 * a GPU only queues work. Addresses are the device's, aligned to 256, and counts are multiples of
 * 64. No result depends on the number of threads. */
#ifndef WEIR_KERNELS_OPTIMIZER_OPTIMIZER_H
#define WEIR_KERNELS_OPTIMIZER_OPTIMIZER_H

#include <weir/task.h>

#include "kernels/optimizer/optimizer_args.h"

/* `threads` is the CPU team that the task has claimed. */
typedef struct optimizer_task {
    weir_task_context *task;
    int threads;
} optimizer_task;

/* sum += term */
weir_status optimizer_accumulate(optimizer_task on, float *sum, const float *term, int64_t count);

/* Writes OPTIMIZER_PARTS partial sums of the squares of `gradient`. */
weir_status optimizer_sum_squares(optimizer_task on, const float *gradient, int64_t count,
                                  double *parts);

/* Fills `verdict`; see there. A `clip_norm` of 0 clips nothing. */
weir_status optimizer_judge(optimizer_task on, const step_tally *tally, const double *parts,
                            int part_count, float clip_norm, step_verdict *verdict);

/* Does nothing if the verdict is `halted`. */
weir_status optimizer_update(optimizer_task on, const update_args *args);

#endif
