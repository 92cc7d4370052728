/* What each kind of device supplies to optimizer.h. */
#ifndef WEIR_KERNELS_OPTIMIZER_DEVICE_H
#define WEIR_KERNELS_OPTIMIZER_DEVICE_H

#include "kernels/optimizer/optimizer.h"
#include "kernels/optimizer/steps_args.h"

typedef struct optimizer_kernels {
    weir_status (*accumulate)(optimizer_task on, const accumulate_gradient_args *args);
    weir_status (*sum_squares)(optimizer_task on, const sum_squares_args *args);
    weir_status (*judge)(optimizer_task on, const judge_args *args);
    weir_status (*update)(optimizer_task on, const update_args *args);
} optimizer_kernels;

extern const optimizer_kernels optimizer_on_cpu, optimizer_on_cuda;

#endif
