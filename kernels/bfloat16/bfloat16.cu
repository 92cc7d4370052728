/* Copies float32 values, rounded to bfloat16, into elements of either type. */
#include "kernels/cuda/copy_args.h"
#include "kernels/cuda/types.cuh"

/* Bits is an unsigned integer as wide as an element of the copy. */
template <class Bits, int WIDTH> void round_into(const copy_args &args) {
    for_each_index(args.walk.count, [&](int64_t i) {
        offsets<2> at = locate<2>(args.walk, i);
        pack<float, WIDTH> values = load<float, WIDTH>(args.tensors.inputs[0], at.of[1]);
        store(args.tensors.output, at.of[0], map(values, [](float x) {
                  return Bits(Bits(to_bfloat16(x)) << (8 * sizeof(Bits) - 16));
              }));
    });
}

KERNEL weir_round_into_float32_x1(const copy_args args) {
    round_into<uint32_t, 1>(args);
}

KERNEL weir_round_into_float32_x4(const copy_args args) {
    round_into<uint32_t, CUDA_VECTOR>(args);
}

KERNEL weir_round_into_bfloat16_x1(const copy_args args) {
    round_into<uint16_t, 1>(args);
}

KERNEL weir_round_into_bfloat16_x4(const copy_args args) {
    round_into<uint16_t, CUDA_VECTOR>(args);
}
