#include "kernels/cuda/launch.h"
#include "kernels/quantize/quantize.h"

#define SOURCE "kernels/quantize/quantize.cu"

enum { ELEMENTS_PER_BLOCK = 16 * CUDA_BLOCK, MOST_SHARES = 1024 };

static weir_status prepare_conversion(kernel_setup *setup) {
    const op_call *call = setup->call;
    quantize_args args = {.walk = cuda_walk_call(call, ~0u)};
    int width = cuda_walk_vectorize(&args.walk, cuda_alignments_of(setup));
    cuda_entry entry = cuda_entry_in(SOURCE, "weir_%s_%s_x%d", op_get(call->op)->name,
                                     weir_dtype_name(quantized_type(call)), width);
    return cuda_prepare_launch(setup, entry, cuda_grid_of_threads(args.walk.count), &args,
                               sizeof args);
}

static weir_status prepare_calibration(kernel_setup *setup) {
    quantize_args args = {.walk = cuda_walk_of(loop_nest_of(LOOP_OPERANDS(setup->call->inputs)))};
    int64_t shares = MIN(args.walk.count / ELEMENTS_PER_BLOCK + 1, MOST_SHARES);
    if (shares > 1) setup->workspace_bytes = (size_t)shares * sizeof(value_range);
    return cuda_prepare_launch(setup, cuda_entry_in(SOURCE, "weir_calibrate"),
                               cuda_grid_of_blocks(shares), &args, sizeof args);
}

/* The ends of the shares' ranges span what the whole does. */
static weir_status run_calibration(const kernel_run *run) {
    cuda_launch *launch = run->state;
    if (launch->grid.blocks == 1) return cuda_run_launch(run);
    TRY(cuda_launch_on(launch, run->task, (cuda_tensors){run->workspace, {run->inputs[0]}, NULL}));
    tensor_desc ends = {WEIR_FLOAT32, 1, {2 * launch->grid.blocks}, {1}};
    quantize_args args = {{run->outputs[0], {run->workspace}, NULL},
                          cuda_walk_of(loop_nest_of(LOOP_OPERANDS(&ends)))};
    return cuda_launch_once(run->task, launch->entry, cuda_grid_of_blocks(1), &args);
}

static const kernel conversion = CUDA_SINGLE_LAUNCH(prepare_conversion);
static const kernel calibration = {"cuda", prepare_calibration, run_calibration, free};

const kernel *const quantize_cuda_kernels[] = {&conversion, NULL};
const kernel *const calibrate_cuda_kernels[] = {&calibration, NULL};
