/* Closing, endless loops, lost devices, exit and fork. */
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/api/batcher/support.h"
#include "tests/simgpu/simgpu.h"

#define ILLEGAL_ADDRESS 700 /* A CUresult. */

static client clients[8], first;

TEST(batcher_endings, a_close_can_time_out_and_then_cancel) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = start_encoder(engine, THE_CPU, OPTIONS(4));
    gate seat;
    plug(batcher, &first, &seat);
    CHECK_OK(send_to(batcher, prepare(&clients[0], 1, 2)));
    CHECK_OK(weir_batcher_check(batcher));
    CHECK_FAILS(weir_batcher_close(batcher, WEIR_CLOSE_DRAIN, 0.001), WEIR_TIMED_OUT, "2 requests");
    CHECK_FAILS(weir_batcher_check(batcher), WEIR_CLOSED, "closed");
    CHECK_FAILS(send_to(batcher, prepare(&clients[1], 1, 2)), WEIR_CLOSED, "closed");
    CHECK_FAILS(weir_batcher_close(batcher, WEIR_CLOSE_CANCEL, 0), WEIR_TIMED_OUT, "");
    expect_failure(&clients[0], WEIR_CANCELLED, "as the batcher closed");
    gate_open(&seat);
    CHECK_OK(weir_batcher_close(batcher, WEIR_CLOSE_CANCEL, INFINITY));
    CHECK_EQ(first.answers, 1);
    expect_encoded(&first);
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST(batcher_endings, the_engines_close_ends_a_queue_delay_and_responses_outlast_it) {
    for (int cancels = 0; cancels < 2; cancels++) {
        weir_engine *engine = ENGINE_WITH(.threads = 1);
        weir_batcher *batcher =
            start_encoder(engine, THE_CPU, OPTIONS(4, .queue_delay_us = AN_HOUR_US));
        CHECK_OK(send_to(batcher, prepare(&first, 1, 2)));
        weir_leaks leaks = {.struct_size = sizeof leaks};
        CHECK_OK(weir_engine_close(engine, cancels ? WEIR_CLOSE_CANCEL : WEIR_CLOSE_DRAIN, &leaks));
        CHECK(leaks.handles > 0 && first.answers == 1);
        weir_engine_destroy(engine);
        CHECK_FAILS(send_to(batcher, prepare(&clients[0], 1, 2)), WEIR_CLOSED, "shut down");
        CHECK_OK(weir_batcher_close(batcher, WEIR_CLOSE_DRAIN, INFINITY));
        weir_batcher_release(batcher);
        if (cancels) {
            expect_failure(&first, WEIR_CANCELLED, "as the engine closed");
        } else {
            expect_encoded(&first);
        }
    }
}

TEST(batcher_endings, a_model_of_a_closed_engine_is_refused) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_model *model = load_model(engine, write_encoder(), THE_CPU);
    weir_engine_destroy(engine);
    weir_batcher *batcher;
    CHECK_FAILS(weir_batcher_create(&model, 1, NULL, &batcher), WEIR_CLOSED, "shut down");
    weir_model_release(model);
}

/* Zeros never reach the doubling loop's limit. */
static void send_to_loop(weir_batcher *batcher, client *self, bool ends, uint64_t timeout_us) {
    static const float zeros[2], ones[] = {1, 1};
    prepare(self, 1, 1)->input = (weir_host_data){"x", FLOATS(1, 2), ends ? ones : zeros, 8};
    self->request.timeout_us = timeout_us;
    CHECK_OK(send_to(batcher, self));
    while (stats_of(batcher).pending) sched_yield();
}

TEST(batcher_endings, an_endless_loop_is_ended_by_a_deadline_a_cancel_or_a_close) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = batcher_of(load_model(engine, write_doubling_loop(7), THE_CPU), NULL);
    send_to_loop(batcher, &first, false, 20000);
    expect_failure(&first, WEIR_TIMED_OUT, "timeout");
    send_to_loop(batcher, &first, false, 0);
    weir_batcher_cancel(batcher, first.ticket);
    expect_failure(&first, WEIR_CANCELLED, "cancelled");
    send_to_loop(batcher, &first, true, 0);
    sem_wait(&first.answered);
    CHECK_EQ(first.response->status, WEIR_OK);
    CHECK_NEAR(*(const float *)first.response->outputs[0].data, 4, 0);
    weir_response_release(first.response);
    send_to_loop(batcher, &first, false, 0);
    CHECK_OK(weir_batcher_close(batcher, WEIR_CLOSE_CANCEL, INFINITY));
    expect_failure(&first, WEIR_CANCELLED, "as the batcher closed");
    weir_batcher_release(batcher);
    finish_engine(engine);
}

/* Triton's report 3627. */
TEST(sim_batcher, a_fault_fails_what_waits_and_the_health_check) {
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = start_encoder(engine, GPU(0), OPTIONS(2, .batches_in_flight = 1));
    gate seat;
    plug(batcher, &first, &seat);
    for (int i = 0; i < 6; i++) CHECK_OK(send_to(batcher, prepare(&clients[i], 1, 2)));
    CHECK_OK(weir_batcher_check(batcher));
    sim->fault_launch(1, ILLEGAL_ADDRESS);
    gate_open(&seat);
    expect_encoded(&first);
    for (int i = 0; i < 6; i++) expect_failure(&clients[i], WEIR_DEVICE_FAULT, "cuda:0");
    CHECK_FAILS(weir_batcher_check(batcher), WEIR_DEVICE_FAULT, "cuda:0");
    CHECK_FAILS(send_to(batcher, prepare(&first, 1, 2)), WEIR_DEVICE_FAULT, "cuda:0");
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST(sim_batcher, both_gpus_work_and_one_goes_on_when_the_other_is_lost) {
    test_require_gpus(2);
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_model *models[2];
    for (int i = 0; i < 2; i++) models[i] = load_model(engine, write_encoder(), GPU(i));
    weir_batcher *batcher;
    CHECK_OK(weir_batcher_create(models, 2, OPTIONS(2, .batches_in_flight = 1), &batcher));
    gate seats[2];
    for (int i = 0; i < 2; i++) plug(batcher, &clients[i], &seats[i]);
    for (int i = 0; i < 2; i++) {
        weir_memory_stats memory = {.struct_size = sizeof memory};
        CHECK_OK(weir_engine_memory(engine, GPU(i), &memory));
        CHECK(memory.used_bytes > 0);
        gate_open(&seats[i]);
        expect_encoded(&clients[i]);
        weir_model_release(models[i]);
    }
    CHECK(sim->kill_context(0, ILLEGAL_ADDRESS));
    for (int i = 0; i < 8; i++) CHECK_OK(send_to(batcher, prepare(&clients[i], 1, 2)));
    for (int i = 0; i < 8; i++) expect_encoded(&clients[i]);
    CHECK_FAILS(weir_batcher_check(batcher), WEIR_DEVICE_FAULT, "cuda:0");
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST(batcher_endings, a_forked_child_is_refused_and_the_parent_goes_on) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher =
        start_encoder(engine, THE_CPU, OPTIONS(2, .queue_delay_us = AN_HOUR_US));
    CHECK_OK(send_to(batcher, prepare(&first, 1, 2)));
    prepare(&clients[0], 1, 2);
    pid_t child = fork();
    if (child == 0) {
        bool refused = send_to(batcher, &clients[0]) == WEIR_CLOSED &&
                       weir_batcher_close(batcher, WEIR_CLOSE_DRAIN, INFINITY) == WEIR_CLOSED;
        weir_batcher_cancel(batcher, first.ticket);
        weir_batcher_release(batcher);
        _exit(refused && first.answers == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK_OK(send_to(batcher, &clients[0]));
    CHECK(expect_encoded(&first) == 2 && expect_encoded(&clients[0]) == 2);
    weir_batcher_release(batcher);
    finish_engine(engine);
}
