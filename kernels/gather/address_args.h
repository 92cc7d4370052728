/* How the host and the GPU both turn indices into places. */
#ifndef WEIR_KERNELS_GATHER_ADDRESS_ARGS_H
#define WEIR_KERNELS_GATHER_ADDRESS_ARGS_H

#include "kernels/cuda/common_args.h"

/* The axes of x that one tuple of indices moves along. */
typedef struct indexed_axes {
    int count;
    bool wide, refuses_negative;
    int64_t step; /* Between the members of a tuple. */
    int64_t sizes[WEIR_MAX_RANK], strides[WEIR_MAX_RANK];
} indexed_axes;

/* Where the tuple that starts at element `at` of `indices` leads. False if it is out of range. */
static inline bool indexed_offset(const indexed_axes *axes, const void *indices, int64_t at,
                                  int64_t *offset) {
    *offset = 0;
    for (int i = 0; i < axes->count; i++, at += axes->step) {
        int64_t index =
            axes->wide ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
        if (index < 0 && !axes->refuses_negative) index += axes->sizes[i];
        if ((uint64_t)index >= (uint64_t)axes->sizes[i]) return false;
        *offset += index * axes->strides[i];
    }
    return true;
}

#endif
