/* What the CPU's gradients of convolutions share. */
#ifndef WEIR_KERNELS_CONV_GRAD_CONV_GRAD_CPU_H
#define WEIR_KERNELS_CONV_GRAD_CONV_GRAD_CPU_H

#include "kernels/conv_grad/conv_grad.h"
#include "kernels/cpu/lines.h"
#include "kernels/cpu/product.h"
#include "kernels/cpu/team.h"

extern const kernel conv_grad_input_depthwise_kernel, conv_grad_input_onednn_kernel,
    conv_grad_input_patch_kernel;
extern const kernel conv_grad_weight_winograd_kernel, conv_grad_weight_depthwise_kernel,
    conv_grad_weight_onednn_kernel, conv_grad_weight_patch_kernel;

/* The start of the state of each of Weir's own. */
typedef struct conv_grad_state {
    const simd_routines *simd;
    line_geometry lines;    /* Of the forward pass. */
    int64_t images, pixels; /* The pixels are those of all of dy. */
    int64_t groups, taps;
    int64_t channels, filters; /* Of one group. */
    int team;
} conv_grad_state;

/* Declines an empty input. */
weir_status conv_grad_state_init(conv_grad_state *state, const kernel_setup *setup);

/* For the input's gradient: sets some channels of some images to the addend, or else to 0. */
void begin_input_gradient(const kernel_run *run, int64_t first_image, int64_t images,
                          int64_t first_channel, int64_t channels);

/* The weights' gradient is a sum over the pixels, which are cut into parts if the threads would
 * otherwise have too little to share. Each part has a result of its own, whichever thread takes it,
 * and they are added in order. */
typedef struct weight_parts {
    int64_t count;
    member_space results; /* Of those after the first, whose own is the output. */
} weight_parts;

/* At most `most` parts, each of which has `items` work items. */
weight_parts weight_parts_add(kernel_setup *setup, int team, int64_t items, int64_t most);
float *weight_part_result(const kernel_run *run, const weight_parts *parts, int64_t part);
weir_status weight_parts_sum(const kernel_run *run, const weight_parts *parts);

/* Stores one filter's rows of `channels` floats, one for each tap and `step` apart. */
static inline void store_taps(float *filter, const float *rows, int64_t step, int64_t taps,
                              int64_t channels) {
    matrix_move(filter, (matrix_steps){1, taps}, rows, (matrix_steps){step, 1}, taps, channels);
}

/* A step for rows of `floats` that spreads them over all sets of the cache. */
static inline int64_t skewed_step(int64_t floats) {
    const int64_t line = 16;
    return (int64_t)round_up(floats, line) | line;
}

#endif
