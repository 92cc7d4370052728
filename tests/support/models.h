/* Running small models in tests, against the plainest reading of the same file. */
#ifndef WEIR_TESTS_SUPPORT_MODELS_H
#define WEIR_TESTS_SUPPORT_MODELS_H

#include "tests/support/engines.h"
#include "tests/support/onnx_writer.h"

#define FLOATS(...)                                                                                \
    ((weir_shape){                                                                                 \
        WEIR_FLOAT32, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

weir_model *load_model(weir_engine *engine, const char *path, weir_device device);

/* Seeded values from -1 to 1. */
weir_tensor *random_floats(weir_engine *engine, weir_shape shape, uint64_t seed);

/* Runs the model on seeded float32 inputs, and checks every output against the file's unfused nodes
 * evaluated one by one by the reference kernels, each into memory of its own. */
void check_against_reference(weir_engine *engine, weir_model *model, const char *path,
                             const weir_shape *shapes);

/* Doubles "x", float32[n,2], until its magnitudes add up to "limit", a constant. Gives "y": the
 * first rows of the result, as many as there were trips, and negated if there was only one. */
const char *write_doubling_loop(float limit);

/* The plan's steps, such as "copy conv+bias+relu". Static. */
const char *plan_text(weir_model *model, const weir_shape *shapes);

#endif
