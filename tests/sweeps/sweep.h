/* Fault sweeps; see docs/faults.md. A scenario is a function that stops at the first error:
 *
 *     static weir_status negate(attempt *at) {
 *         TRY(weir_tensor_create_on(at->engine, at->device, &shape, &at->tensors[0]));
 *         ...
 *         EXPECT(result == -1);
 *         return WEIR_OK;
 *     }
 *     TEST(sweep, negation) { SWEEP(negate, .gpus = 1); }
 */
#ifndef WEIR_TESTS_SWEEPS_SWEEP_H
#define WEIR_TESTS_SWEEPS_SWEEP_H

#include <weir/weir.h>

#include "engine/base/error.h"
#include "tests/harness/test.h"
#include "tests/sweeps/injector.h"

/* The sweep releases the handles that a scenario leaves here. */
typedef struct attempt {
    weir_engine *engine;
    weir_device device; /* GPU 0 if the scenario has GPUs, else the CPU. */
    void *user;
    weir_var *vars[8];
    weir_tensor *tensors[16];
    /* These stay for the second try, which must succeed with what the first has left in them. */
    weir_model *model;
    weir_cuda_program *program;
} attempt;

typedef struct scenario {
    weir_status (*work)(attempt *at);
    void *user;
    int gpus;
    bool compiles;               /* Even with no fault: it keeps the kernel cache empty. */
    unsigned only;               /* A bit for each fault_kind to sweep. 0: all. */
    weir_engine_options options; /* By default serial, with one thread. */
    /* Optional. Judges what is left once the engine has closed with `status`. */
    weir_status (*afterwards)(attempt *at, weir_status status);
} scenario;

#define SWEEP(...) check_sweep(&(scenario){.work = __VA_ARGS__})
/* Fails the test if any point has a defect, or if there are no points. */
void check_sweep(const scenario *scenario);
/* Whether it will be the quick one, which a slow scenario may cut short. */
bool sweep_is_quick(void);

/* The first few defects, or "". Static. It fails up to `depth` calls from each call stack. A quick
 * sweep fails one, and none from a stack that an earlier scenario has reached. */
#define SWEEP_QUICK 0
#define SWEEP_ALL SIZE_MAX
const char *sweep_defects(const scenario *scenario, size_t depth);

/* A wrong result, which no fault excuses. On the scenario's own thread. */
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) return sweep_wrong_result(#condition, __LINE__);                         \
    } while (0)
weir_status sweep_wrong_result(const char *condition, int line);

#endif
