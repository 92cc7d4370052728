/* Models that run in stages, and outputs that stay on the device. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "tests/simgpu/simgpu.h"
#include "tests/support/tensors.h"

#define KEEP(name)                                                                                 \
    (&(weir_run_options){sizeof(weir_run_options), (const char *[]){name}, .keep_count = 1})

static weir_status submit(weir_model *model, weir_tensor *x, const weir_run_options *options,
                          weir_tensor **y) {
    weir_status status = weir_model_submit_with(model, &(weir_input){"x", x}, 1, options, y, 1);
    weir_tensor_release(x);
    return status;
}

typedef struct doubling {
    weir_engine *engine;
    weir_model *model;
} doubling;

static doubling begin_doubling(weir_device device, float limit) {
    if (device.kind == WEIR_CUDA) test_require_gpus(1);
    weir_engine *engine = ENGINE_WITH(.threads = MODEL_THREADS);
    return (doubling){engine, load_model(engine, write_doubling_loop(limit), device)};
}

static weir_status run_doubling(const doubling *test, float first, const weir_run_options *options,
                                weir_tensor **y) {
    weir_tensor *x =
        tensor_on(test->engine, THE_CPU, FLOATS(3, 2), LIST(float, first, 0, 0, 1, 0, 0));
    return submit(test->model, x, options, y);
}

static void *check_doubling(void *test) {
    for (int i = 0; i < 4; i++) {
        weir_tensor *once, *twice;
        CHECK_OK(run_doubling(test, 5, NULL, &once));
        CHECK_OK(run_doubling(test, 1, KEEP("y"), &twice));
        CHECK_FLOATS(once, -10, 0);
        CHECK_FLOATS(twice, 4, 0, 0, 4);
        RELEASE(once, twice);
    }
    return NULL;
}

static weir_status check_doubling_in_a_task(weir_task_context *context, void *test) {
    (void)context;
    check_doubling(test);
    return WEIR_OK;
}

static void check_threads(weir_device device) {
    doubling test = begin_doubling(device, 7);
    CHECK(weir_model_get_info(test.model)->depends_on_data);
    CHECK_OK(weir_push(test.engine, TASK(.run = check_doubling_in_a_task, .user = &test)));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, check_doubling, &test);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    CHECK_OK(weir_engine_wait(test.engine));
    weir_model_release(test.model);
    finish_engine(test.engine);
}

TEST(stages, run_from_many_threads_and_inside_a_task) {
    check_threads(THE_CPU);
}

TEST(gpu_stages, run_from_many_threads_and_inside_a_task) {
    check_threads(GPU(0));
}

/* Zeros never reach the limit. */
static weir_status run_for_ever(const doubling *test, const weir_run_options *options) {
    weir_tensor *y, *zeros = tensor_on(test->engine, THE_CPU, FLOATS(1, 2), LIST(float, 0, 0));
    weir_status status = submit(test->model, zeros, options, &y);
    CHECK(y == NULL);
    return status;
}

static int after_some_polls(void *left) {
    return --*(int *)left == 0;
}

TEST(stages, an_endless_loop_can_be_interrupted) {
    doubling test = begin_doubling(THE_CPU, 7);
    int polls = 300;
    weir_run_options options = {sizeof options, .interrupted = after_some_polls, .user = &polls};
    CHECK_FAILS(run_for_ever(&test, &options), WEIR_CANCELLED, "interrupted");
    check_doubling(&test);
    weir_plan_info *plan;
    CHECK_OK(weir_model_prepare(test.model, &FLOATS(3, 2), 1, &plan));
    CHECK_EQ(plan->output_shapes[0].dims[0], -1);
    CHECK_EQ(plan->output_shapes[0].dims[1], 2);
    weir_plan_info_free(plan);
    weir_model_release(test.model);
    finish_engine(test.engine);
}

typedef struct closing {
    doubling test;
    sem_t looping;
    weir_status status;
} closing;

static int announce(void *user) {
    sem_post(&((closing *)user)->looping);
    return 0;
}

static void *loop_until_closed(void *user) {
    closing *state = user;
    weir_run_options options = {sizeof options, .interrupted = announce, .user = state};
    state->status = run_for_ever(&state->test, &options);
    return NULL;
}

TEST(stages, closing_the_engine_ends_an_endless_loop) {
    closing state = {.test = begin_doubling(THE_CPU, 7)};
    sem_init(&state.looping, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, loop_until_closed, &state);
    for (int i = 0; i < 20; i++) sem_wait(&state.looping);
    CHECK_OK(weir_engine_close(state.test.engine, WEIR_CLOSE_DRAIN, NULL));
    pthread_join(thread, NULL);
    CHECK_EQ(state.status, WEIR_CLOSED);
    weir_model_release(state.test.model);
    weir_engine_destroy(state.test.engine);
}

enum { LAYERS = 4, WIDTH = 8 };

/* Each layer attends from one row to all of "x", a cache that "y" lengthens by that row. */
static const char *write_decoder(void) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "x", WEIR_FLOAT32, "length,8");
    onnx_write_node(&model, "Transpose", "x", "keys", NULL);
    onnx_write_node(&model, "ReduceMax", "x", "h0", "axes=[0]");
    for (int i = 0; i < LAYERS; i++) {
        char inputs[32], output[32];
        snprintf(output, sizeof output, "w%d", i);
        onnx_write_random(&model, output, "8,8", -1, 1);
        snprintf(inputs, sizeof inputs, "h%d,w%d", i, i);
        snprintf(output, sizeof output, "q%d", i);
        onnx_write_node(&model, "MatMul", inputs, output, NULL);
        snprintf(inputs, sizeof inputs, "q%d,keys", i);
        snprintf(output, sizeof output, "s%d", i);
        onnx_write_node(&model, "MatMul", inputs, output, NULL);
        snprintf(inputs, sizeof inputs, "s%d,x", i);
        snprintf(output, sizeof output, "h%d", i + 1);
        onnx_write_node(&model, "MatMul", inputs, output, NULL);
    }
    onnx_write_node(&model, "Tanh", "h4", "row", NULL);
    onnx_write_node(&model, "Concat", "x,row", "y", "axis=0");
    onnx_write_output(&model, "y");
    return onnx_write_end(&model, "decoder.onnx");
}

enum { STEPS = 6 };

static weir_tensor *decode(weir_model *model, weir_tensor *cache, const weir_run_options *options) {
    for (int i = 0; i < STEPS; i++) CHECK_OK(submit(model, cache, options, &cache));
    return cache;
}

TEST(gpu_stages, a_kept_cache_gives_what_one_on_the_host_does) {
    test_require_gpus(1);
    weir_engine *engine = start_engine(NULL);
    weir_model *model = load_model(engine, write_decoder(), GPU(0));
    weir_tensor *kept = decode(model, random_floats(engine, FLOATS(1, WIDTH), 1), KEEP("y"));
    weir_tensor *plain = decode(model, random_floats(engine, FLOATS(1, WIDTH), 1), NULL);
    weir_device device;
    CHECK_OK(weir_tensor_device(kept, &device));
    CHECK_EQ(device.kind, WEIR_CUDA);

    /* A view of it is neither aligned nor in order. */
    weir_tensor *views[2], *results[2];
    float values[2][(STEPS + 1) * WIDTH];
    for (int i = 0; i < 2; i++) {
        CHECK_OK(weir_tensor_slice(i ? plain : kept, 0, STEPS, STEPS, -1, &views[i]));
        CHECK_OK(submit(model, views[i], NULL, &results[i]));
        CHECK_OK(weir_tensor_read(results[i], values[i], sizeof values[i]));
    }
    for (int i = 0; i < (STEPS + 1) * WIDTH; i++) CHECK(fabsf(values[0][i] - values[1][i]) < 1e-5F);
    weir_tensor *y;
    CHECK_FAILS(submit(model, kept, KEEP("z"), &y), WEIR_INVALID_ARGUMENT, "no output \"z\"");
    RELEASE(plain, results[0], results[1]);
    weir_model_release(model);
    finish_engine(engine);
}

TEST(sim_stages, a_kept_cache_is_never_copied) {
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    weir_engine *engine = start_engine(NULL);
    weir_model *model = load_model(engine, write_decoder(), GPU(0));
    weir_tensor *cache = decode(model, random_floats(engine, FLOATS(1, WIDTH), 1), KEEP("y"));
    CHECK_OK(weir_engine_wait(engine));
    uint64_t before = sim->bytes_copied();
    CHECK(before > 0);
    cache = decode(model, cache, KEEP("y"));
    CHECK_OK(weir_engine_wait(engine));
    CHECK_EQ(sim->bytes_copied() - before,
             STEPS * (4 + 256)); /* The status word: up, and padded down. */
    RELEASE(cache);
    weir_model_release(model);
    finish_engine(engine);
}

TEST(gpu_stages, a_bad_index_poisons_a_kept_output) {
    test_require_gpus(1);
    onnx_writer writer = onnx_write_begin(17);
    onnx_write_input(&writer, "x", WEIR_INT64, "1");
    onnx_write_int64s(&writer, "next", "1,2,7");
    onnx_write_node(&writer, "Gather", "next,x", "y", NULL);
    onnx_write_output(&writer, "y");
    weir_engine *engine = start_engine(NULL);
    weir_model *model = load_model(engine, onnx_write_end(&writer, "chase.onnx"), GPU(0));
    weir_tensor *start =
        tensor_on(engine, THE_CPU, (weir_shape){WEIR_INT64, 1, {1}}, LIST(int64_t, 0));
    weir_tensor *last = decode(model, start, KEEP("y"));
    CHECK_FAILS(weir_var_wait(weir_tensor_var(last)), WEIR_INVALID_ARGUMENT, "out of range");
    CHECK(weir_engine_wait(engine) != WEIR_OK);
    RELEASE(last);
    weir_model_release(model);
    finish_engine(engine);
}

TEST(stages, a_brief_run_needs_no_worker_and_keeps_its_place_in_the_order) {
    onnx_writer writer = onnx_write_begin(17);
    onnx_write_input(&writer, "x", WEIR_INT64, "1");
    onnx_write_tensor(&writer, "table", WEIR_FLOAT32, "2", LIST(float, 5, 6));
    onnx_write_node(&writer, "Gather", "table,x", "y", NULL);
    onnx_write_output(&writer, "y");
    weir_engine *engine = ENGINE_WITH(.threads = 1, .mode = WEIR_MODE_THREADED);
    weir_model *model = load_model(engine, onnx_write_end(&writer, "brief.onnx"), THE_CPU);
    const weir_shape index = {WEIR_INT64, 1, {1}};
    CHECK_OK(weir_model_prepare(model, &index, 1, NULL));

    weir_tensor *held = tensor_on(engine, THE_CPU, index, LIST(int64_t, 0)), *y[3];
    weir_tensor *good = tensor_on(engine, THE_CPU, index, LIST(int64_t, 1));
    weir_tensor *bad = tensor_on(engine, THE_CPU, index, LIST(int64_t, 2));
    CHECK_OK(weir_engine_wait(engine));
    gate gate;
    gate_init(&gate);
    weir_var *var = weir_tensor_var(held);
    CHECK_OK(weir_push(engine, TASK(.run = wait_at_gate, .user = &gate, WRITES(var))));
    gate_await_task(&gate); /* It holds the only worker. */
    weir_run_options waits = {sizeof waits, .will_wait = true};
    CHECK_OK(submit(model, good, &waits, &y[0]));
    CHECK_OK(weir_var_wait_for(weir_tensor_var(y[0]), 0));
    CHECK_OK(submit(model, bad, &waits, &y[1]));
    CHECK_FAILS(weir_var_wait_for(weir_tensor_var(y[1]), 0), WEIR_INVALID_ARGUMENT, "out of range");
    CHECK_OK(submit(model, held, &waits, &y[2]));
    CHECK_EQ(weir_var_wait_for(weir_tensor_var(y[2]), 0), WEIR_TIMED_OUT);
    gate_open(&gate);
    CHECK_FLOATS(y[0], 6);
    CHECK_FLOATS(y[2], 5);
    CHECK_EQ(weir_engine_wait(engine), WEIR_INVALID_ARGUMENT);
    RELEASE(y[0], y[1], y[2]);
    weir_model_release(model);
    finish_engine(engine);
}

TEST(stages, a_longer_sequence_prepares_only_what_sees_its_length) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_model *model = load_model(engine, write_decoder(), THE_CPU);
    size_t prepared[2];
    for (int i = 0; i < 2; i++) {
        weir_plan_info *plan;
        CHECK_OK(weir_model_prepare(model, &FLOATS(5 + i, WIDTH), 1, &plan));
        CHECK(plan->step_count > 3 * LAYERS);
        prepared[i] = plan->kernels_prepared;
        weir_plan_info_free(plan);
    }
    /* The maximum, the concatenation, and attention's two products, the last also with its tanh. */
    CHECK_EQ(prepared[1], 5);
    CHECK_EQ(prepared[0], prepared[1] + LAYERS);
    weir_model_release(model);
    finish_engine(engine);
}
