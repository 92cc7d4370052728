#include "kernels/cross_entropy/cross_entropy_args.h"
#include "kernels/cuda/rows.cuh"

KERNEL weir_cross_entropy(const cross_entropy_args args) {
    const float *logits = static_cast<const float *>(args.tensors.inputs[0]);
    for_each_row(args.rows, [&](int64_t index, bool exists) {
        const int64_t first = index * args.classes;
        int64_t label =
            exists ? class_of_label(args.label_type, args.tensors.inputs[1], index, args.classes)
                   : -1;
        auto load_logit = [&](int64_t i) { return load<float, 1>(logits, first + i); };
        cached_row<float, 1, decltype(load_logit)> row(exists ? args.classes : 0, load_logit);

        float top = row.reduce(
            lowest<float>(), [](float x) { return x; }, greater());
        float sum = row.reduce(
            0.0f, [&](float x) { return expf(x - top); }, plus());
        float earlier_tops = 0;
        row.for_each([&](pack<float, 1> x, int64_t i) {
            if (x.lane[0] == top && i < label) earlier_tops = 1;
            args.gradient[first + i] = label < 0 ? 0 : expf(x.lane[0] - top) / sum - (i == label);
        });
        earlier_tops = group_reduce(earlier_tops, plus());
        if (!exists || threadIdx.x != 0) return;

        float *terms = static_cast<float *>(args.tensors.output) + index * TERM_COUNT;
        float gap = label < 0 ? 0 : top - logits[first + label];
        terms[TERM_LOSS] = label < 0 ? 0 : logf(sum) + gap;
        terms[TERM_CORRECT] = label >= 0 && gap == 0 && earlier_tops == 0;
        terms[TERM_BAD_LABEL] = label < 0;
    });
}
