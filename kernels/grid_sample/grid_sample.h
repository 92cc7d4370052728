#ifndef WEIR_KERNELS_GRID_SAMPLE_GRID_SAMPLE_H
#define WEIR_KERNELS_GRID_SAMPLE_GRID_SAMPLE_H

#include "kernels/grid_sample/grid_sample_args.h"
#include "kernels/kernel.h"

extern const op_def grid_sample_op;
extern const kernel *const grid_sample_cpu_kernels[], *const grid_sample_cuda_kernels[];

/* Of an inferred call of known sizes. */
grid_geometry grid_geometry_of(const op_call *call);

#endif
