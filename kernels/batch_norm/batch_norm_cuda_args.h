#ifndef WEIR_KERNELS_BATCH_NORM_BATCH_NORM_CUDA_ARGS_H
#define WEIR_KERNELS_BATCH_NORM_BATCH_NORM_CUDA_ARGS_H

#include "kernels/cuda/common_args.h"

/* Of some rows of one channel. */
typedef struct channel_moments {
    float count, mean, squares; /* The last sums the squared distances from the mean. */
} channel_moments;

typedef struct channel_slopes {
    float plain, centred; /* The sums of dy, and of dy * (x - mean). */
} channel_slopes;

/* Those that a call lacks are NULL. */
typedef struct batch_norm_tensors {
    const float *x, *scale, *bias, *residual, *dy, *gate;
    float *mean, *variance; /* The gradient only reads them. */
    float *result;          /* y or dx. */
    float *dscale, *dbias;
    void *parts; /* One of the two structs above, for each part and then each channel. */
} batch_norm_tensors;

typedef struct batch_norm_args {
    batch_norm_tensors tensors;
    int64_t rows, channels, parts;
    float divisor; /* The rows, or 1 if there are none. */
    batch_norm_attrs attrs;
} batch_norm_args;

#endif
