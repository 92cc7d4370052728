/* What the host and the GPU both know of OP_SCATTER. */
#ifndef WEIR_KERNELS_SCATTER_SCATTER_ARGS_H
#define WEIR_KERNELS_SCATTER_SCATTER_ARGS_H

#include "kernels/gather/address_args.h"

enum { SCATTER_DATA, SCATTER_INDICES, SCATTER_UPDATES, SCATTER_INPUT_COUNT };

/* The operands of loops over the updates. The first is row-major, and only sets their order. */
enum { SCATTER_ORDER, SCATTER_TO, SCATTER_AT, SCATTER_FROM };

/* Those that can be combined, each with the type whose arithmetic wraps. */
#define FOR_EACH_SCATTERED_TYPE(X)                                                                 \
    X(float32, float, float, WEIR_FLOAT32)                                                         \
    X(float64, double, double, WEIR_FLOAT64)                                                       \
    X(int32, int32_t, uint32_t, WEIR_INT32)                                                        \
    X(int64, int64_t, uint64_t, WEIR_INT64)                                                        \
    X(uint64, uint64_t, uint64_t, WEIR_UINT64)

#define DEFINE_COMBINE(name, T, Wrapping, dtype)                                                   \
    static inline T scatter_combine_##name(scatter_kind kind, T old, T update) {                   \
        if (kind == SCATTER_ADD) return (T)((Wrapping)old + (Wrapping)update);                     \
        if (kind == SCATTER_MUL) return (T)((Wrapping)old * (Wrapping)update);                     \
        bool stays = kind == SCATTER_MAX ? old >= update : old <= update;                          \
        return stays || old != old ? old : update;                                                 \
    }
FOR_EACH_SCATTERED_TYPE(DEFINE_COMBINE)

typedef struct scatter_args {
    cuda_tensors tensors;
    cuda_walk tuples, slice;
    cuda_divisor slice_length;
    indexed_axes indexed;
    int64_t *targets;     /* For each tuple, where its slice starts in the output, or -1. */
    const int64_t *order; /* The tuples by target, and otherwise as they were. */
    scatter_kind kind;
    int32_t fault; /* For the status word. */
} scatter_args;

#endif
