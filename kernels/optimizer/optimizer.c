#include "kernels/optimizer/optimizer.h"

#include "engine/context.h"
#include "kernels/optimizer/device.h"

static const optimizer_kernels *kernels_of(optimizer_task on) {
#if WEIR_WITH_CUDA
    if (task_device(on.task).kind != WEIR_CPU) return &optimizer_on_cuda;
#endif
    (void)on;
    return &optimizer_on_cpu;
}

weir_status optimizer_accumulate(optimizer_task on, float *sum, const float *term, int64_t count) {
    if (count == 0) return WEIR_OK;
    return kernels_of(on)->accumulate(on, &(accumulate_gradient_args){sum, term, count});
}

weir_status optimizer_sum_squares(optimizer_task on, const float *gradient, int64_t count,
                                  double *parts) {
    return kernels_of(on)->sum_squares(on, &(sum_squares_args){gradient, count, parts});
}

weir_status optimizer_judge(optimizer_task on, const step_tally *tally, const double *parts,
                            int part_count, float clip_norm, step_verdict *verdict) {
    return kernels_of(on)->judge(on, &(judge_args){tally, parts, part_count, clip_norm, verdict});
}

weir_status optimizer_update(optimizer_task on, const update_args *args) {
    return args->count == 0 ? WEIR_OK : kernels_of(on)->update(on, args);
}
