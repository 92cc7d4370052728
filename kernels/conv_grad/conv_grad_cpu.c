#include "kernels/conv_grad/conv_grad.h"

const kernel *const conv_grad_input_cpu_kernels[] = {NULL};
const kernel *const conv_grad_weight_cpu_kernels[] = {NULL};
