/* What the CPU's convolutions share. Weir's own also take an OP_CONV_GRAD_INPUT of stride 1, which
 * is a convolution of dy with the filter reversed. Its addend stands where a residual does. */
#ifndef WEIR_KERNELS_CONV_CONV_CPU_H
#define WEIR_KERNELS_CONV_CONV_CPU_H

#include "kernels/cpu/lines.h"
#include "kernels/cpu/product.h"

extern const kernel conv_depthwise_kernel, conv_winograd_kernel, conv_panel_kernel,
    conv_direct_kernel, conv_onednn_kernel;

/* The start of the state of each of Weir's own. */
typedef struct conv_state {
    const simd_routines *simd;
    line_geometry lines;
    residual_plan residual;
    panel_form form;
    bool constant_filter, reversed;
    int packing_team;
    /* In the workspace: zeros that stand for padding, and a filter that each run must pack. */
    size_t zeros_offset, zeros_bytes, filter_offset;
} conv_state;

/* Declines an empty input or filter. The kernel may then change `form`. */
weir_status conv_state_init(conv_state *state, const kernel_setup *setup);

/* Makes room for `zeros` floats, and has the filter packed in `form`. */
weir_status conv_state_commit(conv_state *state, kernel_setup *setup, int64_t zeros);

typedef struct conv_job {
    const kernel_run *run;
    const float *filter, *zeros;
    product_ending ending; /* Its rows are the output's pixels. */
} conv_job;

weir_status conv_job_begin(const conv_state *state, const kernel_run *run, conv_job *job);

#endif
