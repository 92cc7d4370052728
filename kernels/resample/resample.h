#ifndef WEIR_KERNELS_RESAMPLE_RESAMPLE_H
#define WEIR_KERNELS_RESAMPLE_RESAMPLE_H

#include "kernels/kernel.h"
#include "kernels/resample/resample_args.h"

extern const op_def pad_op, resize_op;
/* They serve both. */
extern const kernel *const resample_cpu_kernels[], *const resample_cuda_kernels[];

weir_status resample_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs);

/* For both op_defs. The tensors have their channels last if the input came so. */
weir_status resample_check_fill(const op_call *call);
layout resample_input_layout(const op_call *call, int index);
void resample_output_layout(op_call *call);
double resample_steps(const op_call *call);

/* The rest take an inferred call of known sizes. */

/* These two alter the axes that the call changes. */
void pad_describe_axes(const op_call *call, resample_axis *axes);
void resize_describe_axes(const op_call *call, resample_axis *axes);

/* With an axis for each of the model's, in its order, and no table. */
resample_geometry resample_plain_geometry(const op_call *call);
/* For kernels. */
resample_geometry resample_geometry_of(const op_call *call);

/* How many taps the first `rank` axes make together. */
int64_t resample_joint_taps(const resample_geometry *geometry, int rank);

#endif
