/* What needs only one rank, on the CPU. */
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/engine/collective/support.h"

TEST(collectives, of_one_rank_match_plain_arithmetic) {
    weir_engine *engine = start_engine(NULL);
    weir_communicator *communicator = communicator_of(engine, 0, 0);
    CHECK_OK(check_collective_cases(engine, communicator, 0, 156, 50));
    weir_communicator_release(communicator);
    finish_engine(engine);
}

TEST(collectives, refuse_bad_communicators) {
    weir_engine *engine = start_engine(NULL);
    const weir_device twice[] = {GPU(0), GPU(0)}, mixed[] = {GPU(0), THE_CPU}, many[13] = {0};
    const struct {
        weir_communicator_options options;
        weir_status status;
        const char *message;
    } cases[] = {
        {{0, twice, .device_count = 2}, WEIR_INVALID_ARGUMENT, "cuda:0 is named twice"},
        {{0, mixed, .device_count = 2}, WEIR_INVALID_ARGUMENT, "or the CPU alone"},
        {{0, many, .device_count = 13}, WEIR_UNSUPPORTED, "at most 12 ranks"},
        {{.device_count = 1}, WEIR_INVALID_ARGUMENT, "the devices are NULL"},
        {{.timeout_seconds = NAN}, WEIR_INVALID_ARGUMENT, "not a time-out"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        weir_communicator_options options = cases[i].options;
        options.struct_size = sizeof options;
        weir_communicator *made;
        CHECK_FAILS(weir_communicator_create(engine, &options, &made), cases[i].status,
                    cases[i].message);
    }
    finish_engine(engine);
}

TEST(collectives, refuse_bad_calls_and_go_on) {
    weir_engine *engine = start_engine(NULL);
    weir_communicator *communicator = communicator_of(engine, 0, 0);
    weir_tensor *four = tensor_on(engine, THE_CPU, FLOATS(4), LIST(float, 1, 2, 3, 4));
    weir_tensor *flags = tensor_on(engine, THE_CPU, (weir_shape){WEIR_BOOL, 1, {4}}, NULL);
    weir_tensor *head, *tail, *sparse, *none = NULL;
    CHECK_OK(weir_tensor_slice(four, 0, 0, 3, 1, &head));
    CHECK_OK(weir_tensor_slice(four, 0, 1, 3, 1, &tail));
    CHECK_OK(weir_tensor_slice(four, 0, 0, 2, 2, &sparse));
    const struct {
        const weir_collective *call;
        const char *message;
    } cases[] = {
        {COLLECTIVE(.kind = 4, .inputs = &four), "4 is not a weir_collective_kind"},
        {COLLECTIVE(.reduction = 3, .inputs = &four), "3 is not a weir_reduction"},
        {COLLECTIVE(.name = "mine"), "mine: the inputs are NULL"},
        {COLLECTIVE(.inputs = &none), "all-reduce: inputs[0] is NULL"},
        {COLLECTIVE(.kind = WEIR_BROADCAST, .root = 1, .inputs = &four), "the ranks are 0 to 0"},
        {COLLECTIVE(.kind = WEIR_ALL_GATHER, .inputs = &four), "the outputs are NULL"},
        {COLLECTIVE(.inputs = &sparse), "not row-major"},
        {COLLECTIVE(.inputs = &four, .outputs = &flags), "float32, but the outputs bool"},
        {COLLECTIVE(.inputs = &four, .outputs = &head), "has 3 elements, but needs 1 times the 4"},
        {COLLECTIVE(.inputs = &head, .outputs = &tail), "overlaps its output"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_FAILS(weir_push_collective(communicator, cases[i].call), WEIR_INVALID_ARGUMENT,
                    cases[i].message);
    }
    CHECK_FAILS(weir_push_collective(communicator, COLLECTIVE(.inputs = &flags)), WEIR_UNSUPPORTED,
                "bool cannot be reduced");
    CHECK_OK(weir_push_collective(communicator, COLLECTIVE(.inputs = &four)));
    CHECK_FLOATS(four, 1, 2, 3, 4);
    RELEASE(four, flags, head, tail, sparse);
    weir_communicator_release(communicator);
    finish_engine(engine);
}

TEST(collectives, an_abort_fails_pending_and_later_ones_with_its_reason) {
    weir_engine *engine = ENGINE_WITH(.mode = WEIR_MODE_THREADED);
    weir_communicator *communicator = communicator_of(engine, 0, 0);
    weir_tensor *early = tensor_on(engine, THE_CPU, FLOATS(1), NULL);
    weir_tensor *late = tensor_on(engine, THE_CPU, FLOATS(1), NULL);
    gate gate;
    hold_at_gate(engine, early, &gate);
    CHECK_OK(weir_push_collective(communicator, COLLECTIVE(.inputs = &early, .name = "early")));
    weir_communicator_abort(communicator, "the disk is full");
    weir_communicator_abort(communicator, "a second reason");
    CHECK_OK(weir_push_collective(communicator, COLLECTIVE(.inputs = &late, .name = "late")));
    weir_communicator_release(communicator);
    gate_open(&gate);
    CHECK_FAILS(weir_var_wait(weir_tensor_var(early)), WEIR_FAILED,
                "early: the communicator was aborted: the disk is full");
    CHECK_FAILS(weir_var_wait(weir_tensor_var(late)), WEIR_FAILED,
                "late: the communicator was aborted: the disk is full");
    RELEASE(early, late);
    finish_engine(engine);
}

TEST(collectives, a_handle_outlives_its_engine_and_is_inert_in_a_fork) {
    weir_engine *engine = start_engine(NULL);
    weir_communicator *communicator = communicator_of(engine, 0, 0);
    weir_tensor *tensor = tensor_on(engine, THE_CPU, FLOATS(1), NULL);
    pid_t child = fork();
    if (child == 0) {
        bool refused =
            weir_push_collective(communicator, COLLECTIVE(.inputs = &tensor)) == WEIR_CLOSED;
        weir_communicator_abort(communicator, "in the child");
        weir_communicator_release(communicator);
        _exit(!refused);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);

    weir_leaks leaks = {.struct_size = sizeof leaks};
    CHECK_OK(weir_engine_close(engine, WEIR_CLOSE_DRAIN, &leaks));
    CHECK_EQ(leaks.handles, 2);
    weir_engine_destroy(engine);
    CHECK_FAILS(weir_push_collective(communicator, COLLECTIVE(.inputs = &tensor)), WEIR_CLOSED,
                "shut down");
    weir_communicator_abort(communicator, NULL);
    CHECK_EQ(weir_communicator_get_info(communicator)->rank_count, 1);
    weir_tensor_release(tensor);
    weir_communicator_release(communicator);
}
