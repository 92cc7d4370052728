#include "kernels/batch_norm/batch_norm.h"

const kernel *const batch_norm_cpu_kernels[] = {NULL};
const kernel *const batch_norm_grad_cpu_kernels[] = {NULL};
