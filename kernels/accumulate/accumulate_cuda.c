#include <string.h>

#include "kernels/accumulate/accumulate.h"
#include "kernels/accumulate/accumulate_cuda_args.h"
#include "kernels/cuda/launch.h"
#include "kernels/element.h"

static weir_status prepare(kernel_setup *setup) {
    accumulate_layout layout = accumulate_layout_of(setup->call);
    accumulate_args args = {.rows = cuda_walk_of(layout.rows),
                            .length = layout.length,
                            .dtype = setup->call->inputs->dtype,
                            .attrs = setup->call->attrs->accumulate};
    memcpy(args.firsts, layout.firsts, sizeof args.firsts);
    memcpy(args.steps, layout.steps, sizeof args.steps);
    cuda_entry entry = cuda_entry_in("kernels/accumulate/accumulate.cu", "weir_accumulate_%s",
                                     dtype_is_float(args.dtype) ? "real" : "integer");
    cuda_grid grid = cuda_grid_of_strided_rows(&args.rows, args.length, args.steps[0]);
    return cuda_prepare_launch(setup, entry, grid, &args, sizeof args);
}

static const kernel accumulate = CUDA_SINGLE_LAUNCH(prepare);

const kernel *const accumulate_cuda_kernels[] = {&accumulate, NULL};
