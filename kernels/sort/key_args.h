/* The order of numbers of any type, as that of int64 keys, for the host and the GPU alike. */
#ifndef WEIR_KERNELS_SORT_KEY_ARGS_H
#define WEIR_KERNELS_SORT_KEY_ARGS_H

#include "kernels/attrs.h"

#define SORT_NAN_KEY 0x7fffffffffffffffLL

/* The two zeros share a key, and so do all NaNs. */
static inline int64_t sort_key_of_real(bool negative, int64_t magnitude, int64_t infinity) {
    return magnitude > infinity ? SORT_NAN_KEY : negative ? -magnitude : magnitude;
}

static inline int64_t sort_key(weir_dtype dtype, const void *x, int64_t at) {
    switch (dtype) {
    case WEIR_FLOAT32: {
        int32_t bits = ((const int32_t *)x)[at];
        return sort_key_of_real(bits < 0, bits & 0x7fffffff, 0x7f800000);
    }
    case WEIR_FLOAT64: {
        int64_t bits = ((const int64_t *)x)[at];
        return sort_key_of_real(bits < 0, bits & 0x7fffffffffffffffLL, 0x7ff0000000000000LL);
    }
    case WEIR_UINT8: return ((const uint8_t *)x)[at];
    case WEIR_INT8: return ((const int8_t *)x)[at];
    case WEIR_UINT16: return ((const uint16_t *)x)[at];
    case WEIR_INT16: return ((const int16_t *)x)[at];
    case WEIR_UINT32: return ((const uint32_t *)x)[at];
    case WEIR_INT32: return ((const int32_t *)x)[at];
    case WEIR_UINT64: return (int64_t)(((const uint64_t *)x)[at] ^ 1ULL << 63);
    default: return ((const int64_t *)x)[at];
    }
}

static inline bool sort_key_is_nan(weir_dtype dtype, int64_t key) {
    return key == SORT_NAN_KEY && (dtype == WEIR_FLOAT32 || dtype == WEIR_FLOAT64);
}

#endif
