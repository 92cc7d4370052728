#include <stdatomic.h>

#include "kernels/cpu/copy.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/gather/address.h"
#include "kernels/gather/gather.h"

enum { TO, FROM, INDICES };
enum { SPAN_ELEMENTS = 4096 };

typedef struct gather_state {
    sweep sweep;
    indexed_axes indexed;
    int64_t element_size;
    atomic_bool met_bad_index;
} gather_state;

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *x = setup->call->inputs, *y = setup->call->outputs;
    addressing at = addressing_of(setup->call, x, y);
    gather_state state = {.sweep = {loop_nest_of(LOOP_OPERANDS(y, &at.in_x, &at.in_indices)),
                                    SPAN_ELEMENTS, team_size(setup, (double)desc_count(y))},
                          .indexed = at.indexed,
                          .element_size = (int64_t)weir_dtype_size(x->dtype)};
    return state_keep(setup, &state, sizeof state);
}

/* Inlined with a constant `size`, so that each element is one move. The output is dense. */
static inline __attribute__((always_inline)) bool gather_each(const kernel_run *run,
                                                              const indexed_axes *indexed,
                                                              const int64_t *offsets, int64_t count,
                                                              int64_t size) {
    const int64_t *steps = ((const gather_state *)run->state)->sweep.nest.row_strides;
    const int64_t from_step = steps[FROM], index_step = steps[INDICES], first = offsets[INDICES];
    const char *from = (const char *)run->inputs[0] + offsets[FROM] * size;
    const void *indices = run->inputs[1];
    char *restrict to = (char *)run->outputs[0] + offsets[TO] * size;
    for (int64_t i = 0, offset; i < count; i++) {
        if (!indexed_offset(indexed, indices, first + i * index_step, &offset)) return false;
        memcpy(to + i * size, from + (i * from_step + offset) * size, (size_t)size);
    }
    return true;
}

static bool gather_row(const kernel_run *run, const int64_t *offsets, int64_t count) {
    const gather_state *state = run->state;
    const int64_t *steps = state->sweep.nest.row_strides, size = state->element_size;
    const indexed_axes *indexed = &state->indexed;
    if (steps[INDICES] == 0) {
        int64_t offset;
        if (!indexed_offset(indexed, run->inputs[1], offsets[INDICES], &offset)) return false;
        copy_elements((char *)run->outputs[0] + offsets[TO] * size, 1,
                      (const char *)run->inputs[0] + (offsets[FROM] + offset) * size, steps[FROM],
                      count, size);
        return true;
    }
    if (size == 4 && indexed->count == 1 && indexed->wide && !indexed->refuses_negative) {
        /* The usual case, spelt out so that the compiler drops its tests. */
        const indexed_axes one = {.count = 1,
                                  .wide = true,
                                  .sizes = {indexed->sizes[0]},
                                  .strides = {indexed->strides[0]}};
        return gather_each(run, &one, offsets, count, 4);
    }
    if (size == 4) return gather_each(run, indexed, offsets, count, 4);
    if (size == 8) return gather_each(run, indexed, offsets, count, 8);
    if (size == 2) return gather_each(run, indexed, offsets, count, 2);
    return gather_each(run, indexed, offsets, count, 1);
}

static void gather_span(const kernel_run *run, const void *job, const int64_t *offsets,
                        int64_t count, int member) {
    (void)job, (void)member;
    gather_state *state = run->state;
    if (!gather_row(run, offsets, count)) atomic_store(&state->met_bad_index, true);
}

static weir_status run(const kernel_run *run) {
    gather_state *state = run->state;
    atomic_store_explicit(&state->met_bad_index, false, memory_order_relaxed);
    TRY(sweep_run(&state->sweep, run, gather_span, NULL));
    /* The reference finds the first bad index, and names it. */
    return atomic_load(&state->met_bad_index) ? op_evaluate(run->call, run->inputs, run->outputs)
                                              : WEIR_OK;
}

static const kernel gather_kernel = {"cpu gather", prepare, run, free};

const kernel *const gather_cpu_kernels[] = {&gather_kernel, NULL};
