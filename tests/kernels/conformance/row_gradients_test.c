/* The gradients that work element by element or row by row, dropout and cross-entropy. */
#include <math.h>

#include "kernels/element.h"
#include "tests/kernels/conformance/trial.h"

static void set_gradient(trial *trial, const tensor_desc *forward) {
    tensor_desc dy = one_in(trial, 4) ? pick_broadcastable(trial, forward) : *forward;
    set_input(trial, 0, &dy, -1, 1);
}

void generate_unary_grad(trial *trial) {
    static const double corners[] = {0,   -0.0, 1,    -1,    3,   -3,       -0.5,      0.625,
                                     -20, 95,   1e30, -1e30, NAN, INFINITY, -INFINITY, 1e-30};
    unary_kind kind = UNARY_RELU + trial->number % UNARY_TANH;
    trial->attrs.unary = (unary_attrs){kind, kind == UNARY_CLIP ? -0.5f : 0.2f, 0.625f};
    tensor_desc x = pick_shape(trial, WEIR_FLOAT32, 0);
    double reach = unary_grad_reads_result(kind) ? 1.2 : 12;
    set_gradient(trial, &x);
    set_input(trial, 1, &x, -reach, reach);
    /* A result lies between -1 and 1, or is its own input. */
    bool is_bounded = kind == UNARY_SIGMOID || kind == UNARY_TANH;
    sprinkle(trial, 1, corners, is_bounded ? 4 : COUNT_OF(corners), 10);
    trial->absolute = 1e-6;
}

void generate_softmax_grad(trial *trial) {
    tensor_desc y = pick_shape(trial, WEIR_FLOAT32, 1);
    softmax_attrs *attrs = &trial->attrs.softmax;
    attrs->axis = one_in(trial, 2) ? -1 : (int)pick(trial, -y.rank, y.rank - 1);
    attrs->log = trial->number % 3 == 2;
    attrs->scale = PICK_FROM(trial, ((const float[]){1, 0.17f, -0.5f}));
    double mean = 1 / (double)y.dims[desc_axis(&y, attrs->axis)];
    set_gradient(trial, &y);
    set_input(trial, 1, &y, attrs->log ? log(mean) - 3 : 0, attrs->log ? log(mean) : mean);
    sprinkle(trial, 1, &(double){attrs->log ? -INFINITY : 0}, 1, 5); /* Masked. */
    trial->absolute = attrs->log ? 4e-6 : 2e-6 * mean;
}

void generate_layer_norm_grad(trial *trial) {
    tensor_desc x = pick_shape(trial, WEIR_FLOAT32, 1), row = {.dtype = WEIR_FLOAT32};
    layer_norm_attrs *attrs = &trial->attrs.layer_norm;
    attrs->axis = one_in(trial, 2) ? -1 : (int)pick(trial, -x.rank, x.rank - 1);
    for (int axis = desc_axis(&x, attrs->axis); axis < x.rank; axis++) {
        row.dims[row.rank++] = x.dims[axis];
    }
    attrs->epsilon = desc_count(&row) < 8 ? 1e-2f : 1e-12f;
    double mean = trial->number % 3 == 0 ? 1000 : 0;
    set_gradient(trial, &x);
    set_input(trial, 1, &x, mean - 2, mean + 2);
    tensor_desc scale = one_in(trial, 4) ? pick_broadcastable(trial, &x) : row;
    if (!one_in(trial, 4)) set_input(trial, 2, &scale, -1, 1);
    trial->absolute = 1e-5;
}

/* With no tolerance: every device drops the same elements, and rounds the others alike. */
void generate_dropout(trial *trial) {
    tensor_desc x = pick_shape(trial, WEIR_FLOAT32, 0);
    trial->attrs.dropout =
        (dropout_attrs){PICK_FROM(trial, ((const float[]){0, 0.1f, 0.5f, 0.75f, 0.99999994f})),
                        (uint32_t)random_bits(&trial->random)};
    set_input(trial, 0, &x, -1, 1);
    sprinkle(trial, 0, (double[]){INFINITY, NAN}, 2, 50);
    int64_t *key = set_input_bits(trial, 1, &(tensor_desc){WEIR_INT64, 1, .dims = {4}});
    key[DROPOUT_ROWS] = x.rank ? x.dims[0] : pick(trial, 0, 1);
    /* The last makes the lower word of the counter overflow within the tensor. */
    int64_t carry = (INT64_C(1) << 34) / (desc_count(&x) / MAX(key[DROPOUT_ROWS], 1));
    key[DROPOUT_FIRST_ROW] = PICK_FROM(trial, ((const int64_t[]){0, 1, 7, carry - 1}));
}

void generate_cross_entropy(trial *trial) {
    int64_t classes = trial->number % 9 == 8 ? pick(trial, 1000, 3000) : pick_size(trial, 140);
    int64_t rows = pick_size(trial, (trial->small ? 6000 : 40000) / classes / 2);
    double centre = trial->number % 4 == 0 ? 1000 : 0;
    set_input(trial, 0, &(tensor_desc){WEIR_FLOAT32, 2, .dims = {rows, classes}}, centre - 8,
              centre + 8);
    sprinkle(trial, 0, (double[]){-INFINITY, centre + 8}, 2, (int)MAX(classes / 4, 3));
    if (one_in(trial, 5)) sprinkle(trial, 0, (double[]){NAN, INFINITY}, 2, 4 * (int)classes);

    weir_dtype dtype = trial->number % 2 ? WEIR_FLOAT32 : WEIR_INT64;
    void *labels = set_input(trial, 1, &(tensor_desc){dtype, 1, .dims = {rows}}, 0, 0);
    const float *logits = trial->operands[0].values;
    for (int64_t row = 0; row < rows; row++) {
        /* Often a greatest logit, which may or may not be the first. */
        int64_t label = pick(trial, 0, classes - 1);
        while (row % 2 && label > 0 && logits[row * classes + label] != centre + 8) label--;
        element_set_double(dtype, labels, row, (double)label);
    }
    const double bad[] = {-1, (double)classes, 0.5, 1e30, -1e30, 0x1p32, NAN, INFINITY};
    sprinkle(trial, 1, bad, COUNT_OF(bad), 8);
    trial->relative = trial->absolute = 1e-6;
}

CONFORMANCE(unary_grad, OP_UNARY_GRAD, 12 * UNARY_TANH, 5 * UNARY_TANH)
CONFORMANCE(softmax_grad, OP_SOFTMAX_GRAD, 100, 36)
CONFORMANCE(layer_norm_grad, OP_LAYER_NORM_GRAD, 100, 36)
CONFORMANCE(dropout, OP_DROPOUT, 100, 50)
CONFORMANCE(cross_entropy, OP_CROSS_ENTROPY, 72, 20)
