#include "kernels/quantize/simd.h"

#define LANES 4
#include "kernels/quantize/simd/routines.h"

const integer_routines integer_baseline = INTEGER_ROUTINES;
