/* MXNet models. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_H
#define WEIR_GRAPH_FORMATS_MXNET_H

#include <weir/mxnet.h>

#include "graph/trainable.h"

/* Gives an optimised graph that has been planned once for the inputs' example shapes. It is the
 * caller's, and refers to none of the arguments. `params` may be NULL; `options` is of this
 * version. */
weir_status mxnet_build(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                        const weir_mxnet_options *options, bool for_gpu, graph **out);

/* weir_mxnet_symbol_load, for a symbol that also keeps its file's bytes. */
weir_status mxnet_symbol_load_with_json(const char *path, weir_mxnet_symbol **out);

/* As mxnet_build, for training such a symbol. */
weir_status mxnet_make_trainable(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                                 const weir_mxnet_options *options, const frozen_names *frozen,
                                 trainable **out);

/* Where the symbol was read from, or NULL. */
const char *mxnet_symbol_path(const weir_mxnet_symbol *symbol);

#endif
