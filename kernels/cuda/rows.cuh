/* For kernels that combine the elements of rows. A row belongs to a group of blockDim.x threads (a
 * power of two), and a block holds blockDim.y groups. */
#pragma once

#include "kernels/cuda/common.cuh"

/* Calls body(row, true) for every row. The whole block must reach each group_reduce, so groups past
 * the last row get body(0, false), and must touch no memory. */
template <class Body> void for_each_row(int64_t count, Body body) {
    int64_t step = int64_t(gridDim.x) * blockDim.y;
#pragma unroll 1
    for (int64_t first = int64_t(blockIdx.x) * blockDim.y; first < count; first += step) {
        bool exists = first + threadIdx.y < count;
        body(exists ? first + threadIdx.y : 0, exists);
    }
}

/* Gives each thread the combination of its group's values, formed in a fixed order. */
template <class T, class Combine> T group_reduce(T value, Combine combine) {
#pragma unroll
    for (unsigned distance = CUDA_WARP / 2; distance > 0; distance /= 2) {
        if (distance < blockDim.x) value = combine(value, __shfl_xor_sync(~0u, value, distance));
    }
    if (blockDim.x <= CUDA_WARP) return value;

    __shared__ T of_warps[CUDA_BLOCK / CUDA_WARP];
    unsigned warps = blockDim.x / CUDA_WARP;
    T *of_group = of_warps + threadIdx.y * warps;
    __syncthreads(); /* The previous call may still have readers. */
    if (threadIdx.x % CUDA_WARP == 0) of_group[threadIdx.x / CUDA_WARP] = value;
    __syncthreads();
    value = of_group[0];
#pragma unroll 1
    for (unsigned i = 1; i < warps; i++) value = combine(value, of_group[i]);
    return value;
}

/* A thread's share of a row of `length` packs. The first few stay in registers, so that most rows
 * are read once however many passes are made. */
template <class T, int WIDTH, class Load> struct cached_row {
    int64_t length;
    Load load;
    pack<T, WIDTH> cache[CUDA_ROW_CACHE];

    cached_row(int64_t length, Load load) : length(length), load(load) {
#pragma unroll
        for (int i = 0; i < CUDA_ROW_CACHE; i++) {
            unsigned at = threadIdx.x + i * blockDim.x;
            cache[i] = at < length ? load(at) : splat<T, WIDTH>(0);
        }
    }

    /* Calls visit(values, position). */
    template <class Visit> void for_each(Visit visit) const {
#pragma unroll
        for (int i = 0; i < CUDA_ROW_CACHE; i++) {
            unsigned at = threadIdx.x + i * blockDim.x;
            if (at < length) visit(cache[i], at);
        }
#pragma unroll 1
        for (int64_t at = threadIdx.x + CUDA_ROW_CACHE * blockDim.x; at < length;
             at += blockDim.x) {
            visit(load(at), at);
        }
    }

    /* Combines term(x) over the whole row. */
    template <class Term, class Combine> T reduce(T total, Term term, Combine combine) const {
        for_each([&](pack<T, WIDTH> values, int64_t) {
            for (int i = 0; i < WIDTH; i++) total = combine(total, term(values.lane[i]));
        });
        return group_reduce(total, combine);
    }
};
