/* Local response normalisation, which ONNX and MXNet share. */
#ifndef WEIR_GRAPH_FORMATS_RESPONSE_NORM_H
#define WEIR_GRAPH_FORMATS_RESPONSE_NORM_H

#include "graph/formats/lowering.h"

/* x / (bias + alpha * the mean of x^2 over `size` channels)^beta. `size` is at least 1. */
graph_value *emit_response_norm(lowering *l, graph_value *x, int64_t size, float alpha, float beta,
                                float bias);

#endif
