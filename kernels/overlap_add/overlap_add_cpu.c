#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/overlap_add/overlap_add.h"

typedef struct overlap_state {
    overlap_geometry geometry;
    int team;
} overlap_state;

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    overlap_state state = {overlap_geometry_of(call),
                           team_size(setup, (double)desc_count(&call->inputs[OVERLAP_PATCHES]))};
    return state_keep(setup, &state, sizeof state);
}

/* Moves on without dividing, except at the end of a line. `number` is the next pixel's. */
static void step_pixel(const overlap_geometry *geometry, int last, int64_t number,
                       overlap_pixel *pixel) {
    const overlap_axis *axis = &geometry->axes[last];
    overlap_span *span = &pixel->spans[last];
    if (++span->position - axis->pad == axis->output) {
        *pixel = overlap_pixel_at(geometry, number);
        return;
    }
    span->first += span->first * axis->stride + (axis->size - 1) * axis->dilation < span->position;
    span->end += span->end < axis->input && span->end * axis->stride <= span->position;
}

static void fill_pixels(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    const kernel_run *run = job;
    const overlap_geometry *geometry = &((const overlap_state *)run->state)->geometry;
    const int64_t width = geometry->group_channels, channels = geometry->groups * width;
    const float *bias = run->inputs[OVERLAP_BIAS];
    overlap_pixel pixel = overlap_pixel_at(geometry, begin);
    for (int64_t number = begin; number < end;) {
        float *out = (float *)run->outputs[0] + number * channels;
        if (bias) {
            memcpy(out, bias, (size_t)channels * sizeof *out);
        } else {
            memset(out, 0, (size_t)channels * sizeof *out);
        }
        overlap_collect(geometry, run->inputs[OVERLAP_PATCHES], &pixel, 0, geometry->groups, width,
                        out);
        step_pixel(geometry, run->call->outputs->rank - 3, ++number, &pixel);
    }
}

static weir_status run(const kernel_run *run) {
    const overlap_state *state = run->state;
    const tensor_desc *y = run->call->outputs;
    return team_run(run, state->team, desc_count(y) / y->dims[1], fill_pixels, run);
}

static const kernel overlap_add_kernel = {"cpu overlap_add", prepare, run, free};

const kernel *const overlap_add_cpu_kernels[] = {&overlap_add_kernel, NULL};
