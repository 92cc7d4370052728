/* Several GPUs in one process. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/engine/collective/support.h"
#include "tests/simgpu/simgpu.h"

/* The simulation reads this as it loads, which is in the test's own process under ctest. */
static void require_gpus(int count) {
    setenv("SIMGPU_DEVICES", count > 4 ? "16" : "4", 0);
    test_require_gpus(count);
}

static void check_cases(size_t gpus, weir_engine_mode mode, uint64_t seed, int count) {
    weir_engine *engine = ENGINE_WITH(.mode = mode, .seed = seed);
    weir_communicator *communicator = communicator_of(engine, gpus, 0);
    CHECK_OK(check_collective_cases(engine, communicator, seed, count, 100));
    weir_communicator_release(communicator);
    finish_engine(engine);
}

TEST(gpu_collectives, match_plain_arithmetic_on_one_gpu) {
    require_gpus(1);
    check_cases(1, WEIR_MODE_THREADED, 0, 52);
}

TEST(gpu_collectives, match_plain_arithmetic_on_two_gpus) {
    require_gpus(2);
    check_cases(2, WEIR_MODE_THREADED, 52, 52);
    check_cases(2, WEIR_MODE_SERIAL, 200, 12);
}

TEST(gpu_collectives, match_plain_arithmetic_on_four_gpus) {
    require_gpus(4);
    check_cases(4, WEIR_MODE_THREADED, 104, 26);
}

TEST(sim_collectives, match_plain_arithmetic_in_seeded_orders) {
    require_gpus(2);
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    for (uint64_t seed = 1; seed <= 4; seed++) {
        uint64_t outer = sim->set_seed(seed);
        check_cases(2, seed % 2 ? WEIR_MODE_SHUFFLE : WEIR_MODE_THREADED, 100 * seed, 24);
        sim->set_seed(outer);
    }
}

typedef struct pair {
    weir_engine *engine;
    weir_communicator *communicator;
    weir_tensor *first[2], *second[2];
} pair;

static pair start_pair(double timeout) {
    require_gpus(2);
    pair made = {.engine = ENGINE_WITH(.mode = WEIR_MODE_THREADED)};
    made.communicator = communicator_of(made.engine, 2, timeout);
    for (int i = 0; i < 2; i++) {
        made.first[i] = tensor_on(made.engine, GPU(i), FLOATS(1), LIST(float, 1 + i));
        made.second[i] = tensor_on(made.engine, GPU(i), FLOATS(1), LIST(float, 10 + 10 * i));
    }
    CHECK_OK(weir_engine_wait(made.engine));
    return made;
}

static void push_both(pair *both, weir_communicator *for_second) {
    CHECK_OK(weir_push_collective(both->communicator,
                                  COLLECTIVE(.inputs = both->first, .name = "first sum")));
    CHECK_OK(
        weir_push_collective(for_second, COLLECTIVE(.inputs = both->second, .name = "second sum")));
}

static void release_pair(pair *both) {
    RELEASE(both->first[0], both->first[1], both->second[0], both->second[1]);
    weir_communicator_release(both->communicator);
}

static void finish_pair(pair *both) {
    release_pair(both);
    finish_engine(both->engine);
}

static void check_poisoned(weir_tensor *const *tensors, weir_status status, const char *message) {
    for (int i = 0; i < 2; i++) {
        CHECK_FAILS(weir_var_wait(weir_tensor_var(tensors[i])), status, message);
    }
}

/* The second is ready first, on one rank or on both, and may be another communicator's. */
TEST(gpu_collectives, are_issued_in_push_order) {
    for (int shared = 0; shared < 2; shared++) {
        pair both = start_pair(0);
        weir_communicator *other = shared ? weir_communicator_retain(both.communicator)
                                          : communicator_of(both.engine, 2, 0);
        gate gate;
        hold_at_gate(both.engine, both.first[1], &gate);
        push_both(&both, other);
        weir_communicator_release(other);
        for (int i = 0; i < 2; i++) {
            CHECK_EQ(weir_var_wait_for(weir_tensor_var(both.second[i]), 0.02), WEIR_TIMED_OUT);
        }
        gate_open(&gate);
        for (int i = 0; i < 2; i++) {
            CHECK_FLOATS(both.first[i], 3);
            CHECK_FLOATS(both.second[i], 30);
        }
        finish_pair(&both);
    }
}

TEST(gpu_collectives, one_that_waits_holds_up_no_other_work) {
    pair both = start_pair(0);
    gate gate;
    hold_at_gate(both.engine, both.first[1], &gate);
    CHECK_OK(weir_push_collective(both.communicator, COLLECTIVE(.inputs = both.first)));
    for (int i = 0; i < 4; i++) {
        weir_var *var = weir_tensor_var(both.second[0]);
        CHECK_OK(weir_push(both.engine, TASK(.run = do_nothing, WRITES(var), .device = GPU(0),
                                             .lane = (weir_lane)(i % 2))));
    }
    CHECK_FLOATS(both.second[0], 10);
    gate_open(&gate);
    CHECK_FLOATS(both.first[0], 3);
    finish_pair(&both);
}

TEST(gpu_collectives, a_failed_input_aborts_every_rank) {
    pair both = start_pair(0);
    weir_var *var = weir_tensor_var(both.first[1]);
    CHECK_OK(weir_push(both.engine, TASK(.run = fail_with, .user = "no gradient", WRITES(var),
                                         .name = "backward", .device = GPU(1))));
    push_both(&both, both.communicator);
    check_poisoned(both.first, WEIR_FAILED, "backward: no gradient");
    check_poisoned(both.second, WEIR_FAILED,
                   "second sum: the communicator was aborted: rank 1 could not start first sum");
    weir_communicator *fresh = communicator_of(both.engine, 2, 0);
    CHECK_OK(check_collective_cases(both.engine, fresh, 0, 4, 10));
    weir_communicator_release(fresh);
    finish_pair(&both);
}

TEST(gpu_collectives, a_cancelled_one_aborts_every_rank) {
    pair both = start_pair(0);
    gate gate;
    hold_at_gate(both.engine, both.first[1], &gate);
    push_both(&both, both.communicator);
    CHECK_OK(weir_var_cancel(weir_tensor_var(both.first[0])));
    CHECK_FAILS(weir_var_wait(weir_tensor_var(both.first[0])), WEIR_CANCELLED, "first sum: cancel");
    gate_open(&gate);
    check_poisoned(both.second, WEIR_CANCELLED, "aborted");
    finish_pair(&both);
}

/* A real NCCL would need longer than this to start. */
TEST(sim_collectives, a_rank_whose_input_never_comes_times_out) {
    require_gpus(2);
    test_require_simgpu(SIMGPU_CONTROLS);
    pair both = start_pair(0.2);
    gate gate;
    hold_at_gate(both.engine, both.first[1], &gate);
    push_both(&both, both.communicator);
    CHECK_FAILS(weir_var_wait(weir_tensor_var(both.first[0])), WEIR_FAILED,
                "first sum: timed out after 0.2 s of waiting for this process's other ranks");
    gate_open(&gate);
    check_poisoned(both.second, WEIR_FAILED, "aborted: first sum: timed out");
    finish_pair(&both);
}

/* Rank 1 falls silent in its second collective. */
static pair start_dying_pair(double timeout, const char *abort_ms, const char *stuck) {
    require_gpus(2);
    test_require_simgpu(SIMGPU_CONTROLS);
    const char *const names[] = {"SIMGPU_NCCL_DEAD_RANK", "SIMGPU_NCCL_DEAD_FROM",
                                 "SIMGPU_NCCL_ABORT_MS", "SIMGPU_NCCL_ABORT_STUCK"};
    const char *const values[] = {"1", "2", abort_ms, stuck};
    for (int i = 0; i < 4; i++) setenv(names[i], values[i], 1);
    pair both = start_pair(timeout);
    for (int i = 0; i < 4; i++) unsetenv(names[i]);
    push_both(&both, both.communicator);
    return both;
}

TEST(sim_collectives, a_dead_rank_fails_the_others_and_nothing_runs_on_its_garbage) {
    pair both = start_dying_pair(0.5, "0", "0");
    atomic_int updates = 0;
    weir_var *var = weir_tensor_var(both.second[0]);
    CHECK_OK(weir_push(both.engine,
                       TASK(.run = count_run, .user = &updates, READS(var), .device = GPU(0))));
    CHECK_FLOATS(both.first[0], 3);
    check_poisoned(both.second, WEIR_FAILED, "second sum: timed out after 0.5 s");
    CHECK_OK(weir_engine_check_device(both.engine, GPU(0)));
    finish_pair(&both);
    CHECK_EQ(updates, 0);
}

TEST(sim_collectives, closing_cancels_one_that_is_running) {
    pair both = start_dying_pair(0, "0", "0");
    CHECK_FLOATS(both.first[0], 3);
    release_pair(&both);
    CHECK_FAILS(weir_engine_close_within(both.engine, 0.05, NULL), WEIR_TIMED_OUT, "second sum");
    finish_engine(both.engine);
}

TEST(sim_collectives, closing_keeps_its_deadline_while_an_abort_blocks) {
    pair both = start_dying_pair(0, "1500", "0");
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    CHECK_FLOATS(both.first[0], 3);
    weir_communicator_abort(both.communicator, "out of memory elsewhere");
    check_poisoned(both.second, WEIR_FAILED, "out of memory elsewhere");
    release_pair(&both);
    CHECK_OK(weir_engine_close_within(both.engine, 0.1, NULL));
    weir_engine_destroy(both.engine);
    /* The thread that is left behind keeps NCCL's handles and contexts until its call returns. */
    CHECK_EQ(sim->live(SIMGPU_LIBRARY_HANDLE), 2);
    while (sim->live(SIMGPU_ANY_OBJECT)) usleep(10000);
}

TEST(sim_collectives, take_the_room_of_the_last_four_gpus) {
    require_gpus(13);
    test_require_simgpu(SIMGPU_CONTROLS);
    for (int open = 12; open <= 13; open++) {
        weir_engine *engine = start_engine(NULL);
        for (int i = open - 1; i >= 0; i--) CHECK_OK(weir_engine_check_device(engine, GPU(i)));
        weir_communicator_options options = {sizeof options, LIST(weir_device, GPU(0), GPU(11)),
                                             .device_count = 2};
        weir_communicator *made;
        weir_status status = weir_communicator_create(engine, &options, &made);
        if (open == 12) {
            CHECK_OK(status);
            CHECK_OK(check_collective_cases(engine, made, 0, 4, 10));
            status = weir_engine_check_device(engine, GPU(12));
        }
        CHECK_FAILS(status, WEIR_UNSUPPORTED, "16 GPUs, or 12 with collectives");
        weir_communicator_release(made);
        finish_engine(engine);
    }
}
