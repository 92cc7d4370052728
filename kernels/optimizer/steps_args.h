/* The arguments of the steps before the update, and the arithmetic that all devices share. */
#ifndef WEIR_KERNELS_OPTIMIZER_STEPS_ARGS_H
#define WEIR_KERNELS_OPTIMIZER_STEPS_ARGS_H

#include "kernels/optimizer/optimizer_args.h"

/* Every count is a multiple of this. */
#define OPTIMIZER_BLOCK 64

/* A moment that is less becomes 0. That of a weight with no gradient would else decay into the
 * subnormal numbers and, by rounding, stay there; many processors are slow on those. */
#define LEAST_MOMENT 1.17549435e-38F

typedef struct accumulate_gradient_args {
    float *sum;
    const float *term;
    int64_t count;
} accumulate_gradient_args;

typedef struct sum_squares_args {
    const float *gradient;
    int64_t count;
    double *parts;
} sum_squares_args;

typedef struct judge_args {
    const step_tally *tally;
    const double *parts;
    int part_count;
    float clip_norm;
    step_verdict *verdict;
} judge_args;

static inline bool is_finite_float(float x) {
    return x - x == 0;
}

/* `length` is the norm of the summed gradient. A halted verdict stays whole, to name the cause. */
static inline void give_verdict(const judge_args *args, double length) {
    step_verdict *verdict = args->verdict;
    const step_tally tally = *args->tally;
    if (verdict->halted) return;
    double share = tally.labels > 0 ? 1.0 / tally.labels : 0, norm = length * share;
    double clip = args->clip_norm != 0 ? args->clip_norm / (norm + 1e-6) : 1;
    verdict->tally = tally;
    verdict->norm = (float)norm;
    verdict->scale = (float)((clip < 1 ? clip : 1) * share);
    verdict->halted = share == 0 || tally.bad_labels != 0 || tally.faults != 0 ||
                      !is_finite_float(tally.loss) || !is_finite_float(verdict->norm);
}

#endif
