#include "kernels/cuda/launch.h"
#include "kernels/grid_sample/grid_sample.h"

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *y = setup->call->outputs;
    int width = y->dims[1] % CUDA_VECTOR ? 1 : CUDA_VECTOR;
    grid_sample_args args = {.geometry = grid_geometry_of(setup->call),
                             .channels = cuda_divisor_of(y->dims[1] / width),
                             .count = desc_count(y) / width};
    args.points = cuda_divisor_of(args.geometry.points);
    cuda_entry entry =
        cuda_entry_in("kernels/grid_sample/grid_sample.cu", "weir_grid_sample_x%d", width);
    return cuda_prepare_launch(setup, entry, cuda_grid_of_threads(args.count), &args, sizeof args);
}

static const kernel grid_sample = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const grid_sample_cuda_kernels[] = {&grid_sample, NULL};
