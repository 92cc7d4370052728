#include "kernels/cuda/launch.h"
#include "kernels/recurrence/recurrence.h"

static weir_status prepare(kernel_setup *setup) {
    recurrence_args args = {.sizes = recurrence_sizes_of(setup->call), .fault = KERNEL_FAULT_INDEX};
    unsigned group = MIN(cuda_row_group(ceil_div(args.sizes.width, CUDA_VECTOR)), CUDA_WARP);
    return cuda_prepare_launch(
        setup, cuda_entry_in("kernels/recurrence/recurrence.cu", "weir_recurrence"),
        cuda_grid_of_rows(args.sizes.batch * args.sizes.width, group), &args, sizeof args);
}

static weir_status run_phase(const kernel_run *run, recurrence_args *args, recurrence_phase phase) {
    args->phase = phase;
    return cuda_run_launch(run);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    recurrence_args *args = (recurrence_args *)launch->args;
    args->peepholes = run->inputs[RECURRENCE_PEEPHOLES];
    args->lengths = run->inputs[RECURRENCE_LENGTHS];
    TRY(run_phase(run, args, RECURRENCE_BEGIN));
    for (int64_t turn = 0; turn < args->sizes.steps; turn++) {
        args->row = recurrence_row(&args->sizes, turn);
        if (args->sizes.attrs.resets_first) TRY(run_phase(run, args, RECURRENCE_RESET));
        TRY(run_phase(run, args, RECURRENCE_ADVANCE));
    }
    return run_phase(run, args, RECURRENCE_END);
}

static const kernel recurrence = {"cuda", prepare, run, free};

const kernel *const recurrence_cuda_kernels[] = {&recurrence, NULL};
