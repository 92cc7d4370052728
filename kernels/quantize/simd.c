#include "kernels/quantize/simd.h"

#include "kernels/cpu/simd.h"

const integer_routines *integer_routines_choose(void) {
#ifdef __x86_64__
    const simd_routines *floats = simd_choose();
    if (floats == &simd_avx512 && __builtin_cpu_supports("avx512vnni")) return &integer_vnni;
    if (floats != &simd_baseline) return &integer_avx2;
#endif
    return &integer_baseline;
}
