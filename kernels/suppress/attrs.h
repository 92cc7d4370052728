#ifndef WEIR_KERNELS_SUPPRESS_ATTRS_H
#define WEIR_KERNELS_SUPPRESS_ATTRS_H

#include <stdbool.h>

/* Non-maximum suppression: boxes (B,N,4), int32 classes (B,N) and bool eligible (B,N) -> int64
 * (B,N), the positions of the kept boxes and then -1s. Each eligible box in turn is kept unless its
 * intersection over union with a kept one of its class is above `overlap`. A box with a negative
 * side has no area. */
typedef struct suppress_attrs {
    float overlap;
    bool centered; /* A box is (x, y, width, height), not (left, top, right, bottom). */
} suppress_attrs;

#endif
