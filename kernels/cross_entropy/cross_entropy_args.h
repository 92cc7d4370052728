/* What the host and the GPU's kernel share. */
#ifndef WEIR_KERNELS_CROSS_ENTROPY_CROSS_ENTROPY_ARGS_H
#define WEIR_KERNELS_CROSS_ENTROPY_CROSS_ENTROPY_ARGS_H

#include "kernels/cuda/common_args.h"

enum { TERM_LOSS, TERM_CORRECT, TERM_BAD_LABEL, TERM_COUNT };

/* The class that the label at `offset` names, or -1. */
static inline int64_t class_of_label(weir_dtype dtype, const void *labels, int64_t offset,
                                     int64_t classes) {
    int64_t label = -1;
    if (dtype == WEIR_INT64) {
        label = ((const int64_t *)labels)[offset];
    } else {
        float real = ((const float *)labels)[offset];
        if (real >= 0 && real < 1e18F && (float)(int64_t)real == real) label = (int64_t)real;
    }
    return label >= 0 && label < classes ? label : -1;
}

/* Every tensor is row-major. */
typedef struct cross_entropy_args {
    cuda_tensors tensors;
    float *gradient;
    int64_t rows, classes;
    weir_dtype label_type;
} cross_entropy_args;

#endif
