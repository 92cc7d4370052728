/* ONNX models that are already in memory. */
#include "api/model/model.h"
#include "graph/formats/onnx.h"

typedef struct contents {
    const void *bytes;
    size_t size;
} contents;

static weir_status build(void *user, graph **out) {
    const contents *file = user;
    return onnx_load_bytes(file->bytes, file->size, out);
}

weir_status weir_model_load_bytes(weir_engine *engine, const void *bytes, size_t size,
                                  const weir_model_options *options, weir_model **out) {
    if (out) *out = NULL;
    if (!engine || (size && !bytes) || !out) return fail_null_argument();
    return model_create(engine, options, "the model in memory", build, &(contents){bytes, size},
                        out);
}
