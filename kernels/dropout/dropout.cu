#include "kernels/cuda/common.cuh"
#include "kernels/dropout/draw_args.h"
#include "kernels/dropout/dropout_cuda_args.h"

/* An index that is not constant would move the block out of registers. */
inline uint32_t word_of(const philox_block &block, unsigned index) {
    const uint32_t *words = block.words;
    return index & 2 ? (index & 1 ? words[3] : words[2]) : (index & 1 ? words[1] : words[0]);
}

template <int WIDTH> void dropout(const dropout_args &args) {
    const int64_t *key = static_cast<const int64_t *>(args.tensors.inputs[1]);
    const dropout_draw draw = dropout_draw_of(args.attrs, key, args.walk.count * WIDTH);
    for_each_index(args.walk.count, [&](int64_t i) {
        offsets<3> at = locate<3>(args.walk, i);
        pack<float, WIDTH> values =
            load<float, WIDTH>(args.tensors.inputs[0], at.of[1], args.walk.axes[0].strides[1]);
        uint64_t number = draw.first + at.of[2];
        philox_block block = dropout_block(&draw, number / PHILOX_WORDS);
#pragma unroll
        for (int lane = 0; lane < WIDTH; lane++, number++) {
            unsigned index = number % PHILOX_WORDS;
            if (lane > 0 && index == 0) block = dropout_block(&draw, number / PHILOX_WORDS);
            values.lane[lane] = dropout_apply(&draw, word_of(block, index), values.lane[lane]);
        }
        store(args.tensors.output, at.of[0], values);
    });
}

KERNEL weir_dropout_x1(const dropout_args args) {
    dropout<1>(args);
}

KERNEL weir_dropout_x4(const dropout_args args) {
    dropout<CUDA_VECTOR>(args);
}
