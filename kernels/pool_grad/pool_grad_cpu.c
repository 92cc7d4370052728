/* Windows overlap, so each image is one thread's. */
#include "kernels/pool_grad/pool_grad.h"

#include "kernels/cpu/lines.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"

typedef struct pool_grad_state {
    const simd_routines *simd;
    line_geometry lines;
    int team;
    int64_t whole_begin, whole_end; /* The windows of a line that meet no pad along it. */
    member_space offsets;
} pool_grad_state;

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    pool_grad_state state = {simd_choose(),
                             .lines = line_geometry_over(pool_grad_window(call), call->outputs)};
    const window_axis *axes = state.lines.window.axes, *width = &axes[WIDTH];
    int64_t most_taps = 1;
    for (int i = 0; i < MAX_SPATIAL_RANK; i++) most_taps *= MIN(axes[i].size, axes[i].input);
    if (most_taps > INT32_MAX) return decline("the window is too large");
    state.whole_begin = outputs_before(width, 0, 0);
    state.whole_end = outputs_before(width, width->size - 1, width->input);
    state.team = team_size(setup, (double)desc_count(call->inputs) * (double)most_taps / 2);
    state.offsets = member_space_add(setup, state.team, most_taps, sizeof(int64_t));
    return state_keep(setup, &state, sizeof state);
}

/* Lists where the pixels under a window lie in their image, and returns how many there are. */
static int64_t list_offsets(const line_geometry *lines, const window_taps *taps, int64_t *offsets) {
    const window_axis *axes = lines->window.axes;
    int64_t count = 0, tap[MAX_SPATIAL_RANK] = {0};
    for (bool more = window_has_taps(taps); more; more = window_next_tap(taps, tap)) {
        int64_t pixel = 0;
        for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
            pixel = pixel * axes[i].input + taps->input[i] + tap[i] * axes[i].dilation;
        }
        offsets[count++] = pixel * lines->channels;
    }
    return count;
}

static void spread_line(const kernel_run *run, int64_t index, int64_t *offsets) {
    const pool_grad_state *state = run->state;
    const pool_attrs *attrs = &run->call->attrs->pool;
    const line_geometry *lines = &state->lines;
    const window_axis *width = &lines->window.axes[WIDTH];
    const float *x = run->inputs[POOL_GRAD_X], *dy = run->inputs[POOL_GRAD_DY];
    const output_line line = output_line_at(lines, x, index);
    pool_window window = {.offsets = offsets, .channels = lines->channels};
    float factor = 1;
    for (int64_t column = 0; column < width->output; column++) {
        if (column > state->whole_begin && column < state->whole_end) {
            window.x += width->stride * lines->channels;
        } else {
            window_taps taps = window_taps_at(&lines->window, (int64_t[]){line.z, line.y, column});
            window.count = list_offsets(lines, &taps, offsets);
            window.x = line.image;
            if (attrs->kind == POOL_AVERAGE && window.count > 0) {
                factor = 1 / (attrs->count_pads ? (float)taps.padded_count : (float)window.count);
            }
        }
        if (window.count == 0) continue;
        window.dy = dy + (index * width->output + column) * lines->channels;
        window.dx = (float *)run->outputs[0] + (window.x - x);
        if (attrs->kind == POOL_MAX) {
            state->simd->add_to_maximum(&window);
        } else {
            state->simd->add_to_window(&window, factor);
        }
    }
}

/* dx is zeroed just ahead of the windows, which then find it in the cache. */
static void spread_images(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const pool_grad_state *state = run->state;
    const line_geometry *lines = &state->lines;
    const window_axis *axes = lines->window.axes;
    const int64_t image_lines = axes[DEPTH].output * axes[HEIGHT].output,
                  floats = image_floats(lines);
    const bool is_flat = axes[DEPTH].input == 1 && axes[DEPTH].output == 1;
    for (int64_t image = begin; image < end; image++) {
        float *dx = (float *)run->outputs[0] + image * floats;
        for (int64_t line = 0, zeroed = 0; line < image_lines; line++) {
            int64_t reach = floats;
            if (is_flat && line + 1 < image_lines) {
                int64_t last = tap_position(&axes[HEIGHT], line, axes[HEIGHT].size - 1);
                reach =
                    MIN(MAX(last + 1, 0), axes[HEIGHT].input) * axes[WIDTH].input * lines->channels;
            }
            memset(dx + zeroed, 0, (size_t)(reach - zeroed) * sizeof *dx);
            zeroed = reach;
            spread_line(run, image * image_lines + line,
                        member_space_at(run, state->offsets, member));
        }
    }
}

static weir_status run(const kernel_run *run) {
    const pool_grad_state *state = run->state;
    return team_run(run, state->team, run->call->outputs->dims[0], spread_images, run);
}

static const kernel pool_grad_kernel = {"cpu pool gradient", prepare, run, free};

const kernel *const pool_grad_cpu_kernels[] = {&pool_grad_kernel, NULL};
