/* The blocked, threaded matrix product behind Weir's own matmul and convolution. */
#ifndef WEIR_KERNELS_CPU_PRODUCT_H
#define WEIR_KERNELS_CPU_PRODUCT_H

#include "kernels/cpu/copy.h"
#include "kernels/cpu/panels.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"

/* As many rows as a step of a decoder has, with a few beams or drafted tokens. */
enum { FEW_ROWS = 2 * PRODUCT_TILE_ROWS };

/* A residual that does not lie like the output is first copied there. */
typedef struct residual_plan {
    bool copies;
    copy_plan copy;
} residual_plan;

void residual_plan_init(residual_plan *plan, const kernel_setup *setup);

/* Gives the ending of the call's whole output, whose rows have `columns` elements. */
weir_status ending_begin(const residual_plan *residual, const kernel_run *run, int64_t columns,
                         product_ending *out);

static inline product_ending ending_at(product_ending ending, int64_t row, int64_t column) {
    if (ending.bias) ending.bias += column;
    if (ending.addend) ending.addend += row * ending.addend_step + column;
    ending.out += row * ending.out_step + column;
    return ending;
}

/* Divides `total` into the fewest parts of at most `most`, and returns the size of the largest. */
static inline int64_t even_part(int64_t total, int64_t most) {
    return ceil_div(total, ceil_div(total, most));
}

/* `batches` products, of a matrix A of `rows` rows and a matrix B as `form` describes it. */
typedef struct product_plan {
    const simd_routines *simd;
    panel_form form;
    int64_t batches, rows;
    int64_t segments, depth; /* A row of A is this many runs of this length. */
    bool b_is_packed;        /* Otherwise there is one segment, and B is packed piece by piece. */

    /* Set by product_plan_init. */
    int team;
    int64_t block_rows, blocks, chunk_segments, chunk_depth;
    bool panels_outermost;
    member_space table, piece;
} product_plan;

void product_plan_init(product_plan *plan, kernel_setup *setup);

/* Declines unless the weights are a large constant and vectors have at least `lanes` lanes. */
weir_status product_leads(const kernel_setup *setup, int lanes);

/* Some rows of one of the products. */
typedef struct product_block {
    int64_t batch, first, rows;
    int member;
    /* For the block_finder to set. `a` is a table as in panel_product, and `b` is the batch's. */
    const float **a;
    const float *b;
    product_ending ending;
} product_block;

typedef void block_finder(const kernel_run *run, const void *job, product_block *block);

weir_status product_run(const product_plan *plan, const kernel_run *run, block_finder *find,
                        const void *job);

#endif
