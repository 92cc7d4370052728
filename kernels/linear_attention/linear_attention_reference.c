#include "kernels/linear_attention/linear_attention.h"

/* The columns of a state never meet. */
static void attend(const linear_attention_args *args, int64_t head, int64_t column) {
    linear_operand in[LINEAR_INPUT_COUNT];
    for (int i = 0; i < LINEAR_INPUT_COUNT; i++) in[i] = linear_head(args, i, head);
    const int64_t step = args->output_strides[2];
    float *answers = args->output + linear_offset(args, args->output_strides, head) +
                     column * args->output_strides[3];
    float *state = answers + args->queries * step;
    for (int64_t k = 0; k < args->key_size; k++)
        state[k * step] = linear_read(&in[LINEAR_STATE], k, column, 0);

    for (int64_t t = 0; t < args->steps; t++) {
        double value = linear_read(&in[LINEAR_VALUES], t, column, 0), recalled = 0;
        for (int64_t k = 0; k < args->key_size; k++) {
            state[k * step] *= linear_read(&in[LINEAR_DECAYS], t, k, 1);
            recalled += (double)state[k * step] * linear_read(&in[LINEAR_KEYS], t, k, 0);
        }
        if (in[LINEAR_RATES].data)
            value = linear_read(&in[LINEAR_RATES], t, 0, 1) * (value - recalled);
        for (int64_t k = 0; k < args->key_size; k++) {
            state[k * step] += (float)(linear_read(&in[LINEAR_KEYS], t, k, 0) * value);
        }
        for (int64_t query = t; query < args->queries; query += args->steps) {
            double answer = 0;
            for (int64_t k = 0; k < args->key_size; k++) {
                answer += (double)state[k * step] * linear_read(&in[LINEAR_QUERIES], query, k, 0);
            }
            answers[query * step] = (float)answer;
        }
    }
}

weir_status linear_attention_reference(const op_call *call, const void *const *inputs,
                                       void *const *outputs) {
    const linear_attention_args args = linear_attention_args_of(call, inputs, outputs[0]);
    for (int64_t head = 0; head < args.batch * args.heads; head++) {
        for (int64_t column = 0; column < args.value_size; column++) attend(&args, head, column);
    }
    return WEIR_OK;
}
