#include "kernels/cuda/launch.h"
#include "kernels/suppress/suppress.h"

static weir_status prepare(kernel_setup *setup) {
    suppress_args args = {.problem = suppress_problem_of(setup->call)};
    setup->workspace_bytes =
        (size_t)(args.problem.lists * args.problem.length) * sizeof *args.alive;
    return cuda_prepare_launch(setup,
                               cuda_entry_in("kernels/suppress/suppress.cu", "weir_suppress"),
                               cuda_grid_of_blocks(args.problem.lists), &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    suppress_args *args = (suppress_args *)launch->args;
    args->alive = run->workspace;
    return cuda_run_launch(run);
}

static const kernel suppress = {"cuda", prepare, run, free};

const kernel *const suppress_cuda_kernels[] = {&suppress, NULL};
