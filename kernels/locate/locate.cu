#include "kernels/cuda/rows.cuh"
#include "kernels/locate/locate_cuda_args.h"
#include "kernels/sort/key_args.h"

KERNEL weir_locate(const locate_args args) {
    for_each_row(args.rows.count, [&](int64_t index, bool exists) {
        offsets<2> at = locate<2>(args.rows, index);
        /* Of equal keys the greatest rank wins, which is the position or else its negative. */
        int64_t best = lowest<int64_t>(), rank = lowest<int64_t>();
#pragma unroll 1
        for (int64_t i = threadIdx.x; exists && i < args.length; i += blockDim.x) {
            int64_t key = sort_key(args.dtype, args.tensors.inputs[0], at.of[0] + i * args.step);
            if (args.attrs.least && !sort_key_is_nan(args.dtype, key)) key = ~key;
            int64_t own = args.attrs.last ? i : -i;
            if (key > best || (key == best && own > rank)) best = key, rank = own;
        }
        if (group_reduce(best, greater()) != best) rank = lowest<int64_t>();
        rank = group_reduce(rank, greater());
        if (!exists || threadIdx.x != 0) return;
        int64_t position = args.length == 0 ? 0 : args.attrs.last ? rank : -rank;
        static_cast<int64_t *>(args.tensors.output)[at.of[1]] = position;
    });
}
