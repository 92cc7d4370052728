#include "kernels/quantize/simd.h"

#ifdef __x86_64__
#define LANES 8
#define SIMD_TARGET "avx2,fma"
#include "kernels/quantize/simd/routines.h"

const integer_routines integer_avx2 = INTEGER_ROUTINES;
#endif
