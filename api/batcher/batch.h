/* One run of a model for several requests: joining their inputs, and cutting its outputs. */
#ifndef WEIR_API_BATCHER_BATCH_H
#define WEIR_API_BATCHER_BATCH_H

#include "api/batcher/request.h"

typedef struct batch {
    weir_engine *engine;
    const batch_layout *layout;
    list requests;
    size_t count;
    int64_t rows, length;
    batch_times times;
    weir_input *inputs; /* One allocation, with `outputs`. */
    weir_tensor **outputs;
} batch;

void batch_init(batch *batch, weir_engine *engine, const batch_layout *layout);

/* Joins the inputs of `requests`, and queues the run. */
weir_status batch_submit(batch *batch, weir_model *model, const weir_run_options *options);

/* Waits for the run, checks its outputs, and fills each request's response. One that has no memory
 * for its outputs fails alone. */
weir_status batch_finish(batch *batch);

/* Releases what a submit made, whatever its result. */
void batch_clear(batch *batch);

#endif
