#ifndef WEIR_KERNELS_COMPACT_COMPACT_H
#define WEIR_KERNELS_COMPACT_COMPACT_H

#include "kernels/kernel.h"

extern const op_def compact_op;

#endif
