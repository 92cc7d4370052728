#include "kernels/cpu/copy.h"
#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/dropout/draw_args.h"
#include "kernels/dropout/dropout.h"

enum { OUTPUT, INPUT, PLACE };
enum { SPAN = 3072, CYCLES_PER_ELEMENT = 2 };

typedef struct dropout_state {
    const simd_routines *simd;
    sweep sweep;
} dropout_state;

static weir_status prepare(kernel_setup *setup) {
    int team = team_size(setup, (double)desc_count(setup->call->outputs) * CYCLES_PER_ELEMENT);
    dropout_state state = {simd_choose(), {dropout_nest(setup->call), SPAN, team}};
    return state_keep(setup, &state, sizeof state);
}

static void drop_span(const kernel_run *run, const void *draw, const int64_t *offsets,
                      int64_t count, int member) {
    (void)member;
    const dropout_state *state = run->state;
    const int64_t *steps = state->sweep.nest.row_strides;
    const float *x = (const float *)run->inputs[0] + offsets[INPUT];
    float *out = (float *)run->outputs[0] + offsets[OUTPUT];
    if (steps[INPUT] != 1) {
        copy_elements(out, 1, x, steps[INPUT], count, sizeof(float));
        x = out;
    }
    state->simd->dropout(draw, offsets[PLACE], steps[PLACE], x, out, count);
}

static weir_status run(const kernel_run *run) {
    const dropout_state *state = run->state;
    dropout_draw draw =
        dropout_draw_of(run->call->attrs->dropout, run->inputs[1], desc_count(run->call->outputs));
    return sweep_run(&state->sweep, run, drop_span, &draw);
}

static const kernel dropout_kernel = {"cpu dropout", prepare, run, free};

const kernel *const dropout_cpu_kernels[] = {&dropout_kernel, NULL};
