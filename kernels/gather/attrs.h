#ifndef WEIR_KERNELS_GATHER_ATTRS_H
#define WEIR_KERNELS_GATHER_ATTRS_H

#include <stdbool.h>

/* How int32 or int64 indices name parts of x. Each is checked against its own axis.
 *
 * By default the indices have x's rank, and are no longer than x on any axis but `axis`. Each names
 * the element that has its own position on the other axes. The parts have the indices' shape.
 *
 * With `tuples`, the last axis of the indices lists positions along `axis` and the axes after it,
 * and names the slice of x that they leave. The axes before `axis` are a batch that both share. The
 * parts have the indices' other sizes, and then the slice's. */
typedef struct pick_attrs {
    int axis;
    bool tuples;
    bool refuses_negative; /* Otherwise a negative index counts from the end. */
} pick_attrs;

#endif
