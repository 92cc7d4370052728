#include "kernels/compact/compact_cuda_args.h"
#include "kernels/cuda/rows.cuh"

inline bool flag_at(const compact_args &args, int64_t at) {
    return at < args.length && static_cast<const bool *>(args.tensors.inputs[0])[at];
}

KERNEL weir_compact_count(const compact_args args) {
    int64_t count = 0;
    for (int64_t i = threadIdx.x; i < args.chunk_length; i += CUDA_BLOCK) {
        count += flag_at(args, blockIdx.x * args.chunk_length + i);
    }
    count = group_reduce(count, plus());
    if (threadIdx.x == 0) args.counts[blockIdx.x] = count;
}

inline int64_t count_before(const compact_args &args, int64_t chunk) {
    int64_t count = 0;
    for (int64_t i = threadIdx.x; i < chunk; i += CUDA_BLOCK) count += args.counts[i];
    return group_reduce(count, plus());
}

KERNEL weir_compact_total(const compact_args args) {
    int64_t total = count_before(args, args.chunks);
    if (threadIdx.x == 0) *static_cast<int64_t *>(args.tensors.output) = total;
}

KERNEL weir_compact_list(const compact_args args) {
    __shared__ int of_warps[CUDA_BLOCK / CUDA_WARP];
    int64_t *out = static_cast<int64_t *>(args.tensors.output);
    const unsigned lane = threadIdx.x % CUDA_WARP, warp = threadIdx.x / CUDA_WARP;
    const int64_t total = count_before(args, args.chunks);
    int64_t found = count_before(args, blockIdx.x);
#pragma unroll 1
    for (int64_t first = 0; first < args.chunk_length; first += CUDA_BLOCK) {
        int64_t at = blockIdx.x * args.chunk_length + first + threadIdx.x;
        bool is_set = flag_at(args, at);
        unsigned votes = __ballot_sync(~0u, is_set);
        __syncthreads(); /* The previous pass may still have readers. */
        if (lane == 0) of_warps[warp] = __popc(votes);
        __syncthreads();
        int64_t place = found + __popc(votes & ((1u << lane) - 1));
        for (unsigned i = 0; i < CUDA_BLOCK / CUDA_WARP; i++) {
            found += of_warps[i];
            if (i < warp) place += of_warps[i];
        }
        if (is_set && place < args.wanted) out[place] = at;
    }
    for_each_index(args.wanted - total, [&](int64_t i) { out[total + i] = -1; });
}
