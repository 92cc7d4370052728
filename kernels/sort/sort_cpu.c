/* Each row is taken in batches, which are merge sorted and then merged with the best so far. An
 * element that cannot beat those is left out, so keeping a few of many costs little more than
 * reading them. */
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/sort/sort.h"

enum { CYCLES_PER_ELEMENT = 2, CYCLES_PER_RESULT = 200, LEAST_BATCH = 8, BLOCK = 32 };

typedef struct sort_state {
    sort_layout layout;
    int64_t batch;
    int team;
    member_space entries; /* Four batches, since each sort and each merge needs somewhere to go. */
} sort_state;

static weir_status prepare(kernel_setup *setup) {
    sort_state state = {.layout = sort_layout_of(setup->call)};
    const sort_layout *layout = &state.layout;
    bool keeps_most = 2 * layout->kept > layout->length;
    state.batch = keeps_most ? layout->length : MAX(layout->kept, LEAST_BATCH);
    double cycles = CYCLES_PER_ELEMENT * (double)desc_count(setup->call->inputs) +
                    CYCLES_PER_RESULT * (double)desc_count(setup->call->outputs);
    state.team = (int)MIN(team_size(setup, cycles), layout->rows);
    state.entries =
        member_space_add(setup, state.team, (keeps_most ? 2 : 4) * state.batch, sizeof(sort_entry));
    return state_keep(setup, &state, sizeof state);
}

typedef struct run_of_entries {
    const sort_entry *next, *end;
} run_of_entries;

/* The first `count` of two sorted runs. The earlier one wins ties. */
static void merge(run_of_entries earlier, run_of_entries later, sort_entry *to, int64_t count) {
    const sort_entry *end = to + count;
    while (to < end && earlier.next < earlier.end && later.next < later.end) {
        bool takes_later = later.next->key < earlier.next->key;
        *to++ = *(takes_later ? later.next : earlier.next);
        later.next += takes_later;
        earlier.next += !takes_later;
    }
    const sort_entry *rest = earlier.next < earlier.end ? earlier.next : later.next;
    while (to < end) *to++ = *rest++;
}

/* Two arrays that take turns at holding the entries. */
typedef struct entries {
    sort_entry *held, *spare;
} entries;

static entries swapped(entries pair) {
    return (entries){pair.spare, pair.held};
}

static entries sort_entries(entries pair, int64_t count) {
    for (int64_t width = 1; width < count; width *= 2, pair = swapped(pair)) {
        for (int64_t first = 0; first < count; first += 2 * width) {
            const sort_entry *middle = pair.held + MIN(first + width, count);
            int64_t end = MIN(first + 2 * width, count);
            merge((run_of_entries){pair.held + first, middle},
                  (run_of_entries){middle, pair.held + end}, pair.spare + first, end - first);
        }
    }
    return pair;
}

/* Whether none of a block of floats can go before `worst`. It has no branch, so it is vectorised.
 */
static bool block_loses(const float *x, float worst, bool descending) {
    float sign = descending ? 1 : -1;
    int loses = -1;
    for (int i = 0; i < BLOCK; i++) loses &= -(sign * x[i] <= sign * worst);
    return loses;
}

/* Collects up to `most` entries that go before `worst`, from `*position` on. Returns how many. */
static int64_t collect(const sort_layout *layout, const void *x, sort_row row, sort_entry worst,
                       int64_t *position, sort_entry *to, int64_t most) {
    const bool skips = layout->dtype == WEIR_FLOAT32 && layout->inner == 1;
    int64_t count = 0, at = *position;
    while (at < layout->length && count < most) {
        const int64_t end = MIN(at + BLOCK, layout->length);
        if (skips && end - at == BLOCK) {
            const float *values = (const float *)x + row.from;
            if (block_loses(values + at, values[worst.position], layout->descending)) at = end;
        }
        for (; at < end && count < most; at++) {
            to[count] = sort_entry_at(layout, x, row, at);
            count += to[count].key < worst.key;
        }
    }
    *position = at;
    return count;
}

static const sort_entry *best_of_row(const sort_state *state, const void *x, sort_row row,
                                     sort_entry *space) {
    const sort_layout layout = state->layout;
    const int64_t batch = state->batch;
    int64_t position = 0;
    for (; position < MIN(batch, layout.length); position++) {
        space[position] = sort_entry_at(&layout, x, row, position);
    }
    entries best = sort_entries((entries){space, space + batch}, position);
    while (position < layout.length) {
        entries fresh = {space + 2 * batch, space + 3 * batch};
        int64_t count =
            collect(&layout, x, row, best.held[layout.kept - 1], &position, fresh.held, batch);
        fresh = sort_entries(fresh, count);
        merge((run_of_entries){best.held, best.held + layout.kept},
              (run_of_entries){fresh.held, fresh.held + count}, best.spare, layout.kept);
        best = swapped(best);
    }
    return best.held;
}

static void sort_rows(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const sort_state *state = run->state;
    const sort_layout layout = state->layout;
    for (int64_t index = begin; index < end; index++) {
        sort_row row = sort_row_at(&layout, index);
        const sort_entry *best =
            best_of_row(state, run->inputs[0], row, member_space_at(run, state->entries, member));
        for (int64_t i = 0; i < layout.kept; i++) {
            sort_store(&layout, run->inputs[0], run->outputs[0], row, i, best[i].position);
        }
    }
}

static weir_status run(const kernel_run *run) {
    const sort_state *state = run->state;
    return team_run(run, state->team, state->layout.rows, sort_rows, run);
}

static const kernel sort_kernel = {"cpu sort", prepare, run, free};

const kernel *const sort_cpu_kernels[] = {&sort_kernel, NULL};
