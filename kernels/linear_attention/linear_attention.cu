#include "kernels/cuda/rows.cuh"
#include "kernels/linear_attention/linear_attention_args.h"

/* A group of threads takes one column of one head's state through all of the steps. Each thread
 * keeps to its own rows, so they share only their sums. */
KERNEL weir_linear_attention(const linear_attention_args args) {
    for_each_row(args.batch * args.heads * args.value_size, [&](int64_t index, bool exists) {
        const int64_t head = index / args.value_size, column = index % args.value_size;
        auto read = [&](int input, int64_t row, int64_t place, float absent) {
            linear_operand operand = linear_head(&args, input, head);
            return linear_read(&operand, row, place, absent);
        };
        float *answers = args.output + linear_offset(&args, args.output_strides, head) + column;
        auto for_own_rows = [&](auto visit) {
#pragma unroll 1
            for (int64_t k = threadIdx.x; exists && k < args.key_size; k += blockDim.x) {
                visit(k, answers[(args.queries + k) * args.value_size]);
            }
        };
        auto recall = [&](int input, int64_t row) {
            float sum = 0.0f;
            for_own_rows([&](int64_t k, float state) { sum += state * read(input, row, k, 0.0f); });
            return group_reduce(sum, plus());
        };

        for_own_rows([&](int64_t k, float &state) { state = read(LINEAR_STATE, k, column, 0.0f); });
#pragma unroll 1
        for (int64_t t = 0; t < args.steps; t++) {
            for_own_rows(
                [&](int64_t k, float &state) { state *= read(LINEAR_DECAYS, t, k, 1.0f); });
            float value = exists ? read(LINEAR_VALUES, t, column, 0.0f) : 0.0f;
            if (args.inputs[LINEAR_RATES].data) {
                value -= recall(LINEAR_KEYS, t);
                if (exists) value *= read(LINEAR_RATES, t, 0, 1.0f);
            }
            for_own_rows(
                [&](int64_t k, float &state) { state += read(LINEAR_KEYS, t, k, 0.0f) * value; });
#pragma unroll 1
            for (int64_t query = t; query < args.queries; query += args.steps) {
                float answer = recall(LINEAR_QUERIES, query);
                if (exists && threadIdx.x == 0) answers[query * args.value_size] = answer;
            }
        }
    });
}
