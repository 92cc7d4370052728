/* Few boxes pass the floor and fewer are kept, so they take their turns from a heap, unsorted. */
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/suppress/suppress.h"

enum { CYCLES_PER_BOX = 4, BLOCK = 16 };

typedef struct kept_box {
    box box;
    int32_t kind;
} kept_box;

typedef struct suppress_state {
    suppress_problem problem;
    int team;
    member_space kept, heap;
} suppress_state;

static weir_status prepare(kernel_setup *setup) {
    const suppress_problem problem = suppress_problem_of(setup->call);
    double cycles = CYCLES_PER_BOX * (double)problem.lists * (double)problem.length;
    suppress_state state = {.problem = problem,
                            .team = (int)MIN(team_size(setup, cycles), problem.lists)};
    state.kept = member_space_add(setup, state.team, problem.most, sizeof(kept_box));
    state.heap = member_space_add(setup, state.team, problem.length, sizeof(int64_t));
    return state_keep(setup, &state, sizeof state);
}

static void sift_down(int64_t *heap, int64_t count, int64_t at, int64_t priority) {
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] < priority) break;
        heap[at] = heap[child];
    }
    heap[at] = priority;
}

static bool any_above(const float *block, float floor) {
    int count = 0;
    for (int i = 0; i < BLOCK; i++) count += block[i] > floor;
    return count > 0;
}

/* Returns how many boxes get a turn. */
static int64_t build_heap(const kernel_run *run, int64_t list, int64_t *heap) {
    const suppress_problem problem = ((const suppress_state *)run->state)->problem;
    const bool *eligible = run->inputs[SUPPRESS_ELIGIBLE];
    const float *scores = run->inputs[SUPPRESS_SCORES];
    const int64_t image = list / problem.lists_per_image * problem.length;
    int64_t count = 0;
    for (int64_t at = 0; at < problem.length; at++) {
        /* Most scores are low, and this test of a block is a vector loop. */
        while (scores && problem.has_floor && at % BLOCK == 0 && at + BLOCK < problem.length &&
               !any_above(scores + list * problem.length + at, problem.floor))
            at += BLOCK;
        float score = scores ? scores[list * problem.length + at] : 0;
        int64_t priority = suppress_priority(&problem, score, at);
        if (priority == SUPPRESS_NO_TURN || (eligible && !eligible[image + at])) continue;
        heap[count++] = priority;
    }
    for (int64_t at = count / 2 - 1; at >= 0; at--) sift_down(heap, count, at, heap[at]);
    return count;
}

static bool is_suppressed(const kept_box *own, const kept_box *kept, int64_t count, float overlap) {
    for (int64_t i = 0; i < count; i++) {
        if (kept[i].kind == own->kind && box_suppresses(&kept[i].box, &own->box, overlap))
            return true;
    }
    return false;
}

static void suppress_lists(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const suppress_state *state = run->state;
    const suppress_problem problem = state->problem;
    const float *boxes = run->inputs[SUPPRESS_BOXES];
    const int32_t *classes = run->inputs[SUPPRESS_CLASSES];
    kept_box *kept = member_space_at(run, state->kept, member);
    int64_t *heap = member_space_at(run, state->heap, member);
    for (int64_t list = begin; list < end; list++) {
        int64_t *out = (int64_t *)run->outputs[0] + list * problem.most, count = 0;
        for (int64_t left = build_heap(run, list, heap); left > 0 && count < problem.most;) {
            int64_t position = suppress_position(heap[0]);
            int64_t at = list / problem.lists_per_image * problem.length + position;
            left--;
            sift_down(heap, left, 0, heap[left]);
            kept_box own = {box_read(boxes + 4 * at, 1, &problem.attrs), classes ? classes[at] : 0};
            if (is_suppressed(&own, kept, count, problem.attrs.overlap)) continue;
            kept[count] = own;
            out[count++] = position;
        }
        while (count < problem.most) out[count++] = -1;
    }
}

static weir_status run(const kernel_run *run) {
    const suppress_state *state = run->state;
    return team_run(run, state->team, state->problem.lists, suppress_lists, run);
}

static const kernel suppress_kernel = {"cpu suppress", prepare, run, free};

const kernel *const suppress_cpu_kernels[] = {&suppress_kernel, NULL};
