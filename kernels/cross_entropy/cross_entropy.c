#include "kernels/cross_entropy/cross_entropy.h"

#include <math.h>

#include "kernels/cross_entropy/cross_entropy_args.h"
#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const tensor_desc *logits = &call->inputs[0], *labels = &call->inputs[1];
    TRY(check_type(logits, TYPES_FLOAT, "the table of logits"));
    TRY(check_type(labels, TYPES_FLOAT | TYPE_BIT(WEIR_INT64), "the list of labels"));
    if (logits->rank != 2) {
        return fail(WEIR_INVALID_ARGUMENT, "the logits are %s, but must be rows of classes",
                    desc_text(logits).text);
    }
    call->outputs[0] = call->outputs[1] = *logits;
    call->outputs[0].dims[1] = TERM_COUNT;
    return check_sizes(labels, logits->dims, 1, "the list of labels");
}

static float *element(const tensor_desc *matrix, const void *data, int64_t row, int64_t column) {
    return (float *)data + row * matrix->strides[0] + column * matrix->strides[1];
}

static void do_row(const op_call *call, const void *const *inputs, void *const *outputs,
                   int64_t row, double terms[TERM_COUNT]) {
    const tensor_desc *logits = &call->inputs[0], *labels = &call->inputs[1];
    const int64_t classes = logits->dims[1];
    int64_t label = class_of_label(labels->dtype, inputs[1], row * labels->strides[0], classes);
    if (label < 0) {
        for (int64_t i = 0; i < classes; i++) *element(&call->outputs[1], outputs[1], row, i) = 0;
        terms[TERM_BAD_LABEL] = 1;
        return;
    }
    const float *x = element(logits, inputs[0], row, 0);
    const int64_t step = logits->strides[1];
    int64_t best = 0;
    for (int64_t i = 1; i < classes; i++) best = x[i * step] > x[best * step] ? i : best;
    double top = x[best * step], sum = 0;
    for (int64_t i = 0; i < classes; i++) sum += exp(x[i * step] - top);
    for (int64_t i = 0; i < classes; i++) {
        *element(&call->outputs[1], outputs[1], row, i) =
            (float)(exp(x[i * step] - top) / sum - (i == label));
    }
    terms[TERM_LOSS] = log(sum) + (top - x[label * step]);
    terms[TERM_CORRECT] = best == label && !isnan(sum);
}

static weir_status reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    for (int64_t row = 0; row < call->inputs[0].dims[0]; row++) {
        double terms[TERM_COUNT] = {0};
        do_row(call, inputs, outputs, row, terms);
        for (int i = 0; i < TERM_COUNT; i++) {
            *element(&call->outputs[0], outputs[0], row, i) = (float)terms[i];
        }
    }
    return WEIR_OK;
}

const op_def cross_entropy_op = {
    .name = "cross_entropy",
    .min_inputs = 2,
    .max_inputs = 2,
    .output_count = 2,
    .infer = infer,
    .input_layout = all_inputs_row_major,
    .reference = reference,
    .cpu = cross_entropy_cpu_kernels,
    .cuda = CUDA_LADDER(cross_entropy_cuda_kernels),
};
