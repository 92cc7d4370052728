/* Each request gets its own rows, whatever it shared a batch with. */
#include <string.h>

#include "tests/api/batcher/support.h"
#include "tests/support/graphs.h"

static client clients[48], first;

static void check_as_unbatched(weir_engine *engine, weir_model *model, const client *each) {
    weir_tensor *ids, *outputs[2];
    void *data;
    CHECK_OK(weir_tensor_create(engine, &each->input.shape, &ids));
    CHECK_OK(weir_tensor_data(ids, &data));
    if (each->input.bytes) memcpy(data, each->input.data, each->input.bytes);
    CHECK_OK(weir_model_run(model, &(weir_input){"ids", ids}, 1, outputs, 2));
    for (size_t i = 0; i < each->response->output_count; i++) {
        const weir_host_data *batched = &each->response->outputs[i];
        CHECK_OK(weir_tensor_data(outputs[strcmp(batched->name, "pooled") == 0], &data));
        CHECK(!batched->bytes || memcmp(data, batched->data, batched->bytes) == 0);
    }
    RELEASE(ids, outputs[0], outputs[1]);
}

static void check_random_traffic(weir_engine *engine, weir_device one, weir_device other,
                                 uint64_t seeds) {
    static const char *const names[] = {"pooled", "tokens"};
    weir_model *models[] = {load_model(engine, write_encoder(), one),
                            load_model(engine, write_encoder(), other)};
    /* The simulated GPU is slow, so it gets fewer shapes and fewer lone runs. */
    int64_t step = one.kind == WEIR_CPU ? 1 : 4;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        test_note("seed %d", (int)seed);
        test_random random = {seed};
        weir_batcher_options options = {
            sizeof options, (int)random_int(&random, 6, 16),
            (int[]){4},     (size_t)random_int(&random, 0, 1),
            AN_HOUR_US,     .batches_in_flight = (int)random_int(&random, 0, 3)};
        options.padding = &blank_padding;
        options.padding_count = seed % 3 != 0;
        options.buckets = (int64_t[]){3, 10};
        options.bucket_count = seed % 3 == 2 ? 2 : 0;
        weir_batcher *batcher;
        CHECK_OK(weir_batcher_create(models, 2, &options, &batcher));
        uint64_t rows = 0;
        for (client *each = clients; each < clients + 48; each++) {
            int64_t length = random_int(&random, 0, 12 / step) * step;
            prepare(each, random_int(&random, 1, 3), length);
            each->request.outputs = names;
            each->request.output_count = (size_t)random_int(&random, 0, 2);
            rows += (uint64_t)each->input.shape.dims[0];
            CHECK_OK(send_to(batcher, each));
        }
        CHECK_OK(weir_batcher_close(batcher, WEIR_CLOSE_DRAIN, INFINITY));
        for (client *each = clients; each < clients + 48; each++) {
            int64_t index = each - clients;
            if (index % step == 0) check_as_unbatched(engine, models[index / step % 2], each);
            CHECK(expect_encoded(each) <= (size_t)options.max_batch_size);
        }
        weir_batcher_stats stats = stats_of(batcher);
        CHECK(stats.success.count == 48 && stats.rows == rows && stats.executions < 40);
        weir_batcher_release(batcher);
    }
    weir_model_release(models[0]);
    weir_model_release(models[1]);
    finish_engine(engine);
}

TEST(batcher, random_traffic_gets_its_own_answers) {
    check_random_traffic(ENGINE_WITH(.threads = MODEL_THREADS), THE_CPU, THE_CPU, 6);
}

TEST(batcher, works_in_the_debugging_modes) {
    check_random_traffic(ENGINE_WITH(.mode = WEIR_MODE_SERIAL), THE_CPU, THE_CPU, 1);
    check_random_traffic(ENGINE_WITH(.mode = WEIR_MODE_SHUFFLE), THE_CPU, THE_CPU, 1);
}

TEST(gpu_batcher, random_traffic_on_two_gpus_gets_its_own_answers) {
    test_require_gpus(2);
    check_random_traffic(ENGINE_WITH(.threads = MODEL_THREADS), GPU(0), GPU(1), 2);
}

/* Triton's report 8156. */
TEST(batcher, alternating_lengths_still_batch) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    for (size_t pads = 0; pads < 2; pads++) {
        weir_batcher *batcher = start_encoder(
            engine, THE_CPU,
            OPTIONS(32, .queue_delay_us = AN_HOUR_US, .padding = &blank_padding,
                    .padding_count = pads, .buckets = (int64_t[]){32}, .bucket_count = pads));
        for (int i = 0; i < 32; i++)
            CHECK_OK(send_to(batcher, prepare(&clients[i], 1, i % 2 ? 20 : 16)));
        weir_batcher_release(batcher);
        for (int i = 0; i < 32; i++) CHECK_EQ(expect_encoded(&clients[i]), pads ? 32 : 16);
    }
    finish_engine(engine);
}

/* Triton's report 2136. */
TEST_ON_DEVICES(batcher, a_small_batch_between_large_ones) {
    weir_batcher *batcher = start_encoder(engine, device, OPTIONS(10, .batches_in_flight = 1));
    gate gate;
    plug(batcher, &first, &gate);
    for (int i = 0; i < 3; i++)
        CHECK_OK(send_to(batcher, prepare(&clients[i], i == 1 ? 2 : 10, 7)));
    gate_open(&gate);
    expect_encoded(&first);
    for (int i = 0; i < 3; i++) CHECK_EQ(expect_encoded(&clients[i]), i == 1 ? 2 : 10);

    weir_batch_stats sizes[10];
    size_t count;
    CHECK_OK(weir_batcher_get_batch_stats(batcher, sizes, 10, &count));
    CHECK(count == 3 && sizes[1].batch_size == 2 && sizes[1].count == 1);
    CHECK(sizes[2].batch_size == 10 && sizes[2].count == 2 && sizes[2].compute_infer_ns > 0);
    weir_batcher_stats stats = stats_of(batcher);
    CHECK(stats.rows == 23 && stats.executions == 4 && stats.last_inference_ms > 0);
    CHECK_EQ(stats.success.ns, stats.queue.ns + stats.compute_input.ns + stats.compute_infer.ns +
                                   stats.compute_output.ns);
    weir_batcher_release(batcher);
}

TEST_ON_DEVICES(batcher, a_bad_request_fails_alone) {
    weir_batcher *batcher =
        start_encoder(engine, device, OPTIONS(11, .queue_delay_us = AN_HOUR_US));
    for (int i = 0; i < 11; i++) {
        prepare(&clients[i], 1, 3);
        if (i == 6) set_id(&clients[i], 1, VOCABULARY);
        CHECK_OK(send_to(batcher, &clients[i]));
    }
    for (int i = 0; i < 11; i++) {
        if (i != 6) expect_encoded(&clients[i]);
    }
    expect_failure(&clients[6], WEIR_INVALID_ARGUMENT, "is out of range");
    weir_batcher_stats stats = stats_of(batcher);
    CHECK(stats.success.count == 10 && stats.failure.count == 1 && stats.backend_failures == 1);
    weir_batcher_release(batcher);
}

/* Takes "ids" too. Its constants are "zero", "one" and "flat". */
static weir_model *load_node(weir_engine *engine, const char *type, const char *inputs,
                             const char *attributes) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "ids", WEIR_INT64, "n,length");
    onnx_write_int64s(&model, "zero", "0");
    onnx_write_int64s(&model, "flat", "-1");
    onnx_write_int64s(&model, "rows_of_32", "-1,32");
    onnx_write_node(&model, "Transpose", "ids", "turned", NULL);
    onnx_write_node(&model, type, inputs, "mixed", attributes);
    onnx_write_output(&model, "mixed");
    return load_model(engine, onnx_write_end(&model, "node.onnx"), THE_CPU);
}

/* Triton's report 5334. */
TEST(batcher, refuses_outputs_that_do_not_follow_the_batch) {
    static const char *const nodes[][3] = {
        {"ReduceSum", "ids,zero", "keepdims=1"},
        {"ReduceSum", "ids,zero", "keepdims=0"},
        {"ReduceSum", "ids", "keepdims=0"},
        {"Identity", "turned"},
        {"MatMul", "ids,turned"},
        {"Reshape", "ids,flat"},
        {"Concat", "ids,ids", "axis=0"},
        {"NonZero", "ids"},
    };
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++) {
        test_note("node %zu", i);
        weir_model *model = load_node(engine, nodes[i][0], nodes[i][1], nodes[i][2]);
        weir_batcher *batcher;
        CHECK_FAILS(weir_batcher_create(&model, 1, OPTIONS(8), &batcher), WEIR_INVALID_ARGUMENT,
                    "output \"mixed\" does not follow the batch axis");
        batcher = batcher_of(model, NULL);
        CHECK_OK(send_to(batcher, prepare(&first, 3, 2)));
        sem_wait(&first.answered);
        CHECK_EQ(first.response->status, WEIR_OK);
        weir_response_release(first.response);
        weir_batcher_release(batcher);
    }
    finish_engine(engine);
}

/* It follows the batch at one length only, which is the one that a new batcher tries. */
TEST(batcher, checks_the_outputs_of_each_run) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = batcher_of(load_node(engine, "Reshape", "ids,rows_of_32", NULL),
                                       OPTIONS(2, .queue_delay_us = AN_HOUR_US));
    for (int i = 0; i < 2; i++) CHECK_OK(send_to(batcher, prepare(&clients[i], 1, 64)));
    for (int i = 0; i < 2; i++) {
        expect_failure(&clients[i], WEIR_FAILED, "output \"mixed\" has 2 rows for a batch of 1");
    }
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST(batcher, refuses_bad_options) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_model *models[] = {load_model(engine, write_encoder(), THE_CPU),
                            load_node(engine, "Concat", "ids,ids", "axis=1")};
#define PAD(...) .padding = &(weir_padded_axis){.name = __VA_ARGS__}, .padding_count = 1
    const struct {
        const weir_batcher_options *options;
        const char *cause;
    } cases[] = {
        {OPTIONS(-1), "max_batch_size is -1"},
        {OPTIONS(4, (int[]){5}, 1), "a preferred size is 5"},
        {OPTIONS(4, .priority_levels = 2, .default_priority = 3), "default_priority is 3"},
        {OPTIONS(0, PADDED), "need a max_batch_size"},
        {OPTIONS(4, PADDED, .buckets = (int64_t[]){8, 8}, .bucket_count = 2), "and rise"},
        {OPTIONS(4, PAD("nope", 1)), "no input or output \"nope\""},
        {OPTIONS(4, PAD("ids", 0)), "axis 0 is the batch"},
        {OPTIONS(4, PAD("ids", 1, 0.5)), "cannot be padded with 0.5"},
        {OPTIONS(4, PAD("pooled", 1)), "fixed at 4"},
    };
    weir_batcher *batcher;
    const weir_status wrong = WEIR_INVALID_ARGUMENT;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_FAILS(weir_batcher_create(models, 1, cases[i].options, &batcher), wrong,
                    cases[i].cause);
    }
    CHECK_FAILS(weir_batcher_create(models, 2, NULL, &batcher), wrong, "not the same model");
    CHECK_FAILS(weir_batcher_create(models + 1, 1, OPTIONS(4, PADDED), &batcher), wrong,
                "axis 1 of output \"mixed\" may grow with the padding");
    weir_model_release(models[0]);
    weir_model_release(models[1]);
    finish_engine(engine);
}

TEST(batcher, refuses_bad_requests_at_once) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = start_encoder(engine, THE_CPU, OPTIONS(4));
    const weir_status wrong = WEIR_INVALID_ARGUMENT;
    CHECK_FAILS(send_to(batcher, prepare(&first, 5, 2)), wrong, "is 5, but the model takes 1 to 4");
    CHECK_FAILS(send_to(batcher, prepare(&first, 0, 2)), wrong, "batch size is 0");
    prepare(&first, 1, 2)->input.name = "di";
    CHECK_FAILS(send_to(batcher, &first), wrong, "no input \"di\"");
    prepare(&first, 1, 2)->input.shape.dtype = WEIR_FLOAT64;
    CHECK_FAILS(send_to(batcher, &first), wrong, "convert it to int64");
    prepare(&first, 1, 2)->input.bytes--;
    CHECK_FAILS(send_to(batcher, &first), wrong, "has 15 bytes, but its shape takes 16");
    prepare(&first, 1, 2)->request.input_count = 0;
    CHECK_FAILS(send_to(batcher, &first), wrong, "\"ids\" is missing");
    prepare(&first, 1, 2)->request.outputs = (const char *[]){"pooled", "tokens", "pooled", "x"};
    first.request.output_count = 4;
    CHECK_FAILS(send_to(batcher, &first), wrong, "\"pooled\" is asked for twice");
    CHECK(stats_of(batcher).invalid == 7 && first.answers == 0 && first.ticket == 0);
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST_ON_DEVICES(batcher, warming_up_builds_the_plan_and_counts_for_nothing) {
    weir_model *model = load_model(engine, write_encoder(), device);
    weir_batcher *batcher;
    CHECK_OK(weir_batcher_create(&model, 1, OPTIONS(4), &batcher));
    weir_host_data zeros = {"ids", .shape = {WEIR_INT64, 2, {4, 9}}};
    CHECK_OK(weir_batcher_warm_up(batcher, &zeros, 1));
    weir_plan_info *plan;
    CHECK_OK(weir_model_prepare(model, &(weir_shape){WEIR_INT64, 2, {1, 1}}, 1, &plan));
    CHECK_EQ(plan->plans_built, 2);
    weir_plan_info_free(plan);
    set_id(prepare(&first, 1, 2), 0, VOCABULARY);
    CHECK_FAILS(weir_batcher_warm_up(batcher, &first.input, 1), WEIR_INVALID_ARGUMENT,
                "is out of range");
    CHECK(stats_of(batcher).executions == 0 && stats_of(batcher).failure.count == 0);
    weir_batcher_release(batcher);
    weir_model_release(model);
}
