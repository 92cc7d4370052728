/* Reductions. Each step rounds to the element's type, and integers wrap. */
#include "tests/simgpu/common/floats.h"
#include "tests/simgpu/nccl/rank.h"

size_t type_size(int type) {
    static const size_t sizes[ncclNumTypes] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,  [ncclInt32] = 4,   [ncclUint32] = 4,
        [ncclInt64] = 8,   [ncclUint64] = 8, [ncclFloat16] = 2, [ncclBfloat16] = 2,
        [ncclFloat32] = 4, [ncclFloat64] = 8};
    return sizes[type];
}

static double on_reals(int operation, double a, double b) {
    switch (operation) {
    case ncclSum: return a + b;
    case ncclProd: return a * b;
    case ncclMax: return fmax(a, b);
    default: return fmin(a, b);
    }
}

/* Flipping `sign` puts signed numbers in the order of unsigned ones. */
static uint64_t on_integers(int operation, uint64_t a, uint64_t b, uint64_t sign) {
    switch (operation) {
    case ncclSum: return a + b;
    case ncclProd: return a * b;
    case ncclMax: return larger(a ^ sign, b ^ sign) ^ sign;
    default: return smaller(a ^ sign, b ^ sign) ^ sign;
    }
}

static uint64_t on_bits(const signature *call, uint64_t a, uint64_t b) {
    int operation = call->operation;
    int fraction = call->type == ncclFloat16 ? F16_FRACTION : BF16_FRACTION;
    switch (call->type) {
    case ncclFloat32: return f32_bits((float)on_reals(operation, f32_from(a), f32_from(b)));
    case ncclFloat64: return f64_bits(on_reals(operation, f64_from(a), f64_from(b)));
    case ncclFloat16:
    case ncclBfloat16:
        return short_float_bits(
            on_reals(operation, short_float_from(a, fraction), short_float_from(b, fraction)),
            fraction);
    case ncclInt8: return on_integers(operation, a, b, UINT64_C(1) << 7);
    case ncclInt32: return on_integers(operation, a, b, UINT64_C(1) << 31);
    case ncclInt64: return on_integers(operation, a, b, UINT64_C(1) << 63);
    default: return on_integers(operation, a, b, 0);
    }
}

void combine(const signature *call, void *into, const void *other) {
    size_t size = type_size(call->type);
    for (size_t at = 0; at < call->count * size; at += size) {
        uint64_t a = 0, b = 0;
        memcpy(&a, (char *)into + at, size);
        memcpy(&b, (const char *)other + at, size);
        a = on_bits(call, a, b);
        memcpy((char *)into + at, &a, size);
    }
}
