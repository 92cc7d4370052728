#include "kernels/cuda/launch.h"
#include "kernels/determinant/determinant.h"
#include "kernels/determinant/determinant_args.h"

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *x = setup->call->inputs;
    determinant_args args = {.count = desc_count(setup->call->outputs),
                             .side = (int)x->dims[x->rank - 1],
                             .dtype = x->dtype};
    cuda_entry entry = cuda_entry_in("kernels/determinant/determinant.cu", "weir_determinant");
    return cuda_prepare_launch(setup, entry, cuda_grid_of_blocks(args.count), &args, sizeof args);
}

static const kernel determinant = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const determinant_cuda_kernels[] = {&determinant, NULL};
