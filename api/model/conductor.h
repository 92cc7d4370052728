/* Runs a model whose course depends on data. The caller's thread submits each stage in turn, and
 * waits only for the values that decide what comes next. */
#ifndef WEIR_API_MODEL_CONDUCTOR_H
#define WEIR_API_MODEL_CONDUCTOR_H

#include "api/model/stage_tasks.h"

typedef struct conductor {
    weir_model *model;
    const weir_run_options *options;
    const bool *kept; /* For each of the model's outputs. */
} conductor;

/* In these three, `inputs` are lent. `outputs`, all NULL, receives handles that the caller
 * releases; after a failure some may be set, but none of a model's own. */
weir_status conduct_program(const conductor *conductor, const program *program,
                            weir_tensor *const *inputs, int input_count, weir_tensor **outputs);
weir_status conduct_if(const conductor *conductor, const graph_node *node,
                       weir_tensor *const *inputs, weir_tensor **outputs);
weir_status conduct_loop(const conductor *conductor, const graph_node *node,
                         weir_tensor *const *inputs, weir_tensor **outputs);

/* Fails if the caller has interrupted the run, or the engine is closing. */
weir_status conductor_may_go_on(const conductor *conductor);

/* Waits for the tensor's writers, and gives their failure. */
weir_status conductor_wait(const conductor *conductor, const weir_tensor *tensor);

/* Waits for the tensor's elements, of which there must be `bytes`. */
weir_status conductor_read(const conductor *conductor, weir_tensor *tensor, void *data,
                           size_t bytes);

/* Another handle to the same elements. */
weir_status tensor_share(weir_tensor *tensor, weir_tensor **out);

#endif
