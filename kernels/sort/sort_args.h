/* What the host and the GPU both know of OP_SORT. */
#ifndef WEIR_KERNELS_SORT_SORT_ARGS_H
#define WEIR_KERNELS_SORT_SORT_ARGS_H

#include "kernels/cuda/common_args.h"
#include "kernels/sort/key_args.h"

/* The input is (rows / inner, length, inner), and the output has `kept` in place of `length`. */
typedef struct sort_layout {
    int64_t rows, length, kept, inner;
    weir_dtype dtype;
    int element_size;
    bool descending, positions;
} sort_layout;

/* Rising keys are the wanted order, whatever the type and the direction. */
typedef struct sort_entry {
    int64_t key, position;
} sort_entry;

/* Where a row starts in the input, and in the output. */
typedef struct sort_row {
    int64_t from, to;
} sort_row;

static inline sort_row sort_row_at(const sort_layout *layout, int64_t index) {
    int64_t outer = index / layout->inner * layout->inner, inner = index - outer;
    sort_row row = {outer * layout->length + inner, outer * layout->kept + inner};
    return row;
}

static inline sort_entry sort_entry_at(const sort_layout *layout, const void *x, sort_row row,
                                       int64_t position) {
    int64_t key = sort_key(layout->dtype, x, row.from + position * layout->inner);
    sort_entry entry = {layout->descending ? ~key : key, position};
    return entry;
}

/* Stores the element that was at `position` as the row's result `place`. */
static inline void sort_store(const sort_layout *layout, const void *x, void *y, sort_row row,
                              int64_t place, int64_t position) {
    int64_t from = row.from + position * layout->inner, to = row.to + place * layout->inner;
    if (layout->positions) {
        ((int64_t *)y)[to] = position;
        return;
    }
    switch (layout->element_size) {
    case 1: ((int8_t *)y)[to] = ((const int8_t *)x)[from]; break;
    case 2: ((int16_t *)y)[to] = ((const int16_t *)x)[from]; break;
    case 4: ((int32_t *)y)[to] = ((const int32_t *)x)[from]; break;
    default: ((int64_t *)y)[to] = ((const int64_t *)x)[from];
    }
}

typedef struct sort_args {
    cuda_tensors tensors;
    sort_layout layout;
    const sort_entry *from; /* Sorted in runs of `run`; NULL while that is 1. */
    sort_entry *to;         /* NULL in the last pass. */
    int64_t run;
} sort_args;

#endif
