#ifndef WEIR_KERNELS_SCATTER_SCATTER_H
#define WEIR_KERNELS_SCATTER_SCATTER_H

#include "kernels/kernel.h"

extern const op_def scatter_op;

#endif
