/* The team copies the data. One thread then makes the updates, since their order matters. */
#include "kernels/cpu/copy.h"
#include "kernels/cpu/state.h"
#include "kernels/gather/address.h"
#include "kernels/scatter/scatter.h"

typedef struct scatter_state {
    copy_plan copy;
    loop_nest nest;
    indexed_axes indexed;
    scatter_kind kind;
} scatter_state;

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    const tensor_desc *updates = &call->inputs[SCATTER_UPDATES];
    addressing at = addressing_of(call, call->outputs, updates);
    tensor_desc order = *updates;
    desc_set_layout(&order, LAYOUT_ROW_MAJOR);
    scatter_state state = {
        .nest = loop_nest_of(LOOP_OPERANDS(&order, &at.in_x, &at.in_indices, updates)),
        .indexed = at.indexed,
        .kind = call->attrs->scatter.kind};
    copy_plan_init(&state.copy, setup, &call->inputs[SCATTER_DATA], call->outputs);
    return state_keep(setup, &state, sizeof state);
}

/* Makes one row of updates. False if it meets a bad index. */
typedef bool row_updater(const kernel_run *run, const int64_t *offsets);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_UPDATER(name, T, combine)                                                           \
    static bool name(const kernel_run *run, const int64_t *offsets) {                              \
        const scatter_state *state = run->state;                                                   \
        const int64_t *steps = state->nest.row_strides, count = state->nest.row_length;            \
        const int64_t to_step = steps[SCATTER_TO], from_step = steps[SCATTER_FROM];                \
        const void *indices = run->inputs[SCATTER_INDICES];                                        \
        const T *from = (const T *)run->inputs[SCATTER_UPDATES] + offsets[SCATTER_FROM];           \
        T *restrict to = (T *)run->outputs[0] + offsets[SCATTER_TO];                               \
        const scatter_kind kind = state->kind;                                                     \
        int64_t at = offsets[SCATTER_AT], offset;                                                  \
        if (steps[SCATTER_AT] == 0 && to_step == 1 && from_step == 1) {                            \
            if (!indexed_offset(&state->indexed, indices, at, &offset)) return false;              \
            to += offset;                                                                          \
            for (int64_t i = 0; i < count; i++) to[i] = combine(kind, to[i], from[i]);             \
            return true;                                                                           \
        }                                                                                          \
        for (int64_t i = 0; i < count; i++, at += steps[SCATTER_AT]) {                             \
            if (!indexed_offset(&state->indexed, indices, at, &offset)) return false;              \
            offset += i * to_step;                                                                 \
            to[offset] = combine(kind, to[offset], from[i * from_step]);                           \
        }                                                                                          \
        return true;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define REPLACE(kind, old, update) ((void)(kind), update)
DEFINE_UPDATER(replace_1, uint8_t, REPLACE)
DEFINE_UPDATER(replace_2, uint16_t, REPLACE)
DEFINE_UPDATER(replace_4, uint32_t, REPLACE)
DEFINE_UPDATER(replace_8, uint64_t, REPLACE)

#define DEFINE_COMBINER(name, T, Wrapping, dtype)                                                  \
    DEFINE_UPDATER(combine_##name, T, scatter_combine_##name)
FOR_EACH_SCATTERED_TYPE(DEFINE_COMBINER)

static row_updater *updater_for(scatter_kind kind, weir_dtype dtype) {
#define COMBINER_ROW(name, T, Wrapping, dtype) [dtype] = combine_##name,
    static row_updater *const combiners[] = {FOR_EACH_SCATTERED_TYPE(COMBINER_ROW)};
    static row_updater *const replacers[] = {
        [1] = replace_1, [2] = replace_2, [4] = replace_4, [8] = replace_8};
    return kind == SCATTER_REPLACE ? replacers[weir_dtype_size(dtype)] : combiners[dtype];
}

static weir_status run(const kernel_run *run) {
    const scatter_state *state = run->state;
    if (run->outputs[0] != run->inputs[SCATTER_DATA]) {
        TRY(copy_plan_run(&state->copy, run, run->inputs[SCATTER_DATA], run->outputs[0]));
    }
    row_updater *update = updater_for(state->kind, run->call->outputs->dtype);
    LOOP_FOR_EACH_ROW (row, &state->nest) {
        /* The reference names the bad index. */
        if (!update(run, row.offsets))
            return scatter_reference(run->call, run->inputs, run->outputs);
    }
    return WEIR_OK;
}

static const kernel scatter_kernel = {"cpu scatter", prepare, run, free};

const kernel *const scatter_cpu_kernels[] = {&scatter_kernel, NULL};
