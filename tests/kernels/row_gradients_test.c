/* The references of the row-wise gradients, where finite differences cannot judge them. */
#include <math.h>

#include "kernels/cross_entropy/cross_entropy_args.h"
#include "tests/kernels/workbench.h"

TEST(row_gradients, masked_logits_get_none) {
    value logits = FLOATS(0, -INFINITY, log(3));
    const op_attrs *plain = ATTRS(.softmax = {.scale = 1});
    const op_attrs *logarithm = ATTRS(.softmax = {.scale = 1, .log = true});
    value y = APPLY(OP_SOFTMAX, plain, logits), log_y = APPLY(OP_SOFTMAX, logarithm, logits);
    CHECK_NUMBERS(APPLY(OP_SOFTMAX_GRAD, plain, FLOATS(4, 9, 0), y), 0.75, 0, -0.75);
    CHECK_NUMBERS(APPLY(OP_SOFTMAX_GRAD, logarithm, FLOATS(4, 0, 0), log_y), 3, 0, -3);
    workbench_clear();
}

TEST(row_gradients, a_flat_activation_stops_even_an_infinite_gradient) {
    value dy = FLOATS(INFINITY, INFINITY, 2);
    CHECK_NUMBERS(APPLY(OP_UNARY_GRAD, ATTRS(.unary.kind = UNARY_RELU), dy, FLOATS(0, -0.0, 1e-30)),
                  0, 0, 2);
    CHECK_NUMBERS(APPLY(OP_UNARY_GRAD, ATTRS(.unary = {UNARY_CLIP, 0, 6}), dy, FLOATS(0, 6, 5)), 0,
                  0, 2);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "not a kind of activation", OP_UNARY_GRAD,
                  ATTRS(.unary.kind = UNARY_EXP), dy, dy);
    workbench_clear();
}

TEST(row_gradients, cross_entropy_counts_ties_masks_and_bad_labels) {
    enum { ROWS = 5, CLASSES = 3 };
    const float logits[CLASSES] = {1000, -INFINITY, 1000}, labels[ROWS] = {0, 2, 3, -1, 0.5f};
    const double expected[ROWS][TERM_COUNT + CLASSES] = {{M_LN2, 1, 0, -0.5, 0, 0.5},
                                                         {M_LN2, 0, 0, 0.5, 0, -0.5},
                                                         {0, 0, 1, 0, 0, 0},
                                                         {0, 0, 1, 0, 0, 0},
                                                         {0, 0, 1, 0, 0, 0}};
    float results[ROWS][TERM_COUNT + CLASSES];
    tensor_desc inputs[] = {{WEIR_FLOAT32, 2, {ROWS, CLASSES}, {0, 1}},
                            {WEIR_FLOAT32, 1, {ROWS}, {1}}};
    tensor_desc outputs[] = {{WEIR_FLOAT32, 2, {ROWS, TERM_COUNT}, {COUNT_OF(*results), 1}},
                             {WEIR_FLOAT32, 2, {ROWS, CLASSES}, {COUNT_OF(*results), 1}}};
    op_call call = {OP_CROSS_ENTROPY, NULL, 2, 2, inputs, outputs, NULL, -1};
    CHECK_OK(op_evaluate(&call, (const void *[]){logits, labels},
                         (void *[]){results, &results[0][TERM_COUNT]}));
    for (int row = 0; row < ROWS; row++) {
        for (size_t i = 0; i < COUNT_OF(*results); i++) {
            CHECK_NEAR(results[row][i], expected[row][i], 1e-7);
        }
    }
}
