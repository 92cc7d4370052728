#ifndef WEIR_KERNELS_ACCUMULATE_ATTRS_H
#define WEIR_KERNELS_ACCUMULATE_ATTRS_H

#include <stdbool.h>

/* Running sums along an axis, which a second, host input may name instead. Floats are accumulated
 * as float64. */
typedef struct accumulate_attrs {
    int axis;
    bool product;   /* Multiplies instead. */
    bool exclusive; /* An element is not part of its own total, so the first is 0 or 1. */
    bool reverse;   /* Starts from the end. */
} accumulate_attrs;

#endif
