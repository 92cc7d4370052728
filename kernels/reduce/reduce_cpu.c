#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/sweep.h"
#include "kernels/cpu/team.h"
#include "kernels/reduce/reduce.h"

enum { INPUT, OUTPUT };
enum { COLUMNS_PER_SPAN = 64, ELEMENTS_PER_SPAN = 4096 };

typedef struct reduce_state {
    const simd_routines *simd;
    sweep kept;
    int64_t count, step; /* Of the elements that make one result. */
} reduce_state;

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *x = setup->call->inputs;
    if (x->dtype != WEIR_FLOAT32 || desc_count(x) == 0) return decline("no float32 elements");
    unsigned axes = reduce_axes(setup->call);
    tensor_desc output = reduce_kept_output(setup->call);
    loop_nest reduced = loop_nest_over(LOOP_OPERANDS(x), axes);
    reduce_state state = {
        .simd = simd_choose(),
        .kept = {loop_nest_over(LOOP_OPERANDS(x, &output), ~axes), COLUMNS_PER_SPAN,
                 team_size(setup, (double)desc_count(x) / 4)},
        .count = reduced.row_length,
        .step = reduced.row_strides[INPUT],
    };
    const int64_t *steps = state.kept.nest.row_strides;
    if (reduced.rows != 1 || (state.step != 1 && (steps[INPUT] != 1 || steps[OUTPUT] != 1))) {
        return decline("neither the reduced axes nor the others are contiguous");
    }
    if (state.step == 1) state.kept.span = ceil_div(ELEMENTS_PER_SPAN, state.count);
    return state_keep(setup, &state, sizeof state);
}

static void reduce_span(const kernel_run *run, const void *job, const int64_t *offsets,
                        int64_t count, int member) {
    (void)member;
    const reduce_state *state = job;
    const reduce_kind kind = run->call->attrs->reduce.kind;
    const int64_t *steps = state->kept.nest.row_strides;
    const float *x = (const float *)run->inputs[0] + offsets[INPUT];
    float *out = (float *)run->outputs[0] + offsets[OUTPUT];
    if (state->step == 1) {
        for (int64_t i = 0; i < count; i++) {
            out[i * steps[OUTPUT]] =
                state->simd->reduce_row(kind, x + i * steps[INPUT], state->count);
        }
    } else {
        state->simd->reduce_columns(kind, x, state->count, state->step, out, count);
    }
    for (int64_t i = 0; kind == REDUCE_MEAN && i < count; i++) {
        out[i * steps[OUTPUT]] /= (float)state->count;
    }
}

static weir_status run(const kernel_run *run) {
    const reduce_state *state = run->state;
    return sweep_run(&state->kept, run, reduce_span, state);
}

static const kernel reduce_kernel = {"cpu reduce", prepare, run, free};

const kernel *const reduce_cpu_kernels[] = {&reduce_kernel, NULL};
