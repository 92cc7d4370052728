#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/roi_align/roi_align.h"

#define CYCLES_PER_ELEMENT 8

typedef struct roi_state {
    roi_geometry geometry;
    int team;
} roi_state;

static weir_status prepare(kernel_setup *setup) {
    double cycles = CYCLES_PER_ELEMENT * (double)desc_count(setup->call->outputs);
    roi_state state = {roi_geometry_of(setup->call), team_size(setup, cycles)};
    return state_keep(setup, &state, sizeof state);
}

static void fill_pixels(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    const kernel_run *run = job;
    const roi_state *state = run->state;
    const int64_t channels = run->call->outputs->dims[1];
    for (int64_t pixel = begin; pixel < end; pixel++) {
        roi_pool(&state->geometry, run->inputs[ROI_INPUT], run->inputs[ROI_BOXES],
                 run->inputs[ROI_IMAGES], pixel, 0, channels,
                 (float *)run->outputs[0] + pixel * channels);
    }
}

static weir_status run(const kernel_run *run) {
    const roi_state *state = run->state;
    const tensor_desc *y = run->call->outputs;
    TRY(roi_check_images(run->call, run->inputs[ROI_IMAGES]));
    return team_run(run, state->team, desc_count(y) / y->dims[1], fill_pixels, run);
}

static const kernel roi_align_kernel = {"cpu roi_align", prepare, run, free};

const kernel *const roi_align_cpu_kernels[] = {&roi_align_kernel, NULL};
