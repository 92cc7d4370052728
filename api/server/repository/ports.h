/* The inputs or the outputs of a model, as its configuration shows them to clients. */
#ifndef WEIR_API_SERVER_REPOSITORY_PORTS_H
#define WEIR_API_SERVER_REPOSITORY_PORTS_H

#include "api/server/repository.h"
#include "api/server/repository/files.h"

typedef struct port_detail {
    weir_shape inner; /* What the model takes or gives: the port's shape, unless it is reshaped. */
    bool reshaped;
    label_list labels;
} port_detail;

typedef struct port_set {
    size_t count;
    served_port *ports;
    port_detail *details;
    const char **names;
    /* Clients see just what the model has, so the batcher's own checks are all that is needed. */
    bool is_plain;
} port_set;

/* The shape that one entry of `input` or `output` gives the model. Its type may be 0. */
weir_status port_read_inner_shape(const json_t *entry, bool batched, weir_shape *out);

/* Whether a configuration that sets no max_batch_size leaves the batch axis out of its `dims`. */
bool ports_leave_out_batch(const json_t *config, const weir_model_info *model);

/* Checks the configuration's ports against the model's, and writes into it what it left out. The
 * sets point into `config`. They start zeroed, and the caller frees them either way. */
weir_status ports_bind(json_t *config, const weir_model_info *model, bool batched,
                       const char *folder, port_set *inputs, port_set *outputs);
void port_set_free(port_set *set);

/* `count` if there is none. */
size_t port_set_find(const port_set *set, const char *name);

/* Checks a client's input against its port, and gives it the model's shape. */
weir_status port_set_adapt_input(const port_set *inputs, weir_host_data *input);

weir_shape port_set_output_shape(const port_set *outputs, const weir_host_data *output);

#endif
