#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/grid_sample/grid_sample.h"

enum { CYCLES_PER_POINT = 50, CYCLES_PER_ELEMENT = 2 };

typedef struct grid_state {
    grid_geometry geometry;
    int team;
} grid_state;

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *y = setup->call->outputs;
    double per_element = CYCLES_PER_ELEMENT + CYCLES_PER_POINT / (double)y->dims[1];
    grid_state state = {grid_geometry_of(setup->call),
                        team_size(setup, per_element * (double)desc_count(y))};
    return state_keep(setup, &state, sizeof state);
}

/* Sets `out` to `count` neighbouring channels of a point, of which the first starts at x[start]. */
static void blend(const grid_taps taps[MAX_SPATIAL_RANK], const float *x, int64_t start,
                  int64_t count, float *out) {
    for (int64_t i = 0; i < count; i++) out[i] = 0;
    for (int c = 0; c < taps[2].count; c++) {
        for (int b = 0; b < taps[1].count; b++) {
            for (int a = 0; a < taps[0].count; a++) {
                const float weight = taps[2].weights[c] * taps[1].weights[b] * taps[0].weights[a];
                const float *pixel =
                    x + start + taps[2].offsets[c] + taps[1].offsets[b] + taps[0].offsets[a];
                for (int64_t i = 0; i < count; i++) out[i] += weight * pixel[i];
            }
        }
    }
}

static void sample_points(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    const kernel_run *run = job;
    const grid_geometry geometry = ((const grid_state *)run->state)->geometry;
    const int64_t channels = run->call->outputs->dims[1];
    const float *grid = run->inputs[GRID_POINTS];
    for (int64_t point = begin, image = begin / geometry.points; point < end; point++) {
        image += point == (image + 1) * geometry.points;
        grid_taps taps[MAX_SPATIAL_RANK];
        grid_point_taps(&geometry, grid + point * geometry.rank, 1, taps);
        blend(taps, run->inputs[GRID_INPUT], image * geometry.image_stride, channels,
              (float *)run->outputs[0] + point * channels);
    }
}

static weir_status run(const kernel_run *run) {
    const grid_state *state = run->state;
    int64_t points = run->call->outputs->dims[0] * state->geometry.points;
    return team_run(run, state->team, points, sample_points, run);
}

static const kernel grid_sample_kernel = {"cpu grid_sample", prepare, run, free};

const kernel *const grid_sample_cpu_kernels[] = {&grid_sample_kernel, NULL};
