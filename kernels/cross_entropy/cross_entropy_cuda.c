#include "kernels/cross_entropy/cross_entropy.h"
#include "kernels/cross_entropy/cross_entropy_args.h"
#include "kernels/cuda/launch.h"

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *inputs = setup->call->inputs;
    cross_entropy_args args = {
        .rows = inputs[0].dims[0], .classes = inputs[0].dims[1], .label_type = inputs[1].dtype};
    cuda_entry entry =
        cuda_entry_in("kernels/cross_entropy/cross_entropy.cu", "weir_cross_entropy");
    cuda_grid grid = cuda_grid_of_rows(args.rows, cuda_row_group(args.classes));
    return cuda_prepare_launch(setup, entry, grid, &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    cross_entropy_args *args = (void *)launch->args;
    args->gradient = run->outputs[1];
    return cuda_run_launch(run);
}

static const kernel cross_entropy = {"cuda", prepare, run, free};

const kernel *const cross_entropy_cuda_kernels[] = {&cross_entropy, NULL};
