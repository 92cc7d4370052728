#ifndef WEIR_KERNELS_REDUCE_ATTRS_H
#define WEIR_KERNELS_REDUCE_ATTRS_H

#include <stdbool.h>

/* Over no elements they give 0, NaN (0 for integers), the lowest value (for floats, -infinity), the
 * highest, and 1. All pass a NaN on. */
typedef enum reduce_kind {
    REDUCE_SUM,
    REDUCE_MEAN,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_PRODUCT
} reduce_kind;

typedef struct reduce_attrs {
    reduce_kind kind;
    unsigned axes; /* Bit i stands for axis i. It is 0 if a host input lists them. */
    bool keep_dims;
} reduce_attrs;

#endif
