/* Repeating, picking and checking along axes whose sizes may be symbols. Sizes and counts are int64
 * lists of one. */
#ifndef WEIR_GRAPH_FORMATS_INDEXING_H
#define WEIR_GRAPH_FORMATS_INDEXING_H

#include "graph/formats/lowering.h"

#define EMIT_JOIN(l, ...)                                                                          \
    emit_join(l, (graph_value *[]){__VA_ARGS__},                                                   \
              (int)(sizeof((graph_value *[]){__VA_ARGS__}) / sizeof(graph_value *)))

/* `x`, which fails to load or to be planned unless a <= b. `complaint` is static. */
graph_value *emit_required(lowering *l, graph_value *x, graph_value *a, graph_value *b,
                           const char *complaint);

/* 0, 1, ... up to `count`, as int64. */
graph_value *emit_count_to(lowering *l, graph_value *count);
/* The shape of `x`, with `size` in place of its axes from `first` up to `end`. */
graph_value *emit_shape_with(lowering *l, graph_value *x, int first, int end, graph_value *size);
graph_value *emit_flat(lowering *l, graph_value *x);
graph_value *emit_part(lowering *l, graph_value *x, int axis, int64_t start, int64_t end);
/* Drops the axis. */
graph_value *emit_element(lowering *l, graph_value *x, int axis, int64_t index);
graph_value *emit_reversed(lowering *l, graph_value *x, int axis);
/* Each element `count` times in a row. */
graph_value *emit_repeated(lowering *l, graph_value *x, int axis, int64_t count);
/* The whole axis `count` times. */
graph_value *emit_tiled(lowering *l, graph_value *x, int axis, int64_t count);
graph_value *emit_tiled_by(lowering *l, graph_value *x, int axis, graph_value *count);

/* x[a, b] for each pair of int64 `a` and `b`, which broadcast together. */
graph_value *emit_pick(lowering *l, graph_value *x, graph_value *a, graph_value *b);

graph_value *emit_gather(lowering *l, graph_value *x, graph_value *indices, int axis);
/* As ONNX's GatherElements: `indices` has x's rank, and gives the result its shape. */
graph_value *emit_gather_elements(lowering *l, graph_value *x, graph_value *indices, int axis);
/* `values`, which fail the run unless each is from 0 up to `count`. The result is int64. */
graph_value *emit_checked_below(lowering *l, graph_value *values, graph_value *count);

/* Pads one axis; a negative size cuts. `fill` is a scalar of x's type, or NULL for zero. */
graph_value *emit_pad(lowering *l, graph_value *x, int axis, graph_value *before,
                      graph_value *after, pad_kind kind, graph_value *fill);

/* The int64 positions at which a list of bool is true. Their number depends on the data. */
graph_value *emit_true_positions(lowering *l, graph_value *flags);
/* Flat row-major `positions` in a tensor of the shape of `like`, as its coordinates along `axis`.
 */
graph_value *emit_coordinates(lowering *l, graph_value *positions, graph_value *like, int axis);
/* The product of the sizes of x's axes from `first` up to `end`. */
graph_value *emit_size_product(lowering *l, graph_value *x, int first, int end);

#endif
