/* Integers of every width, and bools, are widened to 64 bits, and wrap when they are stored. */
#include "kernels/cuda/types.cuh"
#include "kernels/elementwise/elementwise.cuh"

inline int64_t apply(unary_kind kind, weir_dtype dtype, int64_t x) {
    bool negative = is_less(dtype, x, 0);
    switch (kind) {
    case UNARY_RELU: return negative ? 0 : x;
    case UNARY_NEG: return 0 - uint64_t(x);
    case UNARY_ABS: return negative ? 0 - uint64_t(x) : x;
    case UNARY_SIGN: return negative ? -1 : x != 0;
    case UNARY_NOT: return !x;
    default: return ~x;
    }
}

inline int64_t remainder_of(binary_kind kind, weir_dtype dtype, int64_t a, int64_t b) {
    int64_t rest = b == 0 ? 0 : minus()(a, times()(quotient(dtype, a, b), b));
    bool wrong_sign = rest != 0 && is_less(dtype, rest, 0) != is_less(dtype, b, 0);
    return kind == BINARY_MOD && wrong_sign ? rest + b : rest;
}

inline int64_t power(const weir_dtype *types, int64_t base, int64_t exponent) {
    uint64_t square = is_less(types[2], exponent, 0) ? quotient(types[1], 1, base) : base,
             result = 1;
#pragma unroll 1
    for (uint64_t left = exponent; left; left >>= 1, square *= square) {
        if (left & 1) result *= square;
    }
    return result;
}

inline int64_t apply(binary_kind kind, const weir_dtype *types, int64_t a, int64_t b) {
    const weir_dtype dtype = types[1];
    switch (kind) {
    case BINARY_ADD: return plus()(a, b);
    case BINARY_SUB: return minus()(a, b);
    case BINARY_MUL: return times()(a, b);
    case BINARY_DIV: return quotient(dtype, a, b);
    case BINARY_MOD:
    case BINARY_FMOD: return remainder_of(kind, dtype, a, b);
    case BINARY_POW: return power(types, a, b);
    case BINARY_MIN: return is_less(dtype, a, b) ? a : b;
    case BINARY_MAX: return is_less(dtype, a, b) ? b : a;
    case BINARY_EQUAL: return a == b;
    case BINARY_LESS: return is_less(dtype, a, b);
    case BINARY_LESS_EQUAL: return !is_less(dtype, b, a);
    case BINARY_AND:
    case BINARY_BIT_AND: return a & b;
    case BINARY_OR:
    case BINARY_BIT_OR: return a | b;
    case BINARY_SHIFT_LEFT: return uint64_t(b) < 64 ? uint64_t(a) << b : 0;
    case BINARY_SHIFT_RIGHT:
        if (uint64_t(b) >= 64) return is_less(dtype, a, 0) ? -1 : 0;
        return dtype == WEIR_UINT64 ? int64_t(uint64_t(a) >> b) : a >> b;
    default: return a ^ b;
    }
}

KERNEL weir_unary_integer(const elementwise_args args) {
    for_each_element<1, 1>(args, [&](const elements<1, 1> &each) {
        int64_t x = read_integer(args.types[1], args.tensors.inputs[0], each.at.of[1]);
        write_narrow(args.types[0], args.tensors.output, each.at.of[0],
                     apply(args.unary.kind, args.types[1], x));
    });
}

KERNEL weir_binary_integer(const elementwise_args args) {
    for_each_element<2, 1>(args, [&](const elements<2, 1> &each) {
        int64_t a = read_integer(args.types[1], args.tensors.inputs[0], each.at.of[1]);
        int64_t b = read_integer(args.types[2], args.tensors.inputs[1], each.at.of[2]);
        write_narrow(args.types[0], args.tensors.output, each.at.of[0],
                     apply(args.binary, args.types, a, b));
    });
}
