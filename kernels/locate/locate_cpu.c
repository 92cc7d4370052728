/* A vector routine finds the best value, and then a search finds where it is. */
#include <math.h>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/sweep.h"
#include "kernels/cpu/team.h"
#include "kernels/locate/locate.h"

enum { INPUT, OUTPUT };
enum { COLUMNS_PER_SPAN = 256, ELEMENTS_PER_SPAN = 4096, BLOCK = 16 };

typedef struct locate_state {
    const simd_routines *simd;
    sweep rows;
    int64_t length, step;
    reduce_kind kind;
    bool last;
} locate_state;

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    if (call->inputs->dtype != WEIR_FLOAT32 || desc_count(call->inputs) == 0) {
        return decline("no float32 elements");
    }
    locate_layout layout = locate_layout_of(call);
    if (layout.step != 1 && (layout.rows.row_strides[INPUT] != 1 || layout.length > INT32_MAX)) {
        return decline("neither the axis nor the others are contiguous");
    }
    int64_t span = layout.step == 1 ? ceil_div(ELEMENTS_PER_SPAN, layout.length) : COLUMNS_PER_SPAN;
    locate_state state = {
        .simd = simd_choose(),
        .rows = {layout.rows, span, team_size(setup, (double)desc_count(call->inputs) / 2)},
        .length = layout.length,
        .step = layout.step,
        .kind = call->attrs->locate.least ? REDUCE_MIN : REDUCE_MAX,
        .last = call->attrs->locate.last,
    };
    return state_keep(setup, &state, sizeof state);
}

/* If there is a NaN at all, it is the best. There is no branch, so loops of this are vectorised. */
static inline int is_best(float x, float best) {
    return (x == best) | (isnan(x) != 0);
}

static bool block_holds(const float *x, float best) {
    int found = 0;
    for (int i = 0; i < BLOCK; i++) found |= is_best(x[i], best);
    return found;
}

static int64_t search_row(const locate_state *state, const float *x) {
    const float best = state->simd->reduce_row(state->kind, x, state->length);
    int64_t at = state->last ? state->length - 1 : 0;
    if (state->last) {
        while (at >= BLOCK && !block_holds(x + at + 1 - BLOCK, best)) at -= BLOCK;
        while (at > 0 && !is_best(x[at], best)) at--;
    } else {
        while (at + BLOCK < state->length && !block_holds(x + at, best)) at += BLOCK;
        while (at + 1 < state->length && !is_best(x[at], best)) at++;
    }
    return at;
}

/* The line that is to win a tie is met last. */
static void search_columns(const locate_state *state, const float *x, int64_t *out, int64_t step,
                           int64_t count) {
    float best[COLUMNS_PER_SPAN];
    int32_t places[COLUMNS_PER_SPAN] = {0};
    state->simd->reduce_columns(state->kind, x, state->length, state->step, best, count);
    for (int64_t met = 0; met < state->length; met++) {
        const int32_t at = (int32_t)(state->last ? met : state->length - 1 - met);
        const float *line = x + at * state->step;
        int64_t i = 0;
        for (; i + BLOCK <= count; i += BLOCK) {
            for (int lane = 0; lane < BLOCK; lane++) {
                places[i + lane] ^=
                    (places[i + lane] ^ at) & -is_best(line[i + lane], best[i + lane]);
            }
        }
        for (; i < count; i++) places[i] = is_best(line[i], best[i]) ? at : places[i];
    }
    for (int64_t i = 0; i < count; i++) out[i * step] = places[i];
}

static void locate_span(const kernel_run *run, const void *job, const int64_t *offsets,
                        int64_t count, int member) {
    (void)member;
    const locate_state *state = job;
    const int64_t *steps = state->rows.nest.row_strides;
    const float *x = (const float *)run->inputs[0] + offsets[INPUT];
    int64_t *out = (int64_t *)run->outputs[0] + offsets[OUTPUT];
    if (state->step != 1) {
        search_columns(state, x, out, steps[OUTPUT], count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        out[i * steps[OUTPUT]] = search_row(state, x + i * steps[INPUT]);
    }
}

static weir_status run(const kernel_run *run) {
    const locate_state *state = run->state;
    return sweep_run(&state->rows, run, locate_span, state);
}

static const kernel locate_kernel = {"cpu locate", prepare, run, free};

const kernel *const locate_cpu_kernels[] = {&locate_kernel, NULL};
