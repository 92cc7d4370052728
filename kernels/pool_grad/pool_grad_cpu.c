#include "kernels/pool_grad/pool_grad.h"

const kernel *const pool_grad_cpu_kernels[] = {NULL};
