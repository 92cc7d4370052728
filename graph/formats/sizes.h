/* Checks and arithmetic on sizes, which are int64 lists of one and may vary. A check gives `x`, as
 * emit_required does. */
#ifndef WEIR_GRAPH_FORMATS_SIZES_H
#define WEIR_GRAPH_FORMATS_SIZES_H

#include "graph/formats/indexing.h"

graph_value *emit_required_equal(lowering *l, graph_value *x, graph_value *a, graph_value *b,
                                 const char *complaint);
/* That `size` is a multiple of `divisor`. */
graph_value *emit_required_multiple(lowering *l, graph_value *x, graph_value *size,
                                    graph_value *divisor, const char *complaint);

/* From an integer scalar, or a list of one. */
graph_value *emit_as_size(lowering *l, graph_value *integer);
/* `axis` becomes two, of which the first has `parts` entries. */
graph_value *emit_split_axis(lowering *l, graph_value *x, int axis, graph_value *parts,
                             const char *complaint);
/* `axis` and the next become one. */
graph_value *emit_merge_axes(lowering *l, graph_value *x, int axis);

#endif
