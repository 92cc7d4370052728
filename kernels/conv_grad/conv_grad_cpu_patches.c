/* Any convolution's gradients, as matrix products over patches. A patch holds what one window
 * covers of a slab of channels, tap after tap. The weights' gradient is dy, transposed, times the
 * patches of x; dy times the weights gives patches to add into dx. Neither multiplies by the zeros
 * that a stride or a border would bring into a reversed convolution, and only a block of patches
 * exists at a time, in the cache. */
#include "kernels/conv_grad/conv_grad_cpu.h"

enum {
    /* A slab's weights, and a block's patches, each take about this many floats. */
    CACHED_FLOATS = 48 * 1024,
    MOST_COLUMNS = 640,
    SLAB_UNIT = 16,
    MOST_INPUT_ROWS = 102,
    MOST_WEIGHT_ROWS = 192,
    FILTER_BLOCK = 96
};

typedef struct patch_state {
    conv_grad_state conv;
    int64_t slab_channels, slabs; /* The slabs are those of one group. */
    int64_t step, block_rows;     /* The step is from one patch, or one filter, to the next. */
    member_space patches, weights;

    int64_t item_images; /* For the input's gradient. */
    member_space held_slab;
    weight_parts parts; /* For the weights' gradient. */
} patch_state;

static weir_status plan_patches(patch_state *state, kernel_setup *setup, int64_t most_rows) {
    TRY(conv_grad_state_init(&state->conv, setup));
    const conv_grad_state *conv = &state->conv;
    int64_t most = MIN(CACHED_FLOATS / conv->filters, MOST_COLUMNS) / conv->taps;
    state->slab_channels = conv->channels;
    if (most < conv->channels) {
        int64_t units = even_part(ceil_div(conv->channels, SLAB_UNIT), MAX(most / SLAB_UNIT, 1));
        state->slab_channels = MIN(units * SLAB_UNIT, conv->channels);
    }
    state->slabs = ceil_div(conv->channels, state->slab_channels);
    state->step = skewed_step(conv->taps * state->slab_channels);
    state->block_rows = MIN(MAX(CACHED_FLOATS / state->step, FEW_ROWS), most_rows);
    state->patches =
        member_space_add(setup, conv->team, state->block_rows * state->step, sizeof(float));
    state->weights =
        member_space_add(setup, conv->team, conv->filters * state->step, sizeof(float));
    return WEIR_OK;
}

/* One thread's view of a slab. */
typedef struct slab {
    const patch_state *state;
    int64_t channels, columns; /* The columns are padded to whole vectors. */
    int64_t first_channel, first_filter, first_weight;
    float *patches, *weights;
} slab;

static slab slab_at(const kernel_run *run, int64_t index, int member) {
    const patch_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    int64_t group = index / state->slabs, first = index % state->slabs * state->slab_channels;
    int64_t channels = MIN(state->slab_channels, conv->channels - first);
    return (slab){
        .state = state,
        .channels = channels,
        .columns = (int64_t)round_up(channels * conv->taps, conv->simd->lanes),
        .first_channel = group * conv->channels + first,
        .first_filter = group * conv->filters,
        .first_weight = (group * conv->filters * conv->channels + first) * conv->taps,
        .patches = member_space_at(run, state->patches, member),
        .weights = member_space_at(run, state->weights, member),
    };
}

/* Some neighbouring windows, and some of their taps along one line of the image. */
typedef struct window_runs {
    int64_t begin, end; /* Columns of the output. */
    int64_t first_tap, taps;
    int64_t inside_begin, inside_end; /* Those whose taps meet no pad. */
    float *patches;                   /* Where the first one's first tap goes. */
} window_runs;

static void gather_edge(const slab *slab, const window_runs *runs, const float *line,
                        int64_t column) {
    const line_geometry *lines = &slab->state->conv.lines;
    const window_axis *width = &lines->window.axes[WIDTH];
    float *to = runs->patches + (column - runs->begin) * slab->state->step;
    memset(to, 0, (size_t)(runs->taps * slab->channels) * sizeof *to);
    int64_t x = tap_position(width, column, runs->first_tap);
    int64_t first = MAX(x, 0), end = MIN(x + runs->taps, width->input);
    if (!line || first >= end) return;
    memcpy(to + (first - x) * slab->channels, line + first * lines->channels,
           (size_t)((end - first) * slab->channels) * sizeof *to);
}

/* `line` is NULL if it is padding. */
static void move_runs(const slab *slab, const window_runs *runs, float *line, bool gathers) {
    const conv_grad_state *conv = &slab->state->conv;
    const window_axis *width = &conv->lines.window.axes[WIDTH];
    const int64_t begin = runs->inside_begin, end = line ? runs->inside_end : begin;
    if (gathers) {
        for (int64_t x = runs->begin; x < begin; x++) gather_edge(slab, runs, line, x);
        for (int64_t x = end; x < runs->end; x++) gather_edge(slab, runs, line, x);
    }
    if (begin == end) return;
    float *pixels = line + tap_position(width, begin, runs->first_tap) * conv->lines.channels;
    float *patches = runs->patches + (begin - runs->begin) * slab->state->step;
    const int64_t count = runs->taps * slab->channels, step = slab->state->step;
    const int64_t pixel_step = width->stride * conv->lines.channels;
    if (gathers) {
        conv->simd->copy_rows(
            &(row_work){end - begin, count, patches, pixels, NULL, step, pixel_step, 0});
    } else {
        conv->simd->add_rows(
            &(row_work){end - begin, count, pixels, patches, NULL, pixel_step, step, 0});
    }
}

/* Fills the block's patches from `image`, or adds them to it. They are those of `rows` pixels of
 * the output, from `first` on. */
static void move_patches(const slab *slab, const float *image, int64_t first, int64_t rows,
                         bool gathers) {
    const line_geometry *lines = &slab->state->conv.lines;
    const window_axis *axes = lines->window.axes, *width = &axes[WIDTH];
    const bool joins = gathers && slab->channels == lines->channels && width->dilation == 1;
    window_runs runs = {.taps = joins ? width->size : 1};
    for (int64_t row = 0; row < rows; row += runs.end - runs.begin) {
        output_line line =
            output_line_at(lines, image + slab->first_channel, (first + row) / width->output);
        runs.begin = (first + row) % width->output;
        runs.end = MIN(runs.begin + rows - row, width->output);
        for (runs.first_tap = 0; runs.first_tap < width->size; runs.first_tap += runs.taps) {
            int64_t begin = outputs_before(width, runs.first_tap, 0);
            int64_t end = outputs_before(width, runs.first_tap + runs.taps - 1, width->input);
            runs.inside_begin = MIN(MAX(begin, runs.begin), runs.end);
            runs.inside_end = MAX(MIN(end, runs.end), runs.inside_begin);
            for (int64_t z = 0, tap = runs.first_tap; z < axes[DEPTH].size; z++) {
                for (int64_t y = 0; y < axes[HEIGHT].size; y++, tap += width->size) {
                    runs.patches = slab->patches + row * slab->state->step + tap * slab->channels;
                    move_runs(slab, &runs, (float *)line_under(lines, line, z, y), gathers);
                }
            }
        }
    }
}

static void zero_spare_columns(const slab *slab, float *matrix, int64_t rows) {
    const int64_t used = slab->channels * slab->state->conv.taps;
    for (int64_t row = 0; used < slab->columns && row < rows; row++) {
        memset(matrix + row * slab->state->step + used, 0,
               (size_t)(slab->columns - used) * sizeof *matrix);
    }
}

static weir_status prepare_input(kernel_setup *setup) {
    patch_state state = {0};
    TRY(plan_patches(&state, setup, MOST_INPUT_ROWS));
    state.item_images = MAX(state.block_rows / (state.conv.pixels / state.conv.images), 1);
    state.held_slab = member_space_add(setup, state.conv.team, 1, sizeof(int64_t));
    return state_keep(setup, &state, sizeof state);
}

static void pack_weights(const slab *slab, const float *weights) {
    const conv_grad_state *conv = &slab->state->conv;
    for (int64_t filter = 0; filter < conv->filters; filter++) {
        matrix_move(slab->weights + filter * slab->state->step, (matrix_steps){slab->channels, 1},
                    weights + slab->first_weight + filter * conv->channels * conv->taps,
                    (matrix_steps){1, conv->taps}, conv->taps, slab->channels);
    }
    zero_spare_columns(slab, slab->weights, conv->filters);
}

static void compute_patches(const slab *slab, const float *dy, int64_t first, int64_t rows) {
    const conv_grad_state *conv = &slab->state->conv;
    const float *pixels[MOST_INPUT_ROWS];
    for (int64_t row = 0; row < rows; row++) {
        pixels[row] = dy + (first + row) * conv->groups * conv->filters + slab->first_filter;
    }
    for (int64_t column = 0; column < slab->columns; column += conv->simd->panel_width) {
        conv->simd->multiply(&(panel_product){
            .rows = rows,
            .columns = MIN(conv->simd->panel_width, slab->columns - column),
            .segments = 1,
            .depth = conv->filters,
            .a = pixels,
            .b = slab->weights + column,
            .b_step = slab->state->step,
            .ending = {.alpha = 1, .out = slab->patches + column, .out_step = slab->state->step},
        });
    }
}

/* An item is a slab of some images, which no other item adds to. */
static void input_items(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const patch_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    const int64_t per_slab = ceil_div(conv->images, state->item_images),
                  pixels = conv->pixels / conv->images;
    int64_t *held_slab = member_space_at(run, state->held_slab, member);
    for (int64_t item = begin; item < end; item++) {
        const slab slab = slab_at(run, item / per_slab, member);
        if (*held_slab != item / per_slab) pack_weights(&slab, run->inputs[CONV_GRAD_FACTOR]);
        *held_slab = item / per_slab;
        const int64_t image = item % per_slab * state->item_images;
        const int64_t images = MIN(state->item_images, conv->images - image),
                      last = (image + images) * pixels;
        begin_input_gradient(run, image, images, slab.first_channel, slab.channels);
        const int64_t rows = even_part(images * pixels, state->block_rows);
        for (int64_t first = image * pixels; first < last; first += rows) {
            compute_patches(&slab, run->inputs[CONV_GRAD_DY], first, MIN(rows, last - first));
            move_patches(&slab, run->outputs[0], first, MIN(rows, last - first), false);
        }
    }
}

static weir_status run_input(const kernel_run *run) {
    const patch_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    for (int member = 0; member < conv->team; member++) {
        *(int64_t *)member_space_at(run, state->held_slab, member) = -1;
    }
    int64_t items = conv->groups * state->slabs * ceil_div(conv->images, state->item_images);
    return team_run(run, conv->team, items, input_items, run);
}

static weir_status prepare_weight(kernel_setup *setup) {
    patch_state state = {0};
    TRY(plan_patches(&state, setup, MOST_WEIGHT_ROWS));
    const conv_grad_state *conv = &state.conv;
    state.parts = weight_parts_add(setup, conv->team, conv->groups * state.slabs,
                                   ceil_div(conv->pixels, state.block_rows));
    return state_keep(setup, &state, sizeof state);
}

static void multiply_patches(const slab *slab, const float *dy, int64_t rows, bool accumulates) {
    const conv_grad_state *conv = &slab->state->conv;
    const int64_t step = slab->state->step;
    for (int64_t filter = 0; filter < conv->filters; filter += FILTER_BLOCK) {
        const float *gradients = dy + slab->first_filter + filter;
        for (int64_t column = 0; column < slab->columns; column += conv->simd->panel_width) {
            float *sums = slab->weights + filter * step + column;
            conv->simd->multiply_transposed(&(panel_product){
                .rows = MIN(FILTER_BLOCK, conv->filters - filter),
                .columns = MIN(conv->simd->panel_width, slab->columns - column),
                .segments = 1,
                .depth = rows,
                .a = &gradients,
                .a_step = conv->groups * conv->filters,
                .b = slab->patches + column,
                .b_step = step,
                .ending = {.alpha = 1,
                           .addend = accumulates ? sums : NULL,
                           .addend_step = step,
                           .out = sums,
                           .out_step = step},
            });
        }
    }
}

/* An item is a slab, over one part of the pixels. */
static void weight_items(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const patch_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    const int64_t slabs = conv->groups * state->slabs;
    const float *dy = run->inputs[CONV_GRAD_DY];
    for (int64_t item = begin; item < end; item++) {
        const slab slab = slab_at(run, item % slabs, member);
        const int64_t part = item / slabs, start = conv->pixels * part / state->parts.count;
        const int64_t last = conv->pixels * (part + 1) / state->parts.count;
        const int64_t rows = even_part(last - start, state->block_rows);
        zero_spare_columns(&slab, slab.patches, rows);
        for (int64_t first = start; first < last; first += rows) {
            move_patches(&slab, run->inputs[CONV_GRAD_FACTOR], first, MIN(rows, last - first),
                         true);
            multiply_patches(&slab, dy + first * conv->groups * conv->filters,
                             MIN(rows, last - first), first > start);
        }
        float *result = weight_part_result(run, &state->parts, part) + slab.first_weight;
        for (int64_t filter = 0; filter < conv->filters; filter++) {
            store_taps(result + filter * conv->channels * conv->taps,
                       slab.weights + filter * state->step, slab.channels, conv->taps,
                       slab.channels);
        }
    }
}

static weir_status run_weight(const kernel_run *run) {
    const patch_state *state = run->state;
    int64_t items = state->parts.count * state->conv.groups * state->slabs;
    TRY(team_run(run, state->conv.team, items, weight_items, run));
    return weight_parts_sum(run, &state->parts);
}

const kernel conv_grad_input_patch_kernel = {"cpu conv input gradient", prepare_input, run_input,
                                             free};
const kernel conv_grad_weight_patch_kernel = {"cpu conv weight gradient", prepare_weight,
                                              run_weight, free};
