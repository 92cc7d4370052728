/* Trainers of models that are in files. */
#include "api/train/trainer.h"
#include "graph/formats/mxnet.h"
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

typedef struct mxnet_files {
    weir_mxnet_symbol *symbol;
    weir_mxnet_arrays *params;
    weir_mxnet_options options;
} mxnet_files;

static weir_status read_mxnet(void *user, const frozen_names *frozen, trainable **out) {
    mxnet_files *files = user;
    weir_status status =
        mxnet_make_trainable(files->symbol, files->params, &files->options, frozen, out);
    weir_mxnet_arrays_release(files->params); /* Before the trainer takes its own memory. */
    files->params = NULL;
    return status;
}

weir_status weir_trainer_load_mxnet(weir_engine *engine, const char *symbol_path,
                                    const char *params_path, const weir_mxnet_options *model,
                                    const weir_trainer_options *options, weir_trainer **out) {
    if (out) *out = NULL;
    if (!engine || !symbol_path || !out) return fail_null_argument();
    mxnet_files files = {0};
    TRY(struct_import(&files.options, sizeof files.options, model, sizeof(size_t),
                      "weir_mxnet_options"));
    TRY(mxnet_symbol_load_with_json(symbol_path, &files.symbol));
    weir_status status = params_path ? weir_mxnet_arrays_load(params_path, &files.params) : WEIR_OK;
    if (status == WEIR_OK)
        status = trainer_create(engine, options, symbol_path, read_mxnet, &files, out);
    weir_mxnet_arrays_release(files.params);
    weir_mxnet_symbol_release(files.symbol);
    return status;
}
