#include "kernels/cuda/launch.h"
#include "kernels/resample/resample.h"

#define SOURCE "kernels/resample/resample.cu"

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *y = setup->call->outputs;
    resample_args args = {.geometry = resample_geometry_of(setup->call)};
    const resample_geometry *geometry = &args.geometry;
    int64_t alignment = cuda_alignments_of(setup).of[1 + RESAMPLE_INPUT];
    int width = (geometry->cell | alignment) % CUDA_VECTOR ? 1 : CUDA_VECTOR;
    for (int i = 0; i < geometry->rank; i++) {
        args.outputs[i] = cuda_divisor_of(geometry->axes[i].output);
    }
    args.cell = cuda_divisor_of(geometry->cell / width);
    args.count = desc_count(y) / width;
    args.outer_taps = resample_joint_taps(geometry, geometry->rank - 1);
    setup->workspace_bytes = (size_t)geometry->table_length * sizeof *args.table;
    cuda_entry entry =
        geometry->axes[geometry->rank - 1].taps > 1
            ? cuda_entry_in(SOURCE, "weir_blend_x%d", width)
            : cuda_entry_in(SOURCE, "weir_move_%zu_x%d", weir_dtype_size(y->dtype), width);
    return cuda_prepare_launch(setup, entry, cuda_grid_of_threads(args.count), &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    resample_args *args = (resample_args *)launch->args;
    args->table = run->workspace;
    if (args->geometry.table_length) {
        TRY(cuda_launch_once(run->task, cuda_entry_in(SOURCE, "weir_resample_table"),
                             cuda_grid_of_threads(args->geometry.table_length), args));
    }
    return cuda_run_launch(run);
}

static const kernel resample = {"cuda", prepare, run, free};

const kernel *const resample_cuda_kernels[] = {&resample, NULL};
