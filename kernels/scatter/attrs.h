#ifndef WEIR_KERNELS_SCATTER_ATTRS_H
#define WEIR_KERNELS_SCATTER_ATTRS_H

#include "kernels/gather/attrs.h"

/* REPLACE takes any type. The others take float32, float64, int32, int64 and uint64; integers wrap,
 * and MAX and MIN pass a NaN on. */
typedef enum scatter_kind {
    SCATTER_REPLACE,
    SCATTER_ADD,
    SCATTER_MUL,
    SCATTER_MAX,
    SCATTER_MIN
} scatter_kind;

/* Gives x with the parts that the indices name updated. Updates of one element take effect in their
 * row-major order, so every device gives the same bits. */
typedef struct scatter_attrs {
    pick_attrs places;
    scatter_kind kind;
} scatter_attrs;

#endif
