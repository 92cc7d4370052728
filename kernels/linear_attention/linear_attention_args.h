/* OP_LINEAR_ATTENTION: queries (B,H,G*T,K), keys (B,H,T,K), values (B,H,T,V), [state (B,H,K,V)],
 * [decays], [rates] -> (B,H,G*T+K,V), which is the answer to each query and then the last state.
 *
 * Each head's state S starts as zeros if it is absent. At step t its rows are multiplied by their
 * decays, which broadcast to the keys. Then key^T value is added to it, or with rates, which
 * broadcast to (B,H,T,1), rate key^T (value - key S). Queries t, T + t and so on then give query S.
 */
#ifndef WEIR_KERNELS_LINEAR_ATTENTION_LINEAR_ATTENTION_ARGS_H
#define WEIR_KERNELS_LINEAR_ATTENTION_LINEAR_ATTENTION_ARGS_H

#include "kernels/cuda/common_args.h"

enum {
    LINEAR_QUERIES,
    LINEAR_KEYS,
    LINEAR_VALUES,
    LINEAR_STATE,
    LINEAR_DECAYS,
    LINEAR_RATES,
    LINEAR_INPUT_COUNT
};

enum { LINEAR_RANK = 4 };

typedef struct linear_operand {
    const float *data; /* NULL if it is absent. */
    int64_t strides[LINEAR_RANK];
} linear_operand;

typedef struct linear_attention_args {
    float *output;
    int64_t output_strides[LINEAR_RANK];
    linear_operand inputs[LINEAR_INPUT_COUNT];
    int64_t batch, heads, steps, queries, key_size, value_size;
} linear_attention_args;

/* `head` counts through the whole batch. */
static inline int64_t linear_offset(const linear_attention_args *args, const int64_t *strides,
                                    int64_t head) {
    return head / args->heads * strides[0] + head % args->heads * strides[1];
}

/* An input whose `data` is that of one head. */
static inline linear_operand linear_head(const linear_attention_args *args, int input,
                                         int64_t head) {
    linear_operand operand = args->inputs[input];
    if (operand.data) operand.data += linear_offset(args, operand.strides, head);
    return operand;
}

static inline float linear_read(const linear_operand *of_head, int64_t row, int64_t column,
                                float absent) {
    return of_head->data ? of_head->data[row * of_head->strides[2] + column * of_head->strides[3]]
                         : absent;
}

#endif
