/* What the host and the GPU's kernels share. */
#ifndef WEIR_KERNELS_OPTIMIZER_OPTIMIZER_ARGS_H
#define WEIR_KERNELS_OPTIMIZER_OPTIMIZER_ARGS_H

#include "kernels/cuda/common_args.h"

#define OPTIMIZER_PARTS 256

/* Sums over a step's batches and ranks, which travel with its gradients. Those are sums too, so
 * batches and shards of any sizes add up to the gradient of the whole. */
typedef struct step_tally {
    float loss, correct, bad_labels; /* As OP_CROSS_ENTROPY gives them. */
    float labels, rows;
    float faults; /* Of the GPUs' status words. */
} step_tally;

typedef struct step_verdict {
    step_tally tally; /* A copy. */
    float norm;       /* Of the mean gradient. */
    /* What turns a summed gradient into the clipped mean:
     * min(1, clip_norm / (norm + 1e-6)) / labels. */
    float scale;
    /* Set by a step with no labels, a bad label, a fault, or a loss or norm that is not finite.
     * Until the host clears it the whole verdict stays as it is, and steps that were already queued
     * change nothing. */
    int32_t halted;
} step_verdict;

typedef enum update_kind {
    /* With g = gradient * scale + decay * weight: first = beta1 * first + g, and weight -= rate *
     * first. With no `first`, weight -= rate * g. */
    UPDATE_SGD,
    /* As PyTorch's AdamW, with g = gradient * scale. */
    UPDATE_ADAMW,
    /* weight = gradient / rows: a running statistic, which each batch gives times its rows. */
    UPDATE_AVERAGE
} update_kind;

typedef struct update_args {
    float *weights, *first, *second; /* The last two are the moments. */
    const float *gradient;
    const step_verdict *verdict;
    int64_t count;
    update_kind kind;
    float rate, decay, epsilon;
    float beta1, beta2;
    float rest1, rest2;             /* 1 - beta, rounded once. */
    float correction1, correction2; /* 1 - beta^step */
} update_args;

#endif
