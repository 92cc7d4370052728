/* What the host and the GPU both know of OP_SUPPRESS. */
#ifndef WEIR_KERNELS_SUPPRESS_SUPPRESS_ARGS_H
#define WEIR_KERNELS_SUPPRESS_SUPPRESS_ARGS_H

#include "kernels/cuda/common_args.h"

enum {
    SUPPRESS_BOXES,
    SUPPRESS_CLASSES,
    SUPPRESS_ELIGIBLE,
    SUPPRESS_SCORES,
    SUPPRESS_MOST,
    SUPPRESS_OVERLAP,
    SUPPRESS_FLOOR,
    SUPPRESS_INPUT_COUNT
};

typedef struct box {
    float left, top, right, bottom, area;
} box;

/* Its four numbers lie `step` apart. */
static inline box box_read(const float *numbers, int64_t step, const suppress_attrs *attrs) {
    const bool centered = attrs->centered;
    float a = numbers[0], b = numbers[step], c = numbers[2 * step], d = numbers[3 * step];
    if (attrs->any_corners && !centered) {
        float left = c < a ? c : a, top = d < b ? d : b;
        c = c < a ? a : c;
        d = d < b ? b : d;
        a = left;
        b = top;
    }
    float width = centered ? c : c - a, height = centered ? d : d - b;
    float area = width < 0 || height < 0 ? 0 : width * height;
    box as_corners = {a, b, c, d, area};
    box as_center = {a - c / 2, b - d / 2, a + c / 2, b + d / 2, area};
    return centered ? as_center : as_corners;
}

static inline float box_shared_length(float low_a, float high_a, float low_b, float high_b) {
    float length = (high_a < high_b ? high_a : high_b) - (low_a > low_b ? low_a : low_b);
    return length > 0 ? length : 0;
}

static inline bool box_suppresses(const box *kept, const box *other, float overlap) {
    float shared = box_shared_length(kept->left, kept->right, other->left, other->right) *
                   box_shared_length(kept->top, kept->bottom, other->top, other->bottom);
    return shared / (kept->area + other->area - shared) > overlap;
}

typedef struct suppress_problem {
    suppress_attrs attrs;
    int64_t lists, lists_per_image, length, most;
    bool has_floor;
    float floor;
} suppress_problem;

enum { SUPPRESS_POSITION_BITS = 31, SUPPRESS_LONGEST = 0x7fffffff, SUPPRESS_NO_TURN = -1 };

/* The greatest priority takes the next turn. No two boxes of a list have the same. */
static inline int64_t suppress_priority(const suppress_problem *problem, float score,
                                        int64_t position) {
    if (problem->has_floor ? !(score > problem->floor) : score != score) return SUPPRESS_NO_TURN;
    union {
        float real;
        int32_t bits;
    } pun = {score};
    int64_t magnitude = pun.bits & 0x7fffffff;
    int64_t rank = 0x7fffffff + (pun.bits < 0 ? -magnitude : magnitude);
    return rank << SUPPRESS_POSITION_BITS | (SUPPRESS_LONGEST - position);
}

static inline int64_t suppress_position(int64_t priority) {
    return SUPPRESS_LONGEST - (priority & SUPPRESS_LONGEST);
}

typedef struct suppress_args {
    cuda_tensors tensors;
    suppress_problem problem;
    bool *alive; /* One for each box of each list. */
} suppress_args;

#endif
