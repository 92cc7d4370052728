#include "kernels/cuda/launch.h"
#include "kernels/locate/locate.h"
#include "kernels/locate/locate_cuda_args.h"

static weir_status prepare(kernel_setup *setup) {
    locate_layout layout = locate_layout_of(setup->call);
    locate_args args = {.rows = cuda_walk_of(layout.rows),
                        .length = layout.length,
                        .step = layout.step,
                        .dtype = setup->call->inputs->dtype,
                        .attrs = setup->call->attrs->locate};
    return cuda_prepare_launch(setup, cuda_entry_in("kernels/locate/locate.cu", "weir_locate"),
                               cuda_grid_of_strided_rows(&args.rows, args.length, args.step), &args,
                               sizeof args);
}

static const kernel locate = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const locate_cuda_kernels[] = {&locate, NULL};
