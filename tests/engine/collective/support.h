/* Ranks in one process. Any failure fails the test. */
#ifndef WEIR_TESTS_ENGINE_COLLECTIVE_SUPPORT_H
#define WEIR_TESTS_ENGINE_COLLECTIVE_SUPPORT_H

#include "tests/engine/collective/cases.h"
#include "tests/support/tensors.h"

#define COLLECTIVE(...) (&(weir_collective){.struct_size = sizeof(weir_collective), __VA_ARGS__})

/* Of the first `gpus` GPUs, or with 0 of the CPU. */
static inline weir_communicator *communicator_of(weir_engine *engine, size_t gpus, double timeout) {
    const weir_device devices[] = {GPU(0), GPU(1), GPU(2), GPU(3)};
    weir_communicator_options options = {sizeof options, devices, gpus, .timeout_seconds = timeout};
    weir_communicator *made;
    CHECK_OK(weir_communicator_create(engine, &options, &made));
    return made;
}

#endif
