/* The weights' gradient of a 3x3 convolution of stride 1, with a quarter of the multiplications.
 *
 * For each of Winograd's 36 positions it multiplies the transformed dy by the transformed x and
 * sums over the tiles; only that sum is transformed back. A work item is a block of filters by a
 * block of channels, over one part of the tiles, which it transforms chunk by chunk. */
#include "kernels/conv/winograd_tiles.h"
#include "kernels/conv_grad/conv_grad_cpu.h"

enum {
    MOST_BLOCK = 128,
    CHUNK_TILES = 64,
    SKEW = 16,
    /* Transforming the sums back takes as long as multiplying this many tiles. */
    FINISHING_TILES = 8
};

/* The filters or the channels, cut into blocks of whole panels. */
typedef struct blocking {
    int64_t size, count;
    int64_t tile_step, position_step; /* Of a chunk's transforms. */
    member_space transforms;
} blocking;

typedef struct winograd_state {
    conv_grad_state conv;
    winograd_tiling tiling;
    blocking filters, channels;
    weight_parts parts;
    int64_t sum_step; /* From one position to the next. */
    member_space sums;
} winograd_state;

static blocking cut_into_blocks(kernel_setup *setup, const winograd_state *state, int64_t total) {
    const int64_t width = state->conv.simd->panel_width;
    blocking blocks = {.size = even_part(ceil_div(total, width), MOST_BLOCK / width) * width};
    blocks.count = ceil_div(total, blocks.size);
    blocks.tile_step = skewed_step(blocks.size);
    blocks.position_step = skewed_step(MIN(CHUNK_TILES, state->tiling.count) * blocks.tile_step);
    blocks.transforms = member_space_add(setup, state->conv.team,
                                         WINOGRAD_POSITIONS * blocks.position_step, sizeof(float));
    return blocks;
}

static weir_status prepare(kernel_setup *setup) {
    winograd_state state = {0};
    TRY(conv_grad_state_init(&state.conv, setup));
    const conv_grad_state *conv = &state.conv;
    TRY(winograd_tiling_init(&state.tiling, &conv->lines, conv->groups,
                             MIN(conv->channels, conv->filters)));
    if (WINOGRAD_POSITIONS * (state.tiling.count + FINISHING_TILES) >
        conv->taps * conv->pixels * 3 / 4) {
        return decline("too few pixels to repay the transforms");
    }
    state.filters = cut_into_blocks(setup, &state, conv->filters);
    state.channels = cut_into_blocks(setup, &state, conv->channels);
    state.parts = weight_parts_add(setup, conv->team, state.filters.count * state.channels.count,
                                   ceil_div(state.tiling.count, CHUNK_TILES / 2));
    state.sum_step = skewed_step(state.filters.size * state.channels.size);
    state.sums =
        member_space_add(setup, conv->team, WINOGRAD_POSITIONS * state.sum_step, sizeof(float));
    return state_keep(setup, &state, sizeof state);
}

/* One thread's view of the item that it is working on. */
typedef struct block_work {
    const kernel_run *run;
    const winograd_state *state;
    int64_t first_filter, filters, first_channel, channels;
    int64_t columns; /* The channels, padded to whole vectors. */
    float *gradients, *inputs, *sums;
} block_work;

static void transform_tile(const block_work *work, int64_t tile, int64_t slot) {
    static const float zeros[MOST_BLOCK];
    const winograd_state *state = work->state;
    const conv_grad_state *conv = &state->conv;
    const tile_place place = tile_at(&state->tiling, tile);
    const float *x = work->run->inputs[CONV_GRAD_FACTOR], *dy = work->run->inputs[CONV_GRAD_DY];
    const float *pixels[WINOGRAD_POSITIONS];
    list_patch(&conv->lines, x + work->first_channel, place, zeros, pixels);
    conv->simd->winograd_input(pixels, work->channels,
                               work->inputs + slot * state->channels.tile_step,
                               state->channels.position_step);

    const int64_t width = conv->lines.window.axes[WIDTH].output;
    for (int row = 0; row < WINOGRAD_TILE; row++) {
        for (int column = 0; column < WINOGRAD_TILE; column++) {
            bool is_inside = place.y + row < state->tiling.height && place.x + column < width;
            int64_t pixel = (place.line + row) * width + place.x + column;
            pixels[row * WINOGRAD_TILE + column] =
                is_inside ? dy + pixel * conv->filters + work->first_filter : zeros;
        }
    }
    conv->simd->winograd_gradient(pixels, work->filters,
                                  work->gradients + slot * state->filters.tile_step,
                                  state->filters.position_step);
}

static void multiply_positions(const block_work *work, int64_t tiles, bool accumulates) {
    const winograd_state *state = work->state;
    const int64_t width = state->conv.simd->panel_width, panels = ceil_div(work->columns, width);
    const int64_t fetched = tiles * state->filters.tile_step * (int64_t)sizeof(float) / panels;
    for (int position = 0; position < WINOGRAD_POSITIONS; position++) {
        const float *gradients = work->gradients + position * state->filters.position_step;
        for (int64_t panel = 0; panel < panels; panel++) {
            const int64_t columns = MIN(width, work->columns - panel * width);
            float *sums = work->sums + position * state->sum_step + panel * width * work->filters;
            state->conv.simd->multiply_transposed(&(panel_product){
                .rows = work->filters,
                .columns = columns,
                .segments = 1,
                .depth = tiles,
                .a = &gradients,
                .a_step = state->filters.tile_step,
                .b = work->inputs + position * state->channels.position_step + panel * width,
                .b_step = state->channels.tile_step,
                .upcoming = {(uintptr_t)(gradients + state->filters.position_step) +
                                 (uintptr_t)(panel * fetched),
                             fetched},
                .ending = {.alpha = 1,
                           .addend = accumulates ? sums : NULL,
                           .addend_step = columns,
                           .out = sums,
                           .out_step = columns},
            });
        }
    }
}

static void store_block(const block_work *work, float *result) {
    const conv_grad_state *conv = &work->state->conv;
    const int64_t width = conv->simd->panel_width;
    float taps[WINOGRAD_SIDE * WINOGRAD_SIDE * MOST_BLOCK];
    for (int64_t first = 0; first < work->columns; first += width) {
        const int64_t columns = MIN(width, work->columns - first);
        for (int64_t filter = 0; filter < work->filters; filter++) {
            conv->simd->winograd_taps(work->sums + first * work->filters + filter * columns,
                                      work->state->sum_step, columns, taps);
            int64_t channel =
                (work->first_filter + filter) * conv->channels + work->first_channel + first;
            store_taps(result + channel * conv->taps, taps, columns, conv->taps,
                       MIN(columns, work->channels - first));
        }
    }
}

static void sum_items(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const winograd_state *state = run->state;
    const int64_t blocks = state->filters.count * state->channels.count;
    block_work work = {.run = run,
                       .state = state,
                       .gradients = member_space_at(run, state->filters.transforms, member),
                       .inputs = member_space_at(run, state->channels.transforms, member),
                       .sums = member_space_at(run, state->sums, member)};
    for (int64_t item = begin; item < end; item++) {
        work.first_filter = item % blocks / state->channels.count * state->filters.size;
        work.filters = MIN(state->filters.size, state->conv.filters - work.first_filter);
        work.first_channel = item % state->channels.count * state->channels.size;
        work.channels = MIN(state->channels.size, state->conv.channels - work.first_channel);
        work.columns = (int64_t)round_up(work.channels, state->conv.simd->lanes);
        const int64_t part = item / blocks, start = state->tiling.count * part / state->parts.count;
        const int64_t last = state->tiling.count * (part + 1) / state->parts.count;
        const int64_t chunk = even_part(last - start, CHUNK_TILES);
        for (int64_t first = start; first < last; first += chunk) {
            const int64_t tiles = MIN(chunk, last - first);
            for (int64_t slot = 0; slot < tiles; slot++) transform_tile(&work, first + slot, slot);
            multiply_positions(&work, tiles, first > start);
        }
        store_block(&work, weight_part_result(run, &state->parts, part));
    }
}

static weir_status run(const kernel_run *run) {
    const winograd_state *state = run->state;
    int64_t items = state->parts.count * state->filters.count * state->channels.count;
    TRY(team_run(run, state->conv.team, items, sum_items, run));
    return weight_parts_sum(run, &state->parts);
}

const kernel conv_grad_weight_winograd_kernel = {"cpu winograd weight gradient", prepare, run,
                                                 free};
