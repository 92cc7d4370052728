#ifndef WEIR_KERNELS_QUANTIZE_QUANTIZE_H
#define WEIR_KERNELS_QUANTIZE_QUANTIZE_H

#include "kernels/kernel.h"

extern const op_def quantize_op;

#endif
