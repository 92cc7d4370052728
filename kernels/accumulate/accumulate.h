#ifndef WEIR_KERNELS_ACCUMULATE_ACCUMULATE_H
#define WEIR_KERNELS_ACCUMULATE_ACCUMULATE_H

#include "kernels/kernel.h"

extern const op_def accumulate_op;

#endif
