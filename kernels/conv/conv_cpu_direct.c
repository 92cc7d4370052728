/* Any convolution, as a matrix product whose rows point into the input. */
#include "kernels/conv/conv_cpu.h"

/* With fewer channels than this, the taps along a line are taken as one run. */
enum { SHORT_RUN = 32 };

typedef struct direct_state {
    conv_state conv;
    product_plan product;
    int64_t run_taps;
    member_space edges; /* Copies of the runs that are partly padding. */
} direct_state;

/* A convolution that reads each pixel once, where it writes, is one long line. */
static void join_lines(line_geometry *lines) {
    window_axis *axes = lines->window.axes;
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        if (axes[i].size != 1 || axes[i].stride != 1 || axes[i].input != axes[i].output) return;
    }
    axes[WIDTH].input = axes[WIDTH].output = axes[WIDTH].output * lines->count;
    axes[DEPTH].input = axes[DEPTH].output = axes[HEIGHT].input = axes[HEIGHT].output = 1;
    lines->count = 1;
}

static weir_status prepare(kernel_setup *setup) {
    direct_state state = {.run_taps = 1};
    TRY(conv_state_init(&state.conv, setup));
    join_lines(&state.conv.lines);
    const panel_form *form = &state.conv.form;
    const window_axis *width = &state.conv.lines.window.axes[WIDTH];
    if (form->groups == 1 && width->dilation == 1 && form->channels < SHORT_RUN) {
        state.run_taps = width->size;
    }
    state.product = (product_plan){.simd = state.conv.simd,
                                   .form = *form,
                                   .batches = form->groups,
                                   .rows = state.conv.lines.count * width->output,
                                   .segments = form->taps / state.run_taps,
                                   .depth = form->channels * state.run_taps,
                                   .b_is_packed = true};
    product_plan_init(&state.product, setup);
    if (state.run_taps > 1) {
        int64_t floats = state.product.block_rows * form->taps * form->channels;
        state.edges = member_space_add(setup, state.product.team, floats, sizeof(float));
    }
    TRY(conv_state_commit(&state.conv, setup, state.product.depth));
    return state_keep(setup, &state, sizeof state);
}

typedef struct run_finder {
    const direct_state *state;
    const float *zeros;
    float *edges;
} run_finder;

/* For a run that begins at pixel `x` of `line` and is not all inside it. */
static const float *edge_run(run_finder *finder, const float *line, int64_t x) {
    const line_geometry *lines = &finder->state->conv.lines;
    int64_t first = MAX(x, 0);
    int64_t end = MIN(x + finder->state->run_taps, lines->window.axes[WIDTH].input);
    if (first >= end) return finder->zeros;
    float *copy = finder->edges;
    finder->edges += finder->state->product.depth;
    memset(copy, 0, (size_t)finder->state->product.depth * sizeof *copy);
    memcpy(copy + (first - x) * lines->channels, line + first * lines->channels,
           (size_t)((end - first) * lines->channels) * sizeof *copy);
    return copy;
}

/* Finds one run for each of `count` neighbouring outputs; the first begins at pixel `x`. */
static void find_runs(run_finder *finder, const float *line, int64_t x, int64_t count,
                      const float **runs) {
    const line_geometry *lines = &finder->state->conv.lines;
    const int64_t stride = lines->window.axes[WIDTH].stride, channels = lines->channels;
    const int64_t last = lines->window.axes[WIDTH].input - finder->state->run_taps;
    for (int64_t i = 0; i < count; i++, x += stride) {
        if (!line) {
            runs[i] = finder->zeros;
        } else {
            runs[i] = x >= 0 && x <= last ? line + x * channels : edge_run(finder, line, x);
        }
    }
}

static void find_block(const kernel_run *run, const void *opaque, product_block *block) {
    const conv_job *job = opaque;
    const direct_state *state = run->state;
    const line_geometry *lines = &state->conv.lines;
    const window_axis *axes = lines->window.axes;
    const panel_form *form = &state->conv.form;
    block->b = job->filter + panel_offset(form, block->batch, 0);
    block->ending = ending_at(job->ending, block->first, block->batch * form->columns);

    const float *input = (const float *)run->inputs[0] + block->batch * form->channels;
    run_finder finder = {state, job->zeros, member_space_at(run, state->edges, block->member)};
    for (int64_t row = 0, count; row < block->rows; row += count) {
        output_line line = output_line_at(lines, input, (block->first + row) / axes[WIDTH].output);
        int64_t column = (block->first + row) % axes[WIDTH].output;
        count = MIN(block->rows - row, axes[WIDTH].output - column);
        const float **runs = block->a + row;
        for (int64_t z = 0; z < axes[DEPTH].size; z++) {
            for (int64_t y = 0; y < axes[HEIGHT].size; y++) {
                const float *under = line_under(lines, line, z, y);
                for (int64_t x = 0; x < axes[WIDTH].size; x += state->run_taps) {
                    find_runs(&finder, under, tap_position(&axes[WIDTH], column, x), count, runs);
                    runs += block->rows;
                }
            }
        }
    }
}

static weir_status run(const kernel_run *run) {
    const direct_state *state = run->state;
    conv_job job;
    TRY(conv_job_begin(&state->conv, run, &job));
    return product_run(&state->product, run, find_block, &job);
}

/* Goes before oneDNN for large filters, where it is as fast and one packed form serves every shape.
 * Along one axis it is faster with AVX2 too, and with groups that are wide enough. So it is
 * for a filter that each run must pack, as in training. */
static weir_status prepare_large(kernel_setup *setup) {
    const int64_t groups = setup->call->attrs->conv.groups;
    const tensor_desc *filter = &setup->call->inputs[PRODUCT_WEIGHT];
    const bool one_axis = filter->rank == 3;
    if (groups != 1 && !(one_axis && MIN(filter->dims[0] / groups, filter->dims[1]) >= SHORT_RUN)) {
        return decline("the filter has groups");
    }
    const bool varies = !setup->weights->is_constant(setup->weights, PRODUCT_WEIGHT);
    if (!varies || simd_choose()->lanes < 8) TRY(product_leads(setup, one_axis ? 8 : 16));
    return prepare(setup);
}

const kernel conv_panel_kernel = {"cpu panel conv", prepare_large, run, free};
const kernel conv_direct_kernel = {"cpu conv", prepare, run, free};
