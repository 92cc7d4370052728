#include "kernels/cuda/launch.h"
#include "kernels/gather/address.h"
#include "kernels/gather/gather.h"
#include "kernels/gather/gather_cuda_args.h"

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *x = setup->call->inputs, *y = setup->call->outputs;
    addressing at = addressing_of(setup->call, x, y);
    gather_args args = {
        .walk = cuda_walk_of(loop_nest_of(LOOP_OPERANDS(y, &at.in_x, &at.in_indices))),
        .indexed = at.indexed,
        .fault = KERNEL_FAULT_INDEX,
    };

    size_t size = weir_dtype_size(x->dtype);
    cuda_alignments alignments = cuda_alignments_of(setup);
    for (int i = 0; i < args.indexed.count; i++) alignments.of[1] |= args.indexed.strides[i];
    int unit = cuda_walk_unit(&args.walk, alignments, size);
    cuda_walk_count_units(&args.walk, unit);
    for (int i = 0; i < args.indexed.count; i++) args.indexed.strides[i] /= unit;
    cuda_entry entry =
        cuda_entry_in("kernels/gather/gather.cu", "weir_gather_%zu", size * (size_t)unit);
    return cuda_prepare_launch(setup, entry, cuda_grid_of_threads(args.walk.count), &args,
                               sizeof args);
}

static const kernel gather = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const gather_cuda_kernels[] = {&gather, NULL};
