/* The gradients of a convolution with one filter for each channel. */
#include "kernels/conv_grad/conv_grad_cpu.h"

typedef struct depthwise_state {
    conv_grad_state conv;
    member_space taps; /* Rows of channels: the weights, or the sums of a line and of a part. */
    weight_parts parts;
} depthwise_state;

static weir_status prepare(kernel_setup *setup) {
    depthwise_state state = {0};
    TRY(conv_grad_state_init(&state.conv, setup));
    const conv_grad_state *conv = &state.conv;
    if (conv->groups == 1 || conv->channels != 1 || conv->filters != 1)
        return decline("not depthwise");
    state.taps = member_space_add(setup, conv->team, 2 * conv->taps * conv->groups, sizeof(float));
    if (setup->call->op == OP_CONV_GRAD_WEIGHT) {
        state.parts = weight_parts_add(setup, conv->team, 1, conv->lines.count);
    }
    return state_keep(setup, &state, sizeof state);
}

/* For one line of dy: adds dy times `taps` to `image`, or dy times `image` to `taps`. */
static void multiply_line(const kernel_run *run, int64_t index, const float *image, float *taps) {
    const conv_grad_state *conv = run->state;
    const window_axis *axes = conv->lines.window.axes, *width = &axes[WIDTH];
    const int64_t channels = conv->groups, pixel_step = width->stride * channels;
    const output_line line = output_line_at(&conv->lines, image, index);
    for (int64_t x = 0; x < width->size; x++) {
        const int64_t begin = outputs_before(width, x, 0),
                      rows = outputs_before(width, x, width->input) - begin;
        const float *dy =
            (const float *)run->inputs[CONV_GRAD_DY] + (index * width->output + begin) * channels;
        for (int64_t i = 0; rows > 0 && i < axes[DEPTH].size * axes[HEIGHT].size; i++) {
            const float *under =
                line_under(&conv->lines, line, i / axes[HEIGHT].size, i % axes[HEIGHT].size);
            if (!under) continue;
            float *pixels = (float *)under + tap_position(width, begin, x) * channels;
            float *tap = taps + (i * width->size + x) * channels;
            const row_work work =
                run->call->op == OP_CONV_GRAD_INPUT
                    ? (row_work){rows, channels, pixels, dy, tap, pixel_step, channels, 0}
                    : (row_work){rows, channels, tap, dy, pixels, 0, channels, pixel_step};
            conv->simd->add_row_products(&work);
        }
    }
}

static void input_images(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const depthwise_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    float *taps = member_space_at(run, state->taps, member);
    matrix_move(taps, (matrix_steps){conv->groups, 1}, run->inputs[CONV_GRAD_FACTOR],
                (matrix_steps){1, conv->taps}, conv->taps, conv->groups);
    const int64_t lines = conv->lines.count / conv->images;
    for (int64_t image = begin; image < end; image++) {
        begin_input_gradient(run, image, 1, 0, conv->groups);
        for (int64_t line = 0; line < lines; line++)
            multiply_line(run, image * lines + line, run->outputs[0], taps);
    }
}

static weir_status run_input(const kernel_run *run) {
    const conv_grad_state *conv = run->state;
    return team_run(run, conv->team, conv->images, input_images, run);
}

/* Each line is summed apart, which keeps the rounding of a long sum small. */
static void weight_items(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const depthwise_state *state = run->state;
    const conv_grad_state *conv = &state->conv;
    const int64_t floats = conv->taps * conv->groups, lines = conv->lines.count;
    float *sums = member_space_at(run, state->taps, member), *line_sums = sums + floats;
    for (int64_t part = begin; part < end; part++) {
        memset(sums, 0, (size_t)floats * sizeof *sums);
        const int64_t last = lines * (part + 1) / state->parts.count;
        for (int64_t line = lines * part / state->parts.count; line < last; line++) {
            memset(line_sums, 0, (size_t)floats * sizeof *sums);
            multiply_line(run, line, run->inputs[CONV_GRAD_FACTOR], line_sums);
            conv->simd->add_rows(&(row_work){1, floats, sums, .a = line_sums});
        }
        store_taps(weight_part_result(run, &state->parts, part), sums, conv->groups, conv->taps,
                   conv->groups);
    }
}

static weir_status run_weight(const kernel_run *run) {
    const depthwise_state *state = run->state;
    TRY(team_run(run, state->conv.team, state->parts.count, weight_items, run));
    return weight_parts_sum(run, &state->parts);
}

const kernel conv_grad_input_depthwise_kernel = {"cpu depthwise input gradient", prepare, run_input,
                                                 free};
const kernel conv_grad_weight_depthwise_kernel = {"cpu depthwise weight gradient", prepare,
                                                  run_weight, free};
