/* Chooses the points, and reports on them. */
#include "tests/sweeps/sweep.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/util.h"
#include "tests/sweeps/point.h"

enum { MAX_DEFECTS = 8, MAX_STACKS = 1 << 14, SECONDS_FOR_A_POINT = 60 };

static const char *const kind_names[FAULT_KIND_COUNT] = {
    "host-memory", "thread", "file", "device-memory", "driver", "library", "sticky"};

typedef struct results {
    size_t points[FAULT_KIND_COUNT];
    int defect_count;
    char defects[MAX_DEFECTS * 1200];
} results;

static results latest;
static char current_point[96];

static void name_the_point(int signal) {
    (void)signal;
    write(STDERR_FILENO, current_point, strlen(current_point));
    if (signal == SIGALRM) _exit(EXIT_FAILURE);
}

#ifdef __SANITIZE_ADDRESS__
#define QUICK_HALF 1
void __asan_on_error(void);
void __asan_on_error(void) {
    name_the_point(0);
}
#else
#define QUICK_HALF 0
#endif

static void run(const scenario *scenario, fault planted) {
    char point[64];
    snprintf(point, sizeof point, "%s %zu %s", kind_names[planted.kind], planted.nth,
             planted.kind == FAULT_STICKY ? (planted.gpu ? "cuda:1" : "cuda:0")
             : planted.lasting            ? "lasting"
                                          : "once");
    const char *chosen = getenv("WEIR_SWEEP_POINT");
    if (chosen && planted.nth && strcmp(chosen, point) != 0) return;
    snprintf(current_point, sizeof current_point, "\nstopped at the point \"%s\"\n", point);
    signal(SIGALRM, name_the_point);
    alarm(SECONDS_FOR_A_POINT);
    const char *defect = point_run(scenario, planted);
    alarm(0);

    const char *victim = injector_victim();
    latest.points[planted.kind] += victim != NULL;
    if (!*defect || latest.defect_count++ >= MAX_DEFECTS) return;
    size_t length = strlen(latest.defects);
    snprintf(latest.defects + length, sizeof latest.defects - length, "\"%s\" (%s): %s\n", point,
             victim ? victim : "no fault", defect);
}

typedef struct stack_count {
    uint64_t stack;
    size_t calls;
} stack_count;

static stack_count seen[FAULT_KIND_COUNT][MAX_STACKS];

/* How many calls have had this stack before. */
static size_t count_call(fault_kind kind, uint64_t stack) {
    for (size_t i = 0; i < MAX_STACKS; i++) {
        stack_count *place = &seen[kind][(stack + i) % MAX_STACKS];
        if (place->calls && place->stack != stack) continue;
        place->stack = stack;
        return place->calls++;
    }
    return 0;
}

static void run_variants(const scenario *scenario, fault_kind kind, size_t nth, size_t depth) {
    bool sticky = kind == FAULT_STICKY;
    for (int i = 0; i < (sticky ? scenario->gpus : 2); i++) {
        /* The release build and the sanitized one share a quick sweep between them. */
        if (depth == SWEEP_QUICK && (nth + (size_t)i) % 2 != QUICK_HALF) continue;
        run(scenario, (fault){kind, nth, .lasting = !sticky && i == 1, .gpu = sticky ? i : 0,
                              .spares_compiler = depth != SWEEP_ALL && !scenario->compiles});
    }
}

static void sweep_kind(const scenario *scenario, fault_kind kind, size_t depth) {
    run(scenario, (fault){.kind = kind});
    size_t calls = injector_call_count();
    for (size_t nth = 1; nth <= calls; nth++) {
        if (depth == SWEEP_ALL || count_call(kind, injector_stack_of(nth)) < MAX(depth, 1)) {
            run_variants(scenario, kind, nth, depth);
        }
    }
    /* Polling makes the count vary, so the end is a run that meets no fault. */
    bool goes_on = depth == SWEEP_ALL && !getenv("WEIR_SWEEP_POINT");
    while (goes_on && injector_victim()) run_variants(scenario, kind, ++calls, depth);
}

const char *sweep_defects(const scenario *scenario, size_t depth) {
    if (depth != SWEEP_QUICK) memset(seen, 0, sizeof seen);
    if (scenario->gpus) {
        test_require_gpus(scenario->gpus);
        simulation = test_require_simgpu(SIMGPU_CONTROLS);
        simulation->set_patience(0);
    }
    latest = (results){0};
    /* Loads libraries, and fills the kernel cache. */
    point_run(scenario, (fault){.kind = FAULT_THREAD});
    for (int kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        bool needs_gpu = kind >= FAULT_DEVICE_MEMORY && kind != FAULT_LIBRARY;
        if ((scenario->only && !(scenario->only >> kind & 1)) || (needs_gpu && !scenario->gpus)) {
            continue;
        }
        sweep_kind(scenario, (fault_kind)kind, depth);
    }
    return latest.defects;
}

static size_t print_points(const size_t points[FAULT_KIND_COUNT]) {
    size_t sum = 0;
    for (int kind = 0; kind < FAULT_KIND_COUNT; kind++) {
        if (points[kind]) printf("%s %zu, ", kind_names[kind], points[kind]);
        sum += points[kind];
    }
    printf("%zu points\n", sum);
    fflush(stdout);
    return sum;
}

static size_t chosen_depth(void) {
    const char *text = getenv("WEIR_SWEEP");
    if (getenv("WEIR_SWEEP_POINT") || (text && strcmp(text, "all") == 0)) return SWEEP_ALL;
    size_t depth = text ? strtoul(text, NULL, 10) : SWEEP_QUICK;
    if (text && !depth) FAIL_TEST("WEIR_SWEEP is \"%s\"; use \"all\" or a number from 1", text);
    return depth;
}

bool sweep_is_quick(void) {
    return chosen_depth() == SWEEP_QUICK;
}

void check_sweep(const scenario *scenario) {
    size_t depth = chosen_depth();
    const char *defects = sweep_defects(scenario, depth);
    size_t points = print_points(latest.points);
    if (*defects) FAIL_TEST("%d points have defects:\n%s", latest.defect_count, defects);
    CHECK(points > 0 || depth == SWEEP_QUICK);
}
