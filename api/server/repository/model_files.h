/* Finding the model in a version's folder, and loading it. */
#ifndef WEIR_API_SERVER_REPOSITORY_MODEL_FILES_H
#define WEIR_API_SERVER_REPOSITORY_MODEL_FILES_H

#include <stdbool.h>

#include <jansson.h>

#include <weir/model.h>

#include "api/server/repository/files.h"

#define ONNX_PLATFORM "onnxruntime_onnx"
#define MXNET_PLATFORM "mxnet"

typedef struct model_files {
    bool is_mxnet;
    file_path model;
    file_path params; /* "": none. */
} model_files;

/* What to try, in turn, for sizes that vary where only an example is needed. Ends with 0. */
extern const int64_t trial_sizes[];

/* Gives axis 0 one row if it varies, and the others that vary `size`. */
weir_shape trial_shape(weir_shape shape, int64_t size);

/* Refuses a `platform` or `backend` of another kind of model. */
weir_status platform_check(const json_t *config);

weir_status model_files_find(const char *folder, const json_t *config, model_files *out);

weir_status model_files_load(const model_files *files, const json_t *config, weir_engine *engine,
                             const weir_model_options *options, weir_model **out);

#endif
