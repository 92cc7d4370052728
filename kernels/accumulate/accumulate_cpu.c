/* Where rows interleave, many advance together, so that memory is read in order. */
#include "kernels/accumulate/accumulate.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/sweep.h"
#include "kernels/cpu/team.h"

enum { INPUT, OUTPUT };
enum { BLOCK = 16, ROWS_PER_SPAN = 256, ELEMENTS_PER_SPAN = 4096, CYCLES_PER_ELEMENT = 3 };

typedef struct accumulate_state {
    accumulate_layout layout;
    sweep rows;
    sweep_body *body;
    bool interleaved;
} accumulate_state;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Takes a block of rows one element further. All are read before any is written, so that it is
 * vectorised though `y` may be `x`. */
#define ADVANCE(name, type, total_type, sign)                                                      \
    static inline void name(total_type *totals, const type *x, type *y, bool exclusive) {          \
        type inclusive[BLOCK], before[BLOCK];                                                      \
        for (int i = 0; i < BLOCK; i++) {                                                          \
            before[i] = (type)totals[i];                                                           \
            totals[i] = totals[i] sign x[i];                                                       \
            inclusive[i] = (type)totals[i];                                                        \
        }                                                                                          \
        memcpy(y, exclusive ? before : inclusive, sizeof before);                                  \
    }

#define ACCUMULATE(name, type, total_type, sign, start)                                            \
    ADVANCE(name##_once, type, total_type, sign)                                                   \
    static void name(const kernel_run *run, const void *job, const int64_t *offsets,               \
                     int64_t count, int member) {                                                  \
        (void)member;                                                                              \
        const accumulate_state *state = job;                                                       \
        const accumulate_layout layout = state->layout;                                            \
        const int64_t *across = layout.rows.row_strides, *along = layout.steps;                    \
        const bool exclusive = run->call->attrs->accumulate.exclusive;                             \
        const type *x = (const type *)run->inputs[0] + offsets[INPUT] + layout.firsts[INPUT];      \
        type *y = (type *)run->outputs[0] + offsets[OUTPUT] + layout.firsts[OUTPUT];               \
        const int64_t together = state->interleaved ? count - count % BLOCK : 0;                   \
        total_type totals[ROWS_PER_SPAN];                                                          \
        for (int64_t row = 0; row < ROWS_PER_SPAN; row++) totals[row] = start;                     \
        for (int64_t i = 0; together && i < layout.length; i++) {                                  \
            for (int64_t row = 0; row < together; row += BLOCK) {                                  \
                name##_once(totals + row, x + i * along[INPUT] + row, y + i * along[OUTPUT] + row, \
                            exclusive);                                                            \
            }                                                                                      \
        }                                                                                          \
        for (int64_t row = together; row < count; row++) {                                         \
            total_type total = start;                                                              \
            for (int64_t i = 0; i < layout.length; i++) {                                          \
                total_type before = total;                                                         \
                total = total sign x[row * across[INPUT] + i * along[INPUT]];                      \
                y[row * across[OUTPUT] + i * along[OUTPUT]] = (type)(exclusive ? before : total);  \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ACCUMULATE(add_floats, float, double, +, 0)
ACCUMULATE(multiply_floats, float, double, *, 1)
ACCUMULATE(add_doubles, double, double, +, 0)
ACCUMULATE(add_words, uint32_t, uint32_t, +, 0)
ACCUMULATE(add_long_words, uint64_t, uint64_t, +, 0)

static sweep_body *body_for(weir_dtype dtype, bool product) {
    if (product) return dtype == WEIR_FLOAT32 ? multiply_floats : NULL;
    switch (dtype) {
    case WEIR_FLOAT32: return add_floats;
    case WEIR_FLOAT64: return add_doubles;
    case WEIR_INT32:
    case WEIR_UINT32: return add_words;
    case WEIR_INT64:
    case WEIR_UINT64: return add_long_words;
    default: return NULL;
    }
}

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    accumulate_state state = {.layout = accumulate_layout_of(call),
                              .body =
                                  body_for(call->inputs->dtype, call->attrs->accumulate.product)};
    if (!state.body) return decline("no routine for %s", weir_dtype_name(call->inputs->dtype));
    const accumulate_layout *layout = &state.layout;
    state.interleaved =
        layout->rows.row_strides[INPUT] == 1 && layout->rows.row_strides[OUTPUT] == 1;
    state.rows =
        (sweep){layout->rows,
                state.interleaved ? ROWS_PER_SPAN : ceil_div(ELEMENTS_PER_SPAN, layout->length),
                team_size(setup, (double)desc_count(call->inputs) * CYCLES_PER_ELEMENT)};
    return state_keep(setup, &state, sizeof state);
}

static weir_status run(const kernel_run *run) {
    const accumulate_state *state = run->state;
    return sweep_run(&state->rows, run, state->body, state);
}

static const kernel accumulate_kernel = {"cpu accumulate", prepare, run, free};

const kernel *const accumulate_cpu_kernels[] = {&accumulate_kernel, NULL};
