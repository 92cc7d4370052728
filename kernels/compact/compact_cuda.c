/* One launch counts each chunk's flags. In the next, each block adds up the counts before its own.
 */
#include "kernels/compact/compact.h"
#include "kernels/compact/compact_cuda_args.h"
#include "kernels/cuda/launch.h"

#define SOURCE "kernels/compact/compact.cu"

enum { SHORTEST_CHUNK = 4 * CUDA_BLOCK, MOST_CHUNKS = 2048 };

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    compact_args args = {.length = call->inputs[COMPACT_FLAGS].dims[0],
                         .wanted = call->outputs->dims[0]};
    args.chunk_length =
        MAX((int64_t)round_up(ceil_div(args.length, MOST_CHUNKS), CUDA_BLOCK), SHORTEST_CHUNK);
    args.chunks = MAX(ceil_div(args.length, args.chunk_length), 1);
    setup->workspace_bytes = (size_t)args.chunks * sizeof *args.counts;
    bool only_counts = compact_only_counts(call);
    return cuda_prepare_launch(
        setup, cuda_entry_in(SOURCE, "weir_compact_%s", only_counts ? "total" : "list"),
        cuda_grid_of_blocks(only_counts ? 1 : args.chunks), &args, sizeof args);
}

static weir_status run(const kernel_run *run) {
    cuda_launch *launch = run->state;
    compact_args *args = (compact_args *)launch->args;
    args->tensors = cuda_tensors_of(run);
    args->counts = run->workspace;
    TRY(cuda_launch_once(run->task, cuda_entry_in(SOURCE, "weir_compact_count"),
                         cuda_grid_of_blocks(args->chunks), args));
    return cuda_launch_queue(launch, run->task);
}

static const kernel compact = {"cuda", prepare, run, free};

const kernel *const compact_cuda_kernels[] = {&compact, NULL};
