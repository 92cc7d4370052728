/* Trainers of models that are in files. */
#include "api/train/trainer.h"
#include "graph/formats/onnx.h"

static weir_status read_onnx(void *path, const frozen_names *frozen, trainable **out) {
    return onnx_load_trainable(path, frozen, out);
}

weir_status weir_trainer_load(weir_engine *engine, const char *path,
                              const weir_trainer_options *options, weir_trainer **out) {
    if (out) *out = NULL;
    if (!engine || !path || !out) return fail_null_argument();
    return trainer_create(engine, options, path, read_onnx, (void *)path, out);
}
