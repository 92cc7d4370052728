/* What is kept of MXNet's files in order to write them back with other weights. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_ORIGINALS_H
#define WEIR_GRAPH_FORMATS_MXNET_ORIGINALS_H

#include "graph/formats/mxnet/sources.h"
#include "graph/trainable.h"

/* Gives `out`, which was lowered from `sources`, its source and its writer. */
weir_status mxnet_keep_originals(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                                 const mxnet_sources *sources, trainable *out);

#endif
