#ifndef WEIR_KERNELS_LOCATE_ATTRS_H
#define WEIR_KERNELS_LOCATE_ATTRS_H

#include <stdbool.h>

/* Where along the axis the greatest element is. A NaN wins, as it does in OP_REDUCE. An empty axis
 * gives 0. */
typedef struct locate_attrs {
    int axis;
    bool least; /* Looks for the least instead. */
    bool last;  /* Of equal elements, takes the last and not the first. */
    bool keep_dims;
} locate_attrs;

#endif
