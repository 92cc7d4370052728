#ifndef WEIR_GRAPH_FORMATS_TRANSPOSED_CONV_H
#define WEIR_GRAPH_FORMATS_TRANSPOSED_CONV_H

#include "graph/formats/lowering.h"

/* `weights` are (C, filters / groups, attrs.size...). `bias` and `sizes` are OP_OVERLAP_ADD's, and
 * may be NULL. */
graph_value *emit_transposed_conv(lowering *l, const overlap_add_attrs *attrs, graph_value *x,
                                  graph_value *weights, graph_value *bias, graph_value *sizes);

#endif
