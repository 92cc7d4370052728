#ifndef WEIR_KERNELS_SORT_ATTRS_H
#define WEIR_KERNELS_SORT_ATTRS_H

#include <stdbool.h>

/* Gives the first `count` elements in order, or all if there are no more. Equal ones stay in their
 * order, and a NaN is greater than any number. */
typedef struct sort_attrs {
    int axis;
    bool descending;
    bool positions; /* Gives where along the axis they were, as int64. */
} sort_attrs;

#endif
