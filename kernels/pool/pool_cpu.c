#include "kernels/pool/pool_cpu.h"

#include "kernels/cpu/lines.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/pool/pool.h"

typedef struct pool_state {
    const simd_routines *simd;
    line_geometry lines;
    int team;
    member_space pixels; /* A table of those under one window. */
} pool_state;

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    pool_state state = {.simd = simd_choose(), .lines = line_geometry_of(call)};
    if (window_may_miss_input(&state.lines.window)) return decline("a window may miss the input");
    int64_t most_taps = 1;
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
        const window_axis *axis = &state.lines.window.axes[i];
        most_taps *= MIN(axis->size, axis->input);
    }
    state.team = team_size(setup, (double)desc_count(call->outputs) * (double)most_taps / 4);
    state.pixels = member_space_add(setup, state.team, most_taps, sizeof(float *));
    return state_keep(setup, &state, sizeof state);
}

/* Lists the pixels under a window, and returns how many there are. */
static int64_t list_pixels(const line_geometry *lines, const float *image, const window_taps *taps,
                           const float **pixels) {
    const window_axis *axes = lines->window.axes;
    int64_t count = 0;
    for (int64_t z = 0; z < taps->count[DEPTH]; z++) {
        for (int64_t y = 0; y < taps->count[HEIGHT]; y++) {
            const float *line = line_at(lines, image, taps->input[DEPTH] + z * axes[DEPTH].dilation,
                                        taps->input[HEIGHT] + y * axes[HEIGHT].dilation);
            for (int64_t x = 0; x < taps->count[WIDTH]; x++) {
                int64_t column = taps->input[WIDTH] + x * axes[WIDTH].dilation;
                pixels[count++] = line + column * lines->channels;
            }
        }
    }
    return count;
}

/* Gives each channel's flat, row-major index into the whole input. */
static void locate_maxima(const kernel_run *run, const line_geometry *lines, const float *image,
                          const float *const *pixels, int64_t count, int64_t *out) {
    const window_axis *axes = lines->window.axes;
    const int64_t plane = axes[DEPTH].input * axes[HEIGHT].input * axes[WIDTH].input;
    const int64_t first = image - (const float *)run->inputs[0];
    for (int64_t c = 0; c < lines->channels; c++) {
        const float *best = pixels[0];
        for (int64_t i = 1; i < count; i++) best = pixels[i][c] > best[c] ? pixels[i] : best;
        out[c] = first + c * plane + (best - image) / lines->channels;
    }
}

static void pool_lines(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const pool_state *state = run->state;
    const pool_attrs *attrs = &run->call->attrs->pool;
    const line_geometry *lines = &state->lines;
    const int64_t width = lines->window.axes[WIDTH].output;
    const float **pixels = member_space_at(run, state->pixels, member);
    int64_t at = begin * width * lines->channels;
    for (int64_t index = begin; index < end; index++) {
        output_line line = output_line_at(lines, run->inputs[0], index);
        for (int64_t x = 0; x < width; x++, at += lines->channels) {
            window_taps taps = window_taps_at(&lines->window, (int64_t[]){line.z, line.y, x});
            int64_t count = list_pixels(lines, line.image, &taps, pixels);
            if (attrs->kind == POOL_MAX_INDEX) {
                locate_maxima(run, lines, line.image, pixels, count,
                              (int64_t *)run->outputs[0] + at);
                continue;
            }
            float divisor = attrs->count_pads ? (float)taps.padded_count : (float)count;
            state->simd->pool(attrs->kind, pixels, count,
                              attrs->kind == POOL_AVERAGE ? 1 / divisor : 1,
                              (float *)run->outputs[0] + at, lines->channels);
        }
    }
}

static weir_status run(const kernel_run *run) {
    const pool_state *state = run->state;
    return team_run(run, state->team, state->lines.count, pool_lines, run);
}

static const kernel pool_kernel = {"cpu pool", prepare, run, free};

const kernel *const pool_cpu_kernels[] = {
#if WEIR_WITH_ONEDNN
    &pool_onednn_kernel,
#endif
    &pool_kernel, NULL};
