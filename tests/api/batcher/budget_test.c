/* A model's memory budget. */
#include "memory/block_pool.h"
#include "memory/poison.h"
#include "tests/api/batcher/support.h"
#include "tests/support/graphs.h"

#define BUDGET 6000

static client clients[4];

static size_t used_bytes(weir_engine *engine, weir_device device) {
    CHECK_OK(weir_engine_wait(engine));
    weir_memory_stats memory = {.struct_size = sizeof memory};
    CHECK_OK(weir_engine_memory(engine, device, &memory));
    return memory.used_bytes;
}

static weir_status load_within(weir_engine *engine, weir_device device, size_t budget,
                               weir_model **out) {
    weir_model_options options = {sizeof options, device, .slots = 8, .memory_budget = budget};
    return weir_model_load(engine, write_encoder(), &options, out);
}

/* Triton's report 3565. */
TEST_ON_DEVICES(budget, a_request_beyond_it_fails_alone_and_both_models_go_on) {
    weir_model *model;
    CHECK_FAILS(load_within(engine, device, 100, &model), WEIR_NO_MEMORY, "budget is 100");
    CHECK_OK(load_within(engine, device, BUDGET, &model));
    weir_batcher *tight = batcher_of(model, OPTIONS(8, .queue_delay_us = AN_HOUR_US));
    weir_batcher *loose = start_encoder(engine, device, OPTIONS(8));
    const int64_t rows[] = {1, 6, 1};
    for (int i = 0; i < 3; i++) CHECK_OK(send_to(tight, prepare(&clients[i], rows[i], 42)));
    CHECK_OK(send_to(loose, prepare(&clients[3], 6, 42)));
    expect_failure(&clients[1], WEIR_NO_MEMORY,
                   "of weights, but the model's memory budget is 6000");
    expect_encoded(&clients[0]);
    expect_encoded(&clients[2]);
    expect_encoded(&clients[3]);
    weir_batcher_release(tight);
    weir_batcher_release(loose);
    CHECK_EQ(used_bytes(engine, device), 0);
}

/* Eight runs are queued behind a held input, so that each would take a slot and an arena of 2 KiB.
 */
static size_t kept_after_eight_runs(weir_engine *engine, size_t budget) {
    onnx_writer writer = onnx_write_begin(17);
    onnx_write_input(&writer, "x", WEIR_FLOAT32, "n");
    onnx_write_node(&writer, "Neg", "x", "temporary", NULL);
    onnx_write_node(&writer, "ReduceSum", "temporary", "y", NULL);
    onnx_write_output(&writer, "y");
    weir_model *model;
    weir_model_options options = {sizeof options, .slots = 8, .memory_budget = budget};
    CHECK_OK(weir_model_load(engine, onnx_write_end(&writer, "sum.onnx"), &options, &model));
    static float zeros[512];
    weir_tensor *x, *y;
    CHECK_OK(weir_tensor_wrap(engine, &FLOATS(512), zeros, NULL, NULL, &x));
    gate held;
    gate_init(&held);
    weir_var *var = weir_tensor_var(x);
    CHECK_OK(weir_push(engine, TASK(.run = wait_at_gate, .user = &held, WRITES(var))));
    for (int i = 0; i < 8; i++) {
        CHECK_OK(weir_model_submit(model, &(weir_input){"x", x}, 1, &y, 1));
        weir_tensor_release(y);
    }
    gate_open(&held);
    weir_tensor_release(x);
    size_t kept = used_bytes(engine, THE_CPU), reported;
    CHECK_OK(weir_model_memory(model, &reported));
    /* Under a sanitizer the pool also counts each arena's red zone. */
    size_t arenas = reported / sizeof zeros;
    CHECK_EQ(reported + arenas * (host_red_zone() ? BLOCK_ALIGNMENT : 0), kept);
    weir_model_release(model);
    return kept;
}

TEST(budget, runs_that_do_not_fit_side_by_side_take_turns) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    CHECK(kept_after_eight_runs(engine, BUDGET) <= BUDGET);
    CHECK(kept_after_eight_runs(engine, 0) > BUDGET);
    finish_engine(engine);
}
