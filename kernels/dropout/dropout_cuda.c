#include "kernels/cuda/launch.h"
#include "kernels/dropout/dropout.h"
#include "kernels/dropout/dropout_cuda_args.h"

static weir_status prepare(kernel_setup *setup) {
    dropout_args args = {.walk = cuda_walk_of(dropout_nest(setup->call)),
                         .attrs = setup->call->attrs->dropout};
    cuda_alignments alignments = cuda_alignments_of(setup);
    alignments.of[2] = CUDA_VECTOR;
    int width = cuda_walk_vectorize(&args.walk, alignments);
    cuda_entry entry = cuda_entry_in("kernels/dropout/dropout.cu", "weir_dropout_x%d", width);
    return cuda_prepare_launch(setup, entry, cuda_grid_of_threads(args.walk.count), &args,
                               sizeof args);
}

static const kernel dropout = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const dropout_cuda_kernels[] = {&dropout, NULL};
