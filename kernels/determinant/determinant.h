#ifndef WEIR_KERNELS_DETERMINANT_DETERMINANT_H
#define WEIR_KERNELS_DETERMINANT_DETERMINANT_H

#include "kernels/kernel.h"

extern const op_def determinant_op;
extern const kernel *const determinant_cpu_kernels[], *const determinant_cuda_kernels[];

weir_status determinant_reference(const op_call *call, const void *const *inputs,
                                  void *const *outputs);

#endif
