/* Threads a routine that turns each row of a float32 input, with the matching rows of up to two
 * broadcast ones, into a row of the output. Rows that are not contiguous are gathered first. A
 * second output must lie like the first, and have contiguous rows. */
#ifndef WEIR_KERNELS_CPU_ROWS_H
#define WEIR_KERNELS_CPU_ROWS_H

#include "kernels/cpu/simd.h"
#include "kernels/kernel.h"

/* An absent input is NULL. Output 0 may be an input. */
typedef void row_routine(const simd_routines *simd, const op_attrs *attrs,
                         const float *const *inputs, float *const *outputs, int64_t count);

/* A row runs over the axes whose bits are set. The kernel's `release` is free. */
weir_status rows_prepare(kernel_setup *setup, int input_count, unsigned axes, row_routine *routine);
weir_status rows_run(const kernel_run *run);

#endif
