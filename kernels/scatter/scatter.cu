#include "kernels/cuda/common.cuh"
#include "kernels/scatter/scatter_args.h"

KERNEL weir_scatter_targets(const scatter_args args) {
    const void *indices = args.tensors.inputs[SCATTER_INDICES];
    for_each_index(args.tuples.count, [&](int64_t tuple) {
        offsets<3> at = locate<3>(args.tuples, tuple);
        int64_t offset;
        bool fits = indexed_offset(&args.indexed, indices, at.of[SCATTER_AT], &offset);
        if (!fits) atomicExch(args.tensors.status_word, args.fault);
        args.targets[tuple] = fits ? at.of[SCATTER_TO] + offset : -1;
    });
}

/* Calls body(element, place, update_at) for each element of each tuple's slice. `place` is the
 * tuple's in the order, and update_at(place) reads the element's update from any tuple. */
template <class T, class Body> void for_each_update(const scatter_args &args, Body body) {
    const T *updates = static_cast<const T *>(args.tensors.inputs[SCATTER_UPDATES]);
    for_each_index(args.tuples.count * args.slice.count, [&](int64_t place) {
        offsets<4> within = locate<4>(args.slice, peel(place, args.slice_length));
        int64_t target = args.targets[args.order[place]];
        if (target < 0) return;
        T &element = static_cast<T *>(args.tensors.output)[target + within.of[SCATTER_TO]];
        body(element, place, [&](int64_t at) {
            int64_t start = locate<4>(args.tuples, args.order[at]).of[SCATTER_FROM];
            return updates[start + within.of[SCATTER_FROM]];
        });
    });
}

inline bool shares_with_next(const scatter_args &args, int64_t place) {
    return place >= 0 && place + 1 < args.tuples.count &&
           args.targets[args.order[place]] == args.targets[args.order[place + 1]];
}

/* Of the tuples that share a target, only the last writes. */
#define REPLACE(bytes, T)                                                                          \
    KERNEL weir_scatter_##bytes(const scatter_args args) {                                         \
        for_each_update<T>(args, [&](T &element, int64_t place, auto update_at) {                  \
            if (!shares_with_next(args, place)) element = update_at(place);                        \
        });                                                                                        \
    }
FOR_EACH_ELEMENT_SIZE(REPLACE)

/* The first combines them all, in order. */
#define COMBINE(name, T, Wrapping, dtype)                                                          \
    KERNEL weir_scatter_##name(const scatter_args args) {                                          \
        for_each_update<T>(args, [&](T &element, int64_t place, auto update_at) {                  \
            if (shares_with_next(args, place - 1)) return;                                         \
            T value = element;                                                                     \
            do value = scatter_combine_##name(args.kind, value, update_at(place));                 \
            while (shares_with_next(args, place++));                                               \
            element = value;                                                                       \
        });                                                                                        \
    }
FOR_EACH_SCATTERED_TYPE(COMBINE)
