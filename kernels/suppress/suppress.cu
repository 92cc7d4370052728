#include "kernels/cuda/rows.cuh"
#include "kernels/suppress/suppress_args.h"

/* A block takes a list, and each thread the same boxes throughout. One pass strikes out what the
 * last kept box suppresses and finds the best of the rest, so nothing is sorted. */
KERNEL weir_suppress(const suppress_args args) {
    const suppress_problem &problem = args.problem;
    const float *boxes = static_cast<const float *>(args.tensors.inputs[SUPPRESS_BOXES]);
    const int32_t *classes = static_cast<const int32_t *>(args.tensors.inputs[SUPPRESS_CLASSES]);
    const bool *eligible = static_cast<const bool *>(args.tensors.inputs[SUPPRESS_ELIGIBLE]);
    const float *scores = static_cast<const float *>(args.tensors.inputs[SUPPRESS_SCORES]);
    for (int64_t list = blockIdx.x; list < problem.lists; list += gridDim.x) {
        const int64_t image = list / problem.lists_per_image * problem.length;
        int64_t *out = static_cast<int64_t *>(args.tensors.output) + list * problem.most;
        bool *alive = args.alive + list * problem.length;
        auto box_at = [&](int64_t at) {
            return box_read(boxes + 4 * (image + at), 1, &problem.attrs);
        };
        int64_t count = 0;
#pragma unroll 1
        for (int64_t own = 0; count < problem.most; count++) {
            box kept = box_at(own);
            int64_t best = SUPPRESS_NO_TURN;
#pragma unroll 1
            for (int64_t at = threadIdx.x; at < problem.length; at += CUDA_BLOCK) {
                if (count > 0 && !alive[at]) continue;
                float score = scores ? scores[list * problem.length + at] : 0;
                int64_t priority = suppress_priority(&problem, score, at);
                bool stays = priority != SUPPRESS_NO_TURN && (!eligible || eligible[image + at]);
                if (count > 0 && (!classes || classes[image + at] == classes[image + own])) {
                    box other = box_at(at);
                    stays = at != own && !box_suppresses(&kept, &other, problem.attrs.overlap);
                }
                alive[at] = stays;
                if (stays) best = greater()(best, priority);
            }
            best = group_reduce(best, greater());
            if (best == SUPPRESS_NO_TURN) break;
            own = suppress_position(best);
            if (threadIdx.x == 0) out[count] = own;
        }
#pragma unroll 1
        for (int64_t at = count + threadIdx.x; at < problem.most; at += CUDA_BLOCK) out[at] = -1;
    }
}
