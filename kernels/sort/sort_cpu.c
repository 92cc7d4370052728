/* Keeping a few of many costs little more than reading them, since an element that cannot beat the
 * best so far is passed over. The others are inserted one by one; or, if many are kept, they are
 * merge sorted in batches, and each batch is merged with the best. */
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/sort/sort.h"

enum { CYCLES_PER_ELEMENT = 2, CYCLES_PER_RESULT = 200, MOST_INSERTED = 64, BLOCK = 16 };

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
    state.batch = keeps_most ? layout->length : layout->kept;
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

/* The first of the floats from `at` on that may go before `worst`; `sign` is that of the order. */
static int64_t skip_floats(const float *x, int64_t at, int64_t length, float sign, float worst) {
    const float limit = sign * worst;
    for (; at + BLOCK <= length; at += BLOCK) {
        int all_lose = -1; /* With no branch, this loop is vectorised. */
        for (int i = 0; i < BLOCK; i++) all_lose &= -(sign * x[at + i] >= limit);
        if (!all_lose) break;
    }
    while (at < length && sign * x[at] >= limit) at++;
    return at;
}

/* Finds the next entry that goes before `worst`, from `*at` on, and moves `*at` past it. */
static inline bool find_better(const sort_layout *layout, const void *x, sort_row row,
                               sort_entry worst, int64_t *at, sort_entry *out) {
    while (true) {
        if (layout->dtype == WEIR_FLOAT32 && layout->inner == 1) {
            const float *values = (const float *)x + row.from;
            *at = skip_floats(values, *at, layout->length, layout->descending ? -1 : 1,
                              values[worst.position]);
        }
        if (*at == layout->length) return false;
        *out = sort_entry_at(layout, x, row, (*at)++);
        if (out->key < worst.key) return true;
    }
}

/* Into the first `count` entries. What was at `count` is lost. */
static void insert(sort_entry *best, int64_t count, sort_entry entry) {
    for (; count > 0 && entry.key < best[count - 1].key; count--) best[count] = best[count - 1];
    best[count] = entry;
}

static const sort_entry *best_by_inserting(const sort_layout *layout, const void *x, sort_row row,
                                           sort_entry *best) {
    int64_t at = 0;
    for (; at < layout->kept; at++) insert(best, at, sort_entry_at(layout, x, row, at));
    for (sort_entry entry; find_better(layout, x, row, best[layout->kept - 1], &at, &entry);) {
        insert(best, layout->kept - 1, entry);
    }
    return best;
}

static const sort_entry *best_by_merging(const sort_layout *layout, const void *x, sort_row row,
                                         sort_entry *space, int64_t batch) {
    int64_t at = 0;
    for (; at < batch; at++) space[at] = sort_entry_at(layout, x, row, at);
    entries best = sort_entries((entries){space, space + batch}, batch);
    while (at < layout->length) {
        entries fresh = {space + 2 * batch, space + 3 * batch};
        const sort_entry worst = best.held[layout->kept - 1];
        int64_t count = 0;
        /* Short batches raise the bar sooner. */
        while (count < batch / 4 && find_better(layout, x, row, worst, &at, &fresh.held[count]))
            count++;
        fresh = sort_entries(fresh, count);
        merge((run_of_entries){best.held, best.held + layout->kept},
              (run_of_entries){fresh.held, fresh.held + count}, best.spare, layout->kept);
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
        sort_entry *space = member_space_at(run, state->entries, member);
        const sort_entry *best =
            layout.kept <= MOST_INSERTED
                ? best_by_inserting(&layout, run->inputs[0], row, space)
                : best_by_merging(&layout, run->inputs[0], row, space, state->batch);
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
