/* Writes a row at a time, which is the last axis that changes and its cells. To blend, it first
 * mixes whole input rows into one line, and then resizes that. */
#include "kernels/cpu/copy.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/resample/resample.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

typedef struct resample_state {
    resample_geometry geometry;
    int64_t rows, outer_taps, element_size;
    bool blends;
    bool doubles; /* Each element of a row comes twice, and has four bytes. */
    int team;
    size_t table;
    member_space line;
} resample_state;

static const resample_axis *row_axis(const resample_geometry *geometry) {
    return &geometry->axes[geometry->rank - 1];
}

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *y = setup->call->outputs;
    resample_state state = {.geometry = resample_geometry_of(setup->call),
                            .element_size = (int64_t)weir_dtype_size(y->dtype)};
    const resample_geometry *geometry = &state.geometry;
    const resample_axis *axis = row_axis(geometry);
    state.rows = desc_count(y) / (axis->output * geometry->cell);
    state.outer_taps = resample_joint_taps(geometry, geometry->rank - 1);
    state.blends = axis->taps > 1;
    state.team = team_size(setup, (double)desc_count(y) * (double)MAX(axis->taps, 1));
    state.table = workspace_add(setup, (size_t)geometry->table_length * sizeof(resample_tap));
    if (state.outer_taps > 1) {
        state.line =
            member_space_add(setup, state.team, axis->input * geometry->cell, sizeof(float));
    }
    return state_keep(setup, &state, sizeof state);
}

static void fill(const kernel_run *run, void *to, int64_t count) {
    const resample_state *state = run->state;
    if (count) copy_elements(to, 1, run->inputs[RESAMPLE_FILL], 0, count, state->element_size);
}

/* Inlined with constant `bytes` for small cells, so that each is one move. */
static ALWAYS_INLINE void move_cells(const kernel_run *run, const char *from, char *restrict to,
                                     int64_t begin, int64_t end, int64_t bytes) {
    const resample_state *state = run->state;
    const resample_geometry *geometry = &state->geometry;
    const resample_axis *axis = row_axis(geometry);
    const resample_tap *taps =
        axis->taps ? (const resample_tap *)workspace_at(run, state->table) + axis->table : NULL;
    if (taps && geometry->resize.mapping != MAP_REGION) {
#pragma GCC unroll 4
        for (int64_t i = begin; i < end; i++) {
            memcpy(to + i * bytes, from + taps[i].index * bytes, (size_t)bytes);
        }
        return;
    }
    for (int64_t i = begin; i < end; i++) {
        int64_t source = taps ? taps[i].index : pad_source(geometry->pad, axis, i);
        if (source >= 0) {
            memcpy(to + i * bytes, from + source * bytes, (size_t)bytes);
        } else {
            fill(run, to + i * bytes, geometry->cell);
        }
    }
}

static void move_part(const kernel_run *run, const char *from, char *to, int64_t begin,
                      int64_t end) {
    const resample_state *state = run->state;
    const int64_t bytes = state->geometry.cell * state->element_size;
    if (!row_axis(&state->geometry)->taps && state->geometry.pad == PAD_FILL) {
        fill(run, to + begin * bytes, (end - begin) * state->geometry.cell);
    } else if (bytes == 4) {
        move_cells(run, from, to, begin, end, 4);
    } else if (bytes == 1) {
        move_cells(run, from, to, begin, end, 1);
    } else {
        move_cells(run, from, to, begin, end, bytes);
    }
}

static void double_row(const uint32_t *from, uint32_t *restrict to, int64_t count) {
    for (int64_t i = 0; i < count; i++) to[2 * i] = to[2 * i + 1] = from[i];
}

static void move_row(const kernel_run *run, const char *from, char *to) {
    const resample_state *state = run->state;
    const resample_axis *axis = row_axis(&state->geometry);
    const int64_t bytes = state->geometry.cell * state->element_size;
    const int64_t kept = axis->taps ? 0 : axis->kept;
    if (axis->before) move_part(run, from, to, 0, axis->before);
    if (kept) memcpy(to + axis->before * bytes, from + axis->first * bytes, (size_t)(kept * bytes));
    move_part(run, from, to, axis->before + kept, axis->output);
}

/* Taps come in pairs. */
static ALWAYS_INLINE void add_pair(float *restrict to, const float *x, resample_tap a,
                                   resample_tap b, int64_t count, bool is_first) {
    const float *left = x + a.index, *right = x + b.index;
    if (is_first) {
        for (int64_t i = 0; i < count; i++) to[i] = a.weight * left[i] + b.weight * right[i];
    } else {
        for (int64_t i = 0; i < count; i++) to[i] += a.weight * left[i] + b.weight * right[i];
    }
}

/* Inlined with a constant `cell` and `tap_count` where those are small. */
static ALWAYS_INLINE void blend_cells(const kernel_run *run, const float *line, float *restrict to,
                                      int64_t cell, int64_t tap_count) {
    const resample_state *state = run->state;
    const resample_axis *axis = row_axis(&state->geometry);
    const resample_tap *taps = (const resample_tap *)workspace_at(run, state->table) + axis->table;
    for (int64_t left = axis->output; left > 0; left--, to += cell, taps += tap_count) {
        if (taps->index < 0) {
            fill(run, to, cell);
            continue;
        }
        for (int64_t i = 0; i < tap_count; i += 2) {
            resample_tap a = taps[i], b = taps[i + 1];
            a.index *= cell;
            b.index *= cell;
            add_pair(to, line, a, b, cell, i == 0);
        }
    }
}

static void blend_row(const kernel_run *run, const int64_t *position, const float *line, float *to,
                      int member) {
    const resample_state *state = run->state;
    const resample_geometry *geometry = &state->geometry;
    const resample_axis *axis = row_axis(geometry);
    if (state->outer_taps > 1) {
        const resample_tap *table = workspace_at(run, state->table);
        float *mixed = member_space_at(run, state->line, member);
        for (int64_t i = 0; i < state->outer_taps; i += 2) {
            add_pair(mixed, run->inputs[RESAMPLE_INPUT],
                     resample_joint_tap(geometry, geometry->rank - 1, position, table, i),
                     resample_joint_tap(geometry, geometry->rank - 1, position, table, i + 1),
                     axis->input * geometry->cell, i == 0);
        }
        line = mixed;
    }
    if (geometry->cell > 1) {
        blend_cells(run, line, to, geometry->cell, axis->taps);
    } else if (axis->taps == 2) {
        blend_cells(run, line, to, 1, 2);
    } else {
        blend_cells(run, line, to, 1, axis->taps);
    }
}

/* Where the first input row under the output's `position` starts, or -1 for the fill. */
static int64_t source_row(const kernel_run *run, const int64_t *position) {
    const resample_state *state = run->state;
    const resample_geometry *geometry = &state->geometry;
    const resample_tap *table = geometry->table_length ? workspace_at(run, state->table) : NULL;
    int64_t offset = 0;
    for (int i = 0; i < geometry->rank - 1; i++) {
        const resample_axis *axis = &geometry->axes[i];
        int64_t source = table ? resample_source(geometry, axis, position[i], table)
                               : pad_source(geometry->pad, axis, position[i]);
        if (source < 0) return -1;
        offset += source * axis->stride;
    }
    return row_axis(geometry)->input ? offset : -1;
}

static void write_rows(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const resample_state *state = run->state;
    const resample_geometry *geometry = &state->geometry;
    const int64_t length = row_axis(geometry)->output * geometry->cell, size = state->element_size;
    int64_t position[WEIR_MAX_RANK] = {0}, previous = -1;
    for (int64_t i = geometry->rank - 2, rest = begin; i >= 0; i--) {
        position[i] = rest % geometry->axes[i].output;
        rest /= geometry->axes[i].output;
    }
    for (int64_t row = begin; row < end; row++) {
        char *to = (char *)run->outputs[0] + row * length * size;
        int64_t source = source_row(run, position);
        if (source < 0) {
            fill(run, to, length);
        } else if (state->blends) {
            blend_row(run, position, (const float *)run->inputs[RESAMPLE_INPUT] + source,
                      (float *)to, member);
        } else if (source == previous) {
            memcpy(to, to - length * size, (size_t)(length * size));
        } else if (state->doubles) {
            double_row((const uint32_t *)run->inputs[RESAMPLE_INPUT] + source, (uint32_t *)to,
                       length / 2);
        } else {
            move_row(run, (const char *)run->inputs[RESAMPLE_INPUT] + source * size, to);
        }
        previous = source;
        for (int i = geometry->rank - 2; i >= 0 && ++position[i] == geometry->axes[i].output; i--) {
            position[i] = 0;
        }
    }
}

static bool row_doubles(const kernel_run *run) {
    const resample_state *state = run->state;
    const resample_axis *axis = row_axis(&state->geometry);
    if (axis->taps != 1 || axis->output % 2 || state->geometry.cell != 1 ||
        state->element_size != 4)
        return false;
    const resample_tap *taps = (const resample_tap *)workspace_at(run, state->table) + axis->table;
    int64_t i = 0;
    while (i < axis->output && taps[i].index == i / 2) i++;
    return i == axis->output;
}

static weir_status run(const kernel_run *run) {
    resample_state *state = run->state;
    const resample_geometry *geometry = &state->geometry;
    for (const resample_axis *axis = geometry->axes; axis <= row_axis(geometry); axis++) {
        for (int64_t i = 0; axis->taps && i < axis->output; i++) {
            resample_list_taps(geometry, axis, i, workspace_at(run, state->table));
        }
    }
    state->doubles = row_doubles(run);
    return team_run(run, state->team, state->rows, write_rows, run);
}

static const kernel resample_kernel = {"cpu resample", prepare, run, free};

const kernel *const resample_cpu_kernels[] = {&resample_kernel, NULL};
