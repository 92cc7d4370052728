#include "kernels/cuda/launch.h"
#include "kernels/linear_attention/linear_attention.h"

static weir_status prepare(kernel_setup *setup) {
    const int64_t *sizes = setup->call->outputs[0].dims;
    const int64_t key_size = setup->call->inputs[LINEAR_KEYS].dims[3];
    unsigned group = MIN(cuda_row_group(ceil_div(key_size, CUDA_VECTOR)), CUDA_WARP);
    linear_attention_args args = {0};
    return cuda_prepare_launch(
        setup,
        cuda_entry_in("kernels/linear_attention/linear_attention.cu", "weir_linear_attention"),
        cuda_grid_of_rows(sizes[0] * sizes[1] * sizes[3], group), &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    linear_attention_args *args = (linear_attention_args *)launch->args;
    *args = linear_attention_args_of(run->call, run->inputs, run->outputs[0]);
    return cuda_launch_queue(launch, run->task);
}

static const kernel linear_attention = {"cuda", prepare, run, free};

const kernel *const linear_attention_cuda_kernels[] = {&linear_attention, NULL};
