#ifndef WEIR_KERNELS_LOCATE_LOCATE_H
#define WEIR_KERNELS_LOCATE_LOCATE_H

#include "kernels/kernel.h"

extern const op_def locate_op;

#endif
