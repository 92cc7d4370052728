/* The steps of kernel_choose, for kernels that wrap others. */
#ifndef WEIR_KERNELS_LADDER_H
#define WEIR_KERNELS_LADDER_H

#include "kernels/kernel.h"

/* Prepares the first kernel of `ladder`, which ends in NULL, that accepts the call. It logs each
 * refusal, and returns the last if none does. */
weir_status ladder_climb(const kernel *const *ladder, kernel_setup *setup, const kernel **out);

static inline bool is_refusal(weir_status status) {
    return status == WEIR_UNSUPPORTED || status == WEIR_UNAVAILABLE;
}

#endif
