#include "kernels/cuda/types.cuh"
#include "kernels/range/range_cuda_args.h"

KERNEL weir_range(const range_args args) {
    for_each_index(args.count, [&](int64_t i) {
        if (args.dtype == WEIR_FLOAT32 || args.dtype == WEIR_FLOAT64) {
            /* Not fused, so that it rounds as the CPU does. */
            double real = __dadd_rn(args.real_start, __dmul_rn(i, args.real_delta));
            write_narrow(args.dtype, args.tensors.output, i, real);
        } else {
            int64_t whole = plus()(args.integer_start, times()(i, args.integer_delta));
            write_narrow(args.dtype, args.tensors.output, i, whole);
        }
    });
}
