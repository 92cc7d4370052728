#include "kernels/cuda/launch.h"
#include "kernels/optimizer/device.h"

static weir_status launch(optimizer_task on, const char *name, cuda_grid grid, const void *args) {
    cuda_entry entry = cuda_entry_in("kernels/optimizer/optimizer.cu", "weir_optimizer_%s", name);
    return cuda_launch_once(on.task, entry, grid, (void *)args);
}

static weir_status accumulate(optimizer_task on, const accumulate_gradient_args *args) {
    return launch(on, "accumulate", cuda_grid_of_threads(args->count / CUDA_VECTOR), args);
}

static weir_status sum_squares(optimizer_task on, const sum_squares_args *args) {
    int64_t blocks = ceil_div(args->count / CUDA_VECTOR, CUDA_BLOCK);
    return launch(on, "sum_squares", cuda_grid_of_blocks(MAX(1, MIN(blocks, OPTIMIZER_PARTS))),
                  args);
}

static weir_status judge(optimizer_task on, const judge_args *args) {
    return launch(on, "judge", cuda_grid_of_blocks(1), args);
}

static weir_status update(optimizer_task on, const update_args *args) {
    return launch(on, "update", cuda_grid_of_threads(args->count / CUDA_VECTOR), args);
}

const optimizer_kernels optimizer_on_cuda = {accumulate, sum_squares, judge, update};
