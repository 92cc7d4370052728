/* The product of two matrices that both change from run to run, as in training and in attention.
 * Nothing can be packed ahead, so each thread rearranges the parts that it is about to use. Each
 * sum has one order, whichever thread forms it and however many there are. */
#include <math.h>

#include "kernels/cpu/product.h"
#include "kernels/cpu/team.h"
#include "kernels/matmul/matmul_cpu.h"

enum { OUT, A, B };
enum {
    /* These bound a thread's copy of A to about 1 MiB. Smaller ones were slower. */
    MOST_BLOCK_ROWS = 512,
    MOST_CHUNK_DEPTH = 512,
    PANELS_PER_COPY = 4,
    FLOATS_PER_LINE = 16,
    VECTOR_PRODUCTS_PER_CYCLE = 2
};

typedef struct varying_plan {
    const simd_routines *simd;
    residual_plan residual;
    loop_nest batches;
    matrix_steps a_steps, b_steps;
    int64_t batch_count, rows, columns, depth;
    int team;
    /* An item of work is a block of rows by a strip of columns, summed one chunk at a time. */
    int64_t block_rows, strip_columns, chunk_depth;
    int64_t blocks, strips;
    int64_t a_copy_step; /* 0 if A is read where it is. */
    member_space table, a_copy, b_copy;
} varying_plan;

/* Each item reads its own rows of A and columns of B, so the best are large and nearly square, and
 * as many as give each thread the same number. */
static void divide_work(varying_plan *plan) {
    const double cycles_per_a = plan->a_copy_step ? 0.6 : 0.2, cycles_per_b = 0.5;
    const int64_t fewest_blocks = ceil_div(plan->rows, MOST_BLOCK_ROWS);
    double least_cycles = INFINITY;
    plan->block_rows = MOST_BLOCK_ROWS;
    plan->strip_columns = plan->columns;
    for (int64_t blocks = fewest_blocks; blocks < fewest_blocks + plan->team; blocks++) {
        for (int64_t strips = 1; strips <= ceil_div(2 * plan->team, blocks); strips++) {
            int64_t rows = ceil_div(plan->rows, blocks);
            int64_t columns =
                (int64_t)round_up(ceil_div(plan->columns, strips), plan->simd->panel_width);
            int64_t turns = ceil_div(plan->batch_count * blocks * strips, plan->team);
            double cycles =
                (double)turns *
                ((double)(rows * columns) / (VECTOR_PRODUCTS_PER_CYCLE * plan->simd->lanes) +
                 (double)rows * cycles_per_a + (double)columns * cycles_per_b);
            if (cycles >= least_cycles) continue;
            least_cycles = cycles;
            plan->block_rows = rows;
            plan->strip_columns = columns;
        }
    }
    plan->blocks = ceil_div(plan->rows, plan->block_rows);
    plan->strips = ceil_div(plan->columns, plan->strip_columns);
}

static weir_status measure_product(const kernel_setup *setup, varying_plan *plan) {
    matmul_operands operands = matmul_operands_of(setup->call);
    const int row = operands.out.rank - 2, column = row + 1;
    *plan = (varying_plan){.simd = simd_choose(),
                           .batches = matmul_leading_loops(operands, row),
                           .a_steps = {operands.a.strides[row], operands.a.strides[column]},
                           .b_steps = {operands.b.strides[row], operands.b.strides[column]},
                           .rows = operands.out.dims[row],
                           .columns = operands.out.dims[column],
                           .depth = operands.a.dims[column]};
    plan->batch_count = plan->batches.rows * plan->batches.row_length;
    if (plan->depth == 0) return decline("the sums are empty");
    if (setup->weights->is_constant(setup->weights, PRODUCT_WEIGHT)) {
        return decline("the weights are constant");
    }
    plan->chunk_depth =
        (int64_t)round_up(even_part(plan->depth, MOST_CHUNK_DEPTH), FLOATS_PER_LINE);
    if (plan->depth > 1 && plan->a_steps.column != 1) {
        /* An odd number of lines apart, the rows spread over all of the cache's sets. */
        plan->a_copy_step = plan->chunk_depth | FLOATS_PER_LINE;
    } else if (plan->rows <= FEW_ROWS) {
        return decline("too few rows pass over B to pay for its copy");
    }
    return WEIR_OK;
}

static weir_status keep_plan(kernel_setup *setup, varying_plan *plan) {
    double vectors = (double)ceil_div(plan->columns, plan->simd->lanes);
    plan->team = team_size(setup, vectors * (double)(plan->batch_count * plan->rows) *
                                      (double)plan->depth / VECTOR_PRODUCTS_PER_CYCLE);
    divide_work(plan);
    const int64_t copied_columns =
        MIN(PANELS_PER_COPY * plan->simd->panel_width, plan->strip_columns);
    plan->table = member_space_add(setup, plan->team, plan->block_rows, sizeof(float *));
    plan->a_copy =
        member_space_add(setup, plan->team, plan->block_rows * plan->a_copy_step, sizeof(float));
    plan->b_copy =
        member_space_add(setup, plan->team, plan->chunk_depth * copied_columns, sizeof(float));
    residual_plan_init(&plan->residual, setup);
    return state_keep(setup, plan, sizeof *plan);
}

static weir_status prepare(kernel_setup *setup) {
    varying_plan plan;
    TRY(measure_product(setup, &plan));
    return keep_plan(setup, &plan);
}

/* Copies a matrix into rows that are contiguous. */
static void rearrange(const simd_routines *simd, float *to, int64_t to_step, const float *from,
                      matrix_steps steps, int64_t rows, int64_t columns) {
    const matrix_steps to_steps = {to_step, 1};
    int64_t done_rows = 0, done_columns = columns & -simd->lanes;
    if (steps.column != 1 && steps.row == 1) {
        done_rows = rows & -SQUARE_SIDE;
        simd->transpose(to, to_step, from, steps.column, done_rows, done_columns);
    }
    if (done_columns < columns) {
        matrix_move(to + done_columns, to_steps, from + done_columns * steps.column, steps,
                    done_rows, columns - done_columns);
    }
    if (done_rows < rows) {
        matrix_move(to + done_rows * to_step, to_steps, from + done_rows * steps.row, steps,
                    rows - done_rows, columns);
    }
}

/* Copies the first of the `columns` that are left as panels, and returns how many columns that was.
 * Memory gives long runs faster, so contiguous rows go to several panels at once. */
static int64_t copy_b(const varying_plan *plan, float *to, const float *from, int64_t depth,
                      int64_t columns) {
    const simd_routines *simd = plan->simd;
    const int64_t panels = MIN(PANELS_PER_COPY, columns / simd->panel_width);
    if (panels && plan->b_steps.column == 1) {
        simd->pack_panels(to, from, plan->b_steps.row, depth, panels);
        return panels * simd->panel_width;
    }
    columns = MIN(columns, simd->panel_width);
    const int64_t step = (int64_t)round_up(columns, simd->lanes);
    if (columns < step) memset(to, 0, (size_t)(depth * step) * sizeof *to);
    rearrange(simd, to, step, from, plan->b_steps, depth, columns);
    return columns;
}

/* `product` has its part of A, and `b` and `ending` begin at the strip's first column. */
static void multiply_strip(const varying_plan *plan, panel_product product, const float *b,
                           const product_ending *ending, int64_t columns, float *b_copy) {
    const int64_t width = plan->simd->panel_width;
    for (int64_t column = 0; column < columns;) {
        const int64_t end = column + copy_b(plan, b_copy, b + column * plan->b_steps.column,
                                            product.depth, columns - column);
        for (product.b = b_copy; column < end; column += product.columns) {
            product.columns = MIN(width, end - column);
            product.b_step = (int64_t)round_up(product.columns, plan->simd->lanes);
            product.ending = ending_at(*ending, 0, column);
            plan->simd->multiply(&product);
            product.b += product.depth * product.b_step;
        }
    }
}

typedef struct varying_job {
    const kernel_run *run;
    product_ending ending;
} varying_job;

static void multiply_item(const varying_job *job, int64_t item, int member) {
    const kernel_run *run = job->run;
    const varying_plan *plan = run->state;
    const loop_nest *batches = &plan->batches;
    const int64_t batch = item / plan->strips / plan->blocks, along = batch % batches->row_length;
    const int64_t row = item / plan->strips % plan->blocks * plan->block_rows;
    const int64_t column = item % plan->strips * plan->strip_columns;
    const loop_cursor cursor = loop_seek(batches, batch / batches->row_length);
    const float *a = (const float *)run->inputs[PRODUCT_INPUT] + cursor.offsets[A] +
                     along * batches->row_strides[A] + row * plan->a_steps.row;
    const float *b = (const float *)run->inputs[PRODUCT_WEIGHT] + cursor.offsets[B] +
                     along * batches->row_strides[B] + column * plan->b_steps.column;

    const float **table = member_space_at(run, plan->table, member);
    float *a_copy = member_space_at(run, plan->a_copy, member);
    panel_product product = {
        .rows = MIN(plan->block_rows, plan->rows - row), .segments = 1, .a = table};
    for (int64_t r = 0; r < product.rows; r++) {
        table[r] = plan->a_copy_step ? a_copy + r * plan->a_copy_step : a + r * plan->a_steps.row;
    }
    product_ending ending = ending_at(job->ending, batch * plan->rows + row, column);
    for (int64_t k = 0; k < plan->depth; k += plan->chunk_depth) {
        product.depth = MIN(plan->chunk_depth, plan->depth - k);
        if (plan->a_copy_step) {
            rearrange(plan->simd, a_copy, plan->a_copy_step, a + k * plan->a_steps.column,
                      plan->a_steps, product.rows, product.depth);
        } else {
            product.a_offset = k;
        }
        ending.activation = k + product.depth == plan->depth ? job->ending.activation : NULL;
        multiply_strip(plan, product, b + k * plan->b_steps.row, &ending,
                       MIN(plan->strip_columns, plan->columns - column),
                       member_space_at(run, plan->b_copy, member));
        /* Later chunks add to what the first one stored. */
        ending.bias = NULL;
        ending.addend = ending.out;
        ending.addend_step = ending.out_step;
    }
}

static void multiply_items(const void *job, int64_t begin, int64_t end, int member) {
    for (int64_t item = begin; item < end; item++) multiply_item(job, item, member);
}

static weir_status run(const kernel_run *run) {
    const varying_plan *plan = run->state;
    varying_job job = {.run = run};
    TRY(ending_begin(&plan->residual, run, plan->columns, &job.ending));
    int64_t items = plan->batch_count * plan->blocks * plan->strips;
    return team_run(run, plan->team, items, multiply_items, &job);
}

const kernel matmul_varying_kernel = {"cpu packing matmul", prepare, run, free};

#if WEIR_WITH_ONEDNN
/* It was measured beside oneDNN with AVX2. With wider vectors it takes only a transposed A. */
static weir_status prepare_leading(kernel_setup *setup) {
    enum { AVX2_LANES = 8 };
    varying_plan plan;
    TRY(measure_product(setup, &plan));
    if (plan.simd->lanes < AVX2_LANES || (plan.simd->lanes > AVX2_LANES && !plan.a_copy_step)) {
        return decline("oneDNN suits these vectors");
    }
    if (plan.columns < AVX2_LANES) return decline("the rows of B do not fill a vector");
    return keep_plan(setup, &plan);
}

const kernel matmul_varying_panel_kernel = {"cpu packing panel matmul", prepare_leading, run, free};
#endif
