#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/cross_entropy/cross_entropy.h"
#include "kernels/cross_entropy/cross_entropy_args.h"

enum { CYCLES_PER_ROW = 100, CYCLES_PER_LOGIT = 3 };

typedef struct cross_entropy_state {
    const simd_routines *simd;
    int team;
} cross_entropy_state;

static weir_status prepare(kernel_setup *setup) {
    const int64_t *dims = setup->call->inputs->dims;
    double cycles = (double)dims[0] * (CYCLES_PER_ROW + (double)dims[1] * CYCLES_PER_LOGIT);
    cross_entropy_state state = {simd_choose(), team_size(setup, cycles)};
    return state_keep(setup, &state, sizeof state);
}

static void do_rows(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    const kernel_run *run = job;
    const cross_entropy_state *state = run->state;
    const int64_t classes = run->call->inputs[0].dims[1];
    for (int64_t row = begin; row < end; row++) {
        int64_t label = class_of_label(run->call->inputs[1].dtype, run->inputs[1], row, classes);
        float *terms = (float *)run->outputs[0] + row * TERM_COUNT;
        terms[TERM_LOSS] = terms[TERM_CORRECT] = 0;
        terms[TERM_BAD_LABEL] = label < 0;
        if (classes == 0) continue;
        float *gradient = (float *)run->outputs[1] + row * classes;
        if (label < 0) {
            memset(gradient, 0, (size_t)classes * sizeof *gradient);
        } else {
            const float *logits = (const float *)run->inputs[0] + row * classes;
            state->simd->cross_entropy(logits, label, terms, gradient, classes);
        }
    }
}

static weir_status run(const kernel_run *run) {
    const cross_entropy_state *state = run->state;
    return team_run(run, state->team, run->call->inputs->dims[0], do_rows, run);
}

static const kernel cross_entropy_kernel = {"cpu cross-entropy", prepare, run, free};

const kernel *const cross_entropy_cpu_kernels[] = {&cross_entropy_kernel, NULL};
