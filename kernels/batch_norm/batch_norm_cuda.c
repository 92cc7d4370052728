#include "kernels/batch_norm/batch_norm.h"
#include "kernels/batch_norm/batch_norm_cuda_args.h"
#include "kernels/cuda/stages.h"

#define SOURCE "kernels/batch_norm/batch_norm.cu"

/* About eight for each multiprocessor of an H100. */
#define ENOUGH_BLOCKS 1024
/* Fewer would not repay what a thread spends on its channels' figures. */
#define FEWEST_ROWS_PER_THREAD 8
/* There are few channels and many parts, so a block that merges those is narrow and tall. */
#define MERGING_WIDTH 4

/* Threads side by side read up to a warp's worth of neighbouring `columns`. */
static cuda_grid grid_over(int64_t rows, int64_t columns, unsigned widest) {
    cuda_grid grid = {.group = 1};
    while (grid.group < columns && grid.group < widest) grid.group *= 2;
    grid.blocks = ceil_div(columns, grid.group);
    int64_t layers = ceil_div(rows, (int64_t)(CUDA_BLOCK / grid.group) * FEWEST_ROWS_PER_THREAD);
    grid.layers = (unsigned)MAX(MIN(layers, ENOUGH_BLOCKS / grid.blocks), 1);
    return grid;
}

static int widest_access(const kernel_setup *setup) {
    const op_call *call = setup->call;
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i].rank > 1 && setup->alignments[i] < CUDA_WIDEST_ACCESS) return 1;
    }
    return call->outputs->dims[1] % CUDA_VECTOR ? 1 : CUDA_VECTOR;
}

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    const char *name = op_get(call->op)->name;
    int64_t channels = call->outputs->dims[1], rows = desc_count(call->outputs) / channels;
    int width = widest_access(setup);
    cuda_grid grid = grid_over(rows, channels / width, CUDA_WARP);
    batch_norm_args args = {.rows = rows,
                            .channels = channels,
                            .parts = grid.layers,
                            .divisor = (float)MAX(rows, 1),
                            .attrs = call->attrs->batch_norm};
    cuda_stage stages[] = {
        {cuda_entry_in(SOURCE, "weir_%s_parts_x%d", name, width), grid},
        /* It must have one layer. */
        {cuda_entry_in(SOURCE, "weir_%s_merge", name),
         grid_over(1, channels, args.parts > CUDA_BLOCK / CUDA_WARP ? MERGING_WIDTH : CUDA_WARP)},
        {cuda_entry_in(SOURCE, "weir_%s_apply_x%d", name, width), grid}};
    size_t summary = call->op == OP_BATCH_NORM ? sizeof(channel_moments) : sizeof(channel_slopes);
    setup->workspace_bytes = (size_t)(args.parts * channels) * summary;
    return cuda_prepare_stages(setup, stages, COUNT_OF(stages), &args, sizeof args);
}

static const float *optional_input(const kernel_run *run, int index) {
    return desc_present(&run->call->inputs[index]) ? run->inputs[index] : NULL;
}

static weir_status run_forward(const kernel_run *run) {
    batch_norm_tensors tensors = {.x = run->inputs[BATCH_NORM_X],
                                  .scale = run->inputs[BATCH_NORM_SCALE],
                                  .bias = run->inputs[BATCH_NORM_BIAS],
                                  .residual = optional_input(run, BATCH_NORM_RESIDUAL),
                                  .mean = run->outputs[BATCH_NORM_MEAN],
                                  .variance = run->outputs[BATCH_NORM_VARIANCE],
                                  .result = run->outputs[BATCH_NORM_Y],
                                  .parts = run->workspace};
    return cuda_run_stages(run, &tensors, sizeof tensors);
}

static weir_status run_gradient(const kernel_run *run) {
    batch_norm_tensors tensors = {.x = run->inputs[BATCH_NORM_GRAD_X],
                                  .scale = run->inputs[BATCH_NORM_GRAD_SCALE],
                                  .dy = run->inputs[BATCH_NORM_GRAD_DY],
                                  .gate = optional_input(run, BATCH_NORM_GRAD_GATE),
                                  .mean = (float *)run->inputs[BATCH_NORM_GRAD_MEAN],
                                  .variance = (float *)run->inputs[BATCH_NORM_GRAD_VARIANCE],
                                  .result = run->outputs[BATCH_NORM_DX],
                                  .dscale = run->outputs[BATCH_NORM_DSCALE],
                                  .dbias = run->outputs[BATCH_NORM_DBIAS],
                                  .parts = run->workspace};
    return cuda_run_stages(run, &tensors, sizeof tensors);
}

static const kernel forward = {"cuda", prepare, run_forward, cuda_release_stages};
static const kernel gradient = {"cuda", prepare, run_gradient, cuda_release_stages};

const kernel *const batch_norm_cuda_kernels[] = {&forward, NULL};
const kernel *const batch_norm_grad_cuda_kernels[] = {&gradient, NULL};
