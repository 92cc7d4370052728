#include "kernels/cuda/stages.h"
#include "kernels/cuda/window.h"
#include "kernels/pool_grad/pool_grad.h"
#include "kernels/pool_grad/pool_grad_cuda_args.h"

#define SOURCE "kernels/pool_grad/pool_grad.cu"

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    const pool_attrs *attrs = &call->attrs->pool;
    const tensor_desc *dy = &call->inputs[POOL_GRAD_DY], *dx = call->outputs;
    cuda_alignments aligned = cuda_alignments_of(setup);
    int64_t bits = dx->dims[1] | aligned.of[1 + POOL_GRAD_DY] | aligned.of[1 + POOL_GRAD_X];
    int width = bits % CUDA_VECTOR ? 1 : CUDA_VECTOR;
    pool_grad_args args = {
        .window = cuda_reverse_window_from(pool_grad_window(call)),
        .dy_count = desc_count(dy) / width,
        .dx_count = desc_count(dx) / width,
        .channels = cuda_divisor_of(dx->dims[1] / width),
        .averages = attrs->kind == POOL_AVERAGE,
        .count_pads = attrs->count_pads,
    };
    cuda_grid over_dx = cuda_grid_of_threads(args.dx_count);
    if (attrs->kind != POOL_MAX) {
        cuda_stage only = {cuda_entry_in(SOURCE, "weir_sum_pool_grad_x%d", width), over_dx};
        return cuda_prepare_stages(setup, &only, 1, &args, sizeof args);
    }
    if (desc_count(dx) / dx->dims[0] / dx->dims[1] > UINT32_MAX) {
        return fail(WEIR_UNSUPPORTED, "an image has 2^32 pixels or more");
    }
    cuda_stage stages[] = {
        {cuda_entry_in(SOURCE, "weir_find_maxima_x%d", width), cuda_grid_of_threads(args.dy_count)},
        {cuda_entry_in(SOURCE, "weir_max_pool_grad_x%d", width), over_dx}};
    setup->workspace_bytes = (size_t)desc_count(dy) * sizeof *args.tensors.winners;
    return cuda_prepare_stages(setup, stages, COUNT_OF(stages), &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    pool_grad_tensors tensors = {run->inputs[POOL_GRAD_DY], run->inputs[POOL_GRAD_X],
                                 run->outputs[0], run->workspace};
    return cuda_run_stages(run, &tensors, sizeof tensors);
}

static const kernel pool_grad = {"cuda", prepare, run, cuda_release_stages};

const kernel *const pool_grad_cuda_kernels[] = {&pool_grad, NULL};
