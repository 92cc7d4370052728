/* 3x3 convolutions of stride 1 by Winograd's F(4x4, 3x3), with a quarter of the multiplications.
 *
 * A work item is a block of tiles times one panel of the filter. The filter stays in the form that
 * the direct kernel reads, and is transformed in the cache, chunk by chunk, as it is needed: kept
 * transformed it would take four times the memory, and four times as long to stream in. */
#include "kernels/conv/conv_cpu.h"
#include "kernels/conv/winograd_tiles.h"
#include "kernels/cpu/team.h"

enum { CHUNK_CHANNELS = 128, SKEW = 16 };

typedef struct winograd_state {
    conv_state conv;
    int team;
    winograd_tiling tiling;
    int64_t block_tiles, blocks;
    int64_t tile_step; /* Channels, padded to whole vectors. */
    /* From one position to the next. A skew keeps them out of each other's cache sets. */
    int64_t input_step, filter_step, product_step;
    member_space held_block, inputs, filter, products;
} winograd_state;

static weir_status prepare(kernel_setup *setup) {
    winograd_state state = {0};
    TRY(conv_state_init(&state.conv, setup));
    const panel_form *form = &state.conv.form;
    const window_axis *axes = state.conv.lines.window.axes;
    TRY(winograd_tiling_init(&state.tiling, &state.conv.lines, form->groups,
                             MIN(form->channels, form->columns)));
    state.team =
        team_size(setup, (double)state.tiling.count * (double)panel_offset(form, 1, 0) / 4);
    state.block_tiles = even_part(state.tiling.count, WINOGRAD_MOST_TILES);
    state.blocks = ceil_div(state.tiling.count, state.block_tiles);
    /* Transforming the filter for a block takes as long as multiplying this many tiles. */
    int64_t filter_cost = form->lanes == 16 ? 8 : 16;
    if (WINOGRAD_POSITIONS * (state.tiling.count + filter_cost * state.blocks) >
        form->taps * state.conv.lines.count * axes[WIDTH].output) {
        return decline("too few pixels to repay the transforms");
    }

    state.tile_step = (int64_t)round_up(form->channels, form->lanes);
    state.input_step = state.block_tiles * state.tile_step + SKEW;
    state.filter_step = CHUNK_CHANNELS * form->width + SKEW;
    state.product_step = state.block_tiles * form->width + SKEW;
    const int team = state.team;
    state.held_block = member_space_add(setup, team, 1, sizeof(int64_t));
    state.inputs =
        member_space_add(setup, team, WINOGRAD_POSITIONS * state.input_step, sizeof(float));
    state.filter = member_space_add(setup, team, WINOGRAD_PATCH * state.filter_step, sizeof(float));
    state.products =
        member_space_add(setup, team, WINOGRAD_POSITIONS * state.product_step, sizeof(float));
    TRY(conv_state_commit(&state.conv, setup, form->channels));
    return state_keep(setup, &state, sizeof state);
}

/* One thread's view of the block that it is working on. */
typedef struct block_work {
    const conv_job *job;
    const winograd_state *state;
    int64_t first, tiles;
    float *inputs, *filter, *products;
} block_work;

static void transform_inputs(const block_work *work) {
    const winograd_state *state = work->state;
    const line_geometry *lines = &state->conv.lines;
    for (int64_t tile = 0; tile < work->tiles; tile++) {
        const float *pixels[WINOGRAD_POSITIONS];
        list_patch(lines, work->job->run->inputs[0], tile_at(&state->tiling, work->first + tile),
                   work->job->zeros, pixels);
        state->conv.simd->winograd_input(pixels, lines->channels,
                                         work->inputs + tile * state->tile_step, state->input_step);
    }
}

static void multiply_positions(const block_work *work, int64_t panel) {
    const winograd_state *state = work->state;
    const panel_form *form = &state->conv.form;
    const int64_t step = panel_step(form, panel);
    winograd_line line = {.tiles = work->tiles,
                          .columns = step,
                          .tap_step = form->channels * step,
                          .input_step = state->input_step,
                          .input_tile_step = state->tile_step,
                          .product_step = state->product_step,
                          .scratch = work->filter};
    const float *taps = work->job->filter + panel_offset(form, 0, panel);
    /* The next panel is fetched meanwhile. */
    line.upcoming.address = (uintptr_t)(taps + form->taps * line.tap_step);
    for (int64_t c = 0; c < form->channels; c += CHUNK_CHANNELS) {
        line.channels = MIN(CHUNK_CHANNELS, form->channels - c);
        line.taps = taps + c * step;
        line.upcoming.bytes =
            form->taps * line.channels * step * (int64_t)sizeof(float) / WINOGRAD_PATCH;
        line.accumulates = c > 0;
        for (line.line = 0; line.line < WINOGRAD_PATCH; line.line++) {
            int position = line.line * WINOGRAD_PATCH;
            line.inputs = work->inputs + position * state->input_step + c;
            line.products = work->products + position * state->product_step;
            state->conv.simd->winograd_multiply(&line);
            line.upcoming.address += (size_t)line.upcoming.bytes;
        }
    }
}

static void transform_outputs(const block_work *work, int64_t panel) {
    const winograd_state *state = work->state;
    const panel_form *form = &state->conv.form;
    const window_axis *axes = state->conv.lines.window.axes;
    for (int64_t tile = 0; tile < work->tiles; tile++) {
        tile_place place = tile_at(&state->tiling, work->first + tile);
        state->conv.simd->winograd_output(&(winograd_tile){
            .products = work->products + tile * panel_step(form, panel),
            .step = state->product_step,
            .channels = panel_columns(form, panel),
            .height = (int)MIN(WINOGRAD_TILE, axes[HEIGHT].output - place.y),
            .width = (int)MIN(WINOGRAD_TILE, axes[WIDTH].output - place.x),
            .line_pixels = axes[WIDTH].output,
            .ending = ending_at(work->job->ending, place.line * axes[WIDTH].output + place.x,
                                panel * form->width),
        });
    }
}

static void convolve_items(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = ((const conv_job *)job)->run;
    const winograd_state *state = run->state;
    const int64_t panels = panel_count(&state->conv.form);
    int64_t *held_block = member_space_at(run, state->held_block, member);
    block_work work = {.job = job,
                       .state = state,
                       .inputs = member_space_at(run, state->inputs, member),
                       .filter = member_space_at(run, state->filter, member),
                       .products = member_space_at(run, state->products, member)};
    for (int64_t item = begin; item < end; item++) {
        int64_t block = item / panels;
        work.first = block * state->block_tiles;
        work.tiles = MIN(state->block_tiles, state->tiling.count - work.first);
        if (*held_block != block) transform_inputs(&work);
        *held_block = block;
        multiply_positions(&work, item % panels);
        transform_outputs(&work, item % panels);
    }
}

static weir_status run(const kernel_run *run) {
    const winograd_state *state = run->state;
    conv_job job;
    TRY(conv_job_begin(&state->conv, run, &job));
    for (int member = 0; member < state->team; member++) {
        int64_t *held_block = member_space_at(run, state->held_block, member);
        *held_block = -1;
    }
    int64_t items = state->blocks * panel_count(&state->conv.form);
    return team_run(run, state->team, items, convolve_items, &job);
}

const kernel conv_winograd_kernel = {"cpu winograd conv", prepare, run, free};
