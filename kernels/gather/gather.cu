#include "kernels/cuda/common.cuh"
#include "kernels/gather/gather_cuda_args.h"

template <class T> void gather(const gather_args &args) {
    const T *x = static_cast<const T *>(args.tensors.inputs[0]);
    const void *indices = args.tensors.inputs[1];
    for_each_index(args.walk.count, [&](int64_t i) {
        offsets<3> at = locate<3>(args.walk, i);
        int64_t offset;
        T value = {};
        if (indexed_offset(&args.indexed, indices, at.of[2], &offset)) {
            value = x[at.of[1] + offset];
        } else {
            atomicExch(args.tensors.status_word, args.fault);
        }
        static_cast<T *>(args.tensors.output)[at.of[0]] = value;
    });
}

#define GATHER(bytes, T)                                                                           \
    KERNEL weir_gather_##bytes(const gather_args args) {                                           \
        gather<T>(args);                                                                           \
    }
FOR_EACH_UNIT_SIZE(GATHER)
