/* Narrowing doubles to the 16-bit floats, with one rounding. */
#ifndef WEIR_KERNELS_HALF_H
#define WEIR_KERNELS_HALF_H

#include "engine/base/half.h"

uint16_t float16_from_double(double value);
uint16_t bfloat16_from_double(double value);

#endif
