/* A group of threads takes a row in pieces of one element each, and carries the total along. */
#include "kernels/accumulate/accumulate_cuda_args.h"
#include "kernels/cuda/rows.cuh"
#include "kernels/cuda/types.cuh"

/* Each thread's value combined with those before it, as `before` and `through`, and the whole. */
template <class T> struct scan { T before, through, whole; };

template <class T, class Combine> scan<T> group_scan(T value, T start, Combine combine) {
    if (blockDim.x == 1) return {start, value, value};
    __shared__ T of_threads[CUDA_BLOCK];
    T *of_group = of_threads + threadIdx.y * blockDim.x;
#pragma unroll 1
    for (unsigned distance = 1;; distance *= 2) {
        __syncthreads(); /* The previous values may still have readers. */
        of_group[threadIdx.x] = value;
        __syncthreads();
        if (distance == blockDim.x) break;
        if (threadIdx.x >= distance) value = combine(of_group[threadIdx.x - distance], value);
    }
    return {threadIdx.x ? of_group[threadIdx.x - 1] : start, value, of_group[blockDim.x - 1]};
}

template <class T> void accumulate(const accumulate_args &args) {
    const T start = args.attrs.product;
    auto combine = [&](T a, T b) { return args.attrs.product ? times()(a, b) : plus()(a, b); };
    for_each_row(args.rows.count, [&](int64_t index, bool exists) {
        offsets<2> at = locate<2>(args.rows, index);
        T carried = start;
#pragma unroll 1
        for (int64_t first = 0; first < args.length; first += blockDim.x) {
            int64_t i = first + threadIdx.x;
            bool inside = exists && i < args.length;
            int64_t from = at.of[0] + args.firsts[0] + i * args.steps[0];
            int64_t to = at.of[1] + args.firsts[1] + i * args.steps[1];
            T own = inside ? read_wide<T>(args.dtype, args.tensors.inputs[0], from) : start;
            scan<T> piece = group_scan(own, start, combine);
            T total = combine(carried, args.attrs.exclusive ? piece.before : piece.through);
            if (inside) write_narrow(args.dtype, args.tensors.output, to, total);
            carried = combine(carried, piece.whole);
        }
    });
}

KERNEL weir_accumulate_real(const accumulate_args args) {
    accumulate<double>(args);
}

KERNEL weir_accumulate_integer(const accumulate_args args) {
    accumulate<int64_t>(args);
}
