/* A run of one stage, as tasks. */
#ifndef WEIR_API_MODEL_STAGE_TASKS_H
#define WEIR_API_MODEL_STAGE_TASKS_H

#include "api/model/run.h"

#define THE_HOST ((weir_device){WEIR_CPU, 0})

/* Plans the run and pushes it. It has its `inputs`, their `shapes` and `contents`, and which of its
 * outputs are `resident`. `outputs`, all NULL, receives new tensors, or on failure stays so. Either
 * way the run is no longer the caller's. */
weir_status run_submit(model_run *run, weir_tensor **outputs);

/* A host tensor that holds a copy of `contents` already. */
weir_status tensor_create_filled(weir_engine *engine, const weir_shape *shape, const void *contents,
                                 weir_tensor **out);

/* Releases each, and leaves NULL in its place. */
void tensors_release(weir_tensor **tensors, size_t count);

#endif
