/* Seeded collectives of every kind, type and layout, judged by plain arithmetic. Each process works
 * out every rank's input from the seed, so this serves one process or many. */
#ifndef WEIR_TESTS_ENGINE_COLLECTIVE_CASES_H
#define WEIR_TESTS_ENGINE_COLLECTIVE_CASES_H

#include <weir/weir.h>

/* Pushes `count` of them, each with up to `most_elements` for a rank, before it reads any result.
 * A wrong one is WEIR_FAILED, with the case in the message. */
weir_status check_collective_cases(weir_engine *engine, weir_communicator *communicator,
                                   uint64_t seed, int count, int64_t most_elements);

#endif
