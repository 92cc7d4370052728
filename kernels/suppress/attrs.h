#ifndef WEIR_KERNELS_SUPPRESS_ATTRS_H
#define WEIR_KERNELS_SUPPRESS_ATTRS_H

#include <stdbool.h>

/* Non-maximum suppression: boxes (B,N,4), int32 classes (B,N) and bool eligible (B,N) -> int64
 * (B,N), the positions of the kept boxes and then -1s. Each eligible box in turn is kept unless its
 * intersection over union with a kept one of its class is above `overlap`. A box with a negative
 * side has no area.
 *
 * With scores (B,C,N) the result is (B,C,N): in each of C lists the boxes take their turns from the
 * highest score down, the earlier of equals first, and a NaN gets none. Three optional host scalars
 * follow: the most boxes that a list keeps, which shortens the last axis; a float32 that replaces
 * `overlap`; and one that a score must exceed. */
typedef struct suppress_attrs {
    float overlap;
    bool centered;    /* A box is (x, y, width, height), not (left, top, right, bottom). */
    bool any_corners; /* Left and right, or top and bottom, may come in either order. */
} suppress_attrs;

#endif
