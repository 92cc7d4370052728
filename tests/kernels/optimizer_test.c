/* The fused optimizer against its formulas in double precision, on each device. */
#include "kernels/optimizer/optimizer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/context.h"
#include "tests/harness/test.h"
#include "tests/kernels/cpu/tsan.h"

/* Enough for a team, and no multiple of the parts or of a GPU's block. */
enum { COUNT = 64 * 771, FEW = 64 * 3, STEPS = 3 };

/* All that a step reads and writes, which goes to the device and back as one block. */
typedef struct memory {
    float weights[COUNT], first[COUNT], second[COUNT], gradient[COUNT], term[COUNT];
    double parts[OPTIMIZER_PARTS];
    step_tally tally;
    step_verdict verdict;
} memory;

typedef struct rig {
    weir_engine *engine;
    weir_device device;
    int threads;
    memory *host;
    float clip_norm;
    update_args update; /* But for its addresses. */
} rig;

static weir_status take_step(weir_task_context *task, void *user) {
    const rig *rig = user;
    if (rig->device.kind == WEIR_CPU) task_claim_threads(task);
    optimizer_task on = {task, rig->threads};
    update_args args = rig->update;
    memory *device;
    TRY(weir_task_scratch(task, sizeof *device, (void **)&device));
    TRY(task_upload(task, device, rig->host, sizeof *device));
    TRY(optimizer_accumulate(on, device->gradient, device->term, args.count));
    bool clips = rig->clip_norm != 0;
    if (clips) TRY(optimizer_sum_squares(on, device->gradient, args.count, device->parts));
    TRY(optimizer_judge(on, &device->tally, device->parts, clips ? OPTIMIZER_PARTS : 0,
                        rig->clip_norm, &device->verdict));
    args.weights = device->weights;
    args.gradient = device->gradient;
    args.verdict = &device->verdict;
    if (args.kind == UPDATE_ADAMW || args.beta1 != 0) args.first = device->first;
    if (args.kind == UPDATE_ADAMW) args.second = device->second;
    TRY(optimizer_update(on, &args));
    return task_download(task, rig->host, device, sizeof *device);
}

static void step(rig *rig) {
    weir_task task = {sizeof task, take_step, rig, .name = "a step", .device = rig->device};
    CHECK_OK(weir_push(rig->engine, &task));
    CHECK_OK(weir_engine_wait(rig->engine));
}

static void fill(float *values, test_random *random, float reach) {
    for (int i = 0; i < COUNT; i++) values[i] = random_float(random, -reach, reach);
}

static void reset(rig *rig, update_kind kind, double beta1, float clip_norm, int64_t count) {
    memset(rig->host, 0, sizeof *rig->host);
    test_random random = {kind};
    fill(rig->host->weights, &random, 1);
    fill(rig->host->term, &random, 10);
    for (int i = 0; i < OPTIMIZER_PARTS; i++) rig->host->parts[i] = NAN;
    rig->host->tally = (step_tally){.loss = 3, .correct = 2, .labels = 24, .rows = 6};
    rig->clip_norm = clip_norm;
    rig->update = (update_args){.count = count,
                                .kind = kind,
                                .rate = 0.05f,
                                .decay = 0.1f,
                                .epsilon = 1e-3f,
                                .beta1 = (float)beta1,
                                .beta2 = 0.999f,
                                .rest1 = (float)(1 - beta1),
                                .rest2 = 0.001f,
                                .correction1 = (float)(1 - beta1),
                                .correction2 = 0.001f};
}

typedef struct exact_weight {
    double value, first, second;
} exact_weight;

static void update_exactly(exact_weight *w, update_kind kind, double beta1, double g, int number) {
    if (kind == UPDATE_SGD) {
        w->first = beta1 * w->first + g + 0.1 * w->value;
        w->value -= 0.05 * w->first;
        return;
    }
    w->first = beta1 * w->first + (1 - beta1) * g;
    w->second = 0.999 * w->second + 0.001 * g * g;
    w->value *= 1 - 0.05 * 0.1;
    w->value -= 0.05 * w->first / (1 - pow(beta1, number)) /
                (sqrt(w->second / (1 - pow(0.999, number))) + 1e-3);
}

static void check_steps(rig *rig, update_kind kind, double beta1, float clip_norm, int64_t count) {
    static exact_weight exact[COUNT];
    static double sums[COUNT];
    test_note("kind %d, beta %g, clipped to %g, %d weights", kind, beta1, clip_norm, (int)count);
    reset(rig, kind, beta1, clip_norm, count);
    memory *host = rig->host;
    test_random random = {99};
    for (int i = 0; i < COUNT; i++) exact[i] = (exact_weight){.value = host->weights[i]};
    for (int number = 1; number <= STEPS; number++) {
        fill(host->gradient, &random, 10);
        double squares = 0;
        for (int i = 0; i < count; i++) {
            sums[i] = (double)host->gradient[i] + host->term[i];
            squares += sums[i] * sums[i];
        }
        double norm = clip_norm != 0 ? sqrt(squares) / 24 : 0;
        double scale = (clip_norm != 0 ? fmin(1, clip_norm / (norm + 1e-6)) : 1) / 24;
        rig->update.correction1 = (float)(1 - pow(beta1, number));
        rig->update.correction2 = (float)(1 - pow(0.999, number));
        step(rig);
        CHECK(!host->verdict.halted && host->verdict.tally.correct == 2);
        CHECK_NEAR(host->verdict.norm, norm, norm * FLT_EPSILON);
        for (int i = 0; i < count; i++) {
            update_exactly(&exact[i], kind, beta1, sums[i] * scale, number);
            if (kind == UPDATE_AVERAGE) exact[i].value = sums[i] / 6;
        }
    }
    for (int i = 0; i < COUNT; i++) CHECK_NEAR(host->weights[i], exact[i].value, 4e-7);
}

static void check_formulas(rig *rig, int64_t count) {
    check_steps(rig, UPDATE_SGD, 0, 0, FEW);
    check_steps(rig, UPDATE_SGD, 0.9, 1e6f, count);
    check_steps(rig, UPDATE_ADAMW, 0.9, 2, count);
    check_steps(rig, UPDATE_ADAMW, 0, 0.5f, FEW);
    check_steps(rig, UPDATE_AVERAGE, 0, 0, FEW);
}

static void check_halts(rig *rig) {
    memory *host = rig->host;
    const struct {
        float *place, value;
    } causes[] = {{&host->tally.labels, 0},      {&host->tally.bad_labels, 1},
                  {&host->tally.faults, 1},      {&host->tally.loss, NAN},
                  {&host->tally.loss, INFINITY}, {&host->term[FEW - 1], NAN},
                  {&host->term[0], -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        test_note("cause %zu", i);
        reset(rig, UPDATE_ADAMW, 0.9, 1, FEW);
        const float weight = host->weights[1], usual = *causes[i].place;
        *causes[i].place = causes[i].value;
        step(rig);
        *causes[i].place = usual;
        memset(host->gradient, 0, sizeof host->gradient);
        step(rig);
        CHECK(host->verdict.halted && host->weights[1] == weight && host->first[1] == 0);
        host->verdict.halted = 0;
        step(rig);
        CHECK(!host->verdict.halted && host->weights[1] != weight);
    }
}

static void check_extremes(rig *rig) {
    memory *host = rig->host;
    test_note("a gradient whose square is no float");
    reset(rig, UPDATE_SGD, 0, 1, FEW);
    host->term[5] = 24e30f;
    step(rig);
    CHECK(!host->verdict.halted);
    CHECK_NEAR(host->verdict.norm, 1e30, 1e24);

    for (update_kind kind = UPDATE_SGD; kind <= UPDATE_ADAMW; kind++) {
        test_note("moments that fade, of kind %d", kind);
        reset(rig, kind, 0.9, 0, FEW);
        rig->update.decay = host->term[0] = host->term[1] = 0;
        host->first[0] = -FLT_MIN;
        host->second[0] = kind == UPDATE_ADAMW ? FLT_MIN : 0;
        host->first[1] = 2 * FLT_MIN;
        step(rig);
        CHECK(host->first[0] == 0 && host->second[0] == 0 && isfinite(host->weights[0]));
        CHECK(host->first[1] > FLT_MIN);
    }
}

static rig open_rig(weir_device_kind kind) {
    static memory host;
    rig rig = {.device = {kind, 0}, .threads = UNDER_TSAN ? 1 : 3, .host = &host};
    weir_engine_options options = {.struct_size = sizeof options, .threads = rig.threads};
    CHECK_OK(weir_engine_create(&options, &rig.engine));
    return rig;
}

TEST(optimizer, follows_its_formulas_with_each_instruction_set) {
    static const char *const limits[] = {"baseline", "avx2", "avx512"};
    rig rig = open_rig(WEIR_CPU);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        setenv("WEIR_CPU_ISA", limits[i], 1);
        check_formulas(&rig, COUNT);
        check_extremes(&rig);
    }
    unsetenv("WEIR_CPU_ISA");
    check_halts(&rig);
    weir_engine_destroy(rig.engine);
}

TEST(optimizer, gives_the_same_bits_on_any_team) {
    static memory on_team;
    rig rig = open_rig(WEIR_CPU);
    check_steps(&rig, UPDATE_ADAMW, 0.9, 2, COUNT);
    on_team = *rig.host;
    rig.threads = 1;
    check_steps(&rig, UPDATE_ADAMW, 0.9, 2, COUNT);
    for (int i = 0; i < OPTIMIZER_PARTS; i++) CHECK(rig.host->parts[i] == on_team.parts[i]);
    for (int i = 0; i < COUNT; i++) CHECK(rig.host->weights[i] == on_team.weights[i]);
    weir_engine_destroy(rig.engine);
}

TEST(gpu_optimizer, follows_its_formulas) {
    test_require_gpus(1);
    rig rig = open_rig(WEIR_CUDA);
    check_formulas(&rig, 64 * 71);
    check_extremes(&rig);
    check_halts(&rig);
    weir_engine_destroy(rig.engine);
}
