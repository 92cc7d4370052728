/* Shape rules: what they give, what they refuse, and what they can prove of symbols. */
#include "tests/kernels/workbench.h"

#define INVALID(part, ...) CHECK_REFUSED(WEIR_INVALID_ARGUMENT, part, __VA_ARGS__)
#define UNSUPPORTED(part, ...) CHECK_REFUSED(WEIR_UNSUPPORTED, part, __VA_ARGS__)

static const value absent;

TEST(rules, regroup_axes) {
    value x = SHAPED(2, 1, 6);
    CHECK_DIMS(APPLY(OP_RESHAPE, NULL, x, INTS(0, -1, 3)), 2, 2, 3);
    CHECK_DIMS(APPLY(OP_RESHAPE, ATTRS(.reshape = {true}), SHAPED(3, 0), INTS(0, 5)), 0, 5);
    CHECK_DIMS(APPLY(OP_RESHAPE, NULL, SHAPED(0, 4), INTS(-1, 2)), 0, 2);
    CHECK_DIMS(APPLY(OP_FLATTEN, ATTRS(.axis = 3), x), 12, 1);
    CHECK_DIMS(APPLY(OP_FLATTEN, ATTRS(.axis = -1), x), 2, 6);
    CHECK_DIMS(APPLY(OP_SQUEEZE, NULL, x), 2, 6);
    CHECK_DIMS(APPLY(OP_UNSQUEEZE, NULL, x, INTS(-1, 0)), 1, 2, 1, 6, 1);
}

TEST(rules, name_what_is_wrong) {
    value x = SHAPED(2, 3), image = SHAPED(1, 4, 5, 5);
    INVALID("float32[2,3] and float32[2] do not broadcast", OP_BINARY, NULL, x, SHAPED(2));
    INVALID("float32[2,3] and int64[1] differ in type", OP_BINARY, NULL, x, INTS(1));
    INVALID("needs 2 inputs, not 1", OP_BINARY, NULL, x);
    INVALID("input 0 of binary is absent", OP_BINARY, NULL, absent, x);
    INVALID("float32[2,3] cannot be reshaped to [4,-1]", OP_RESHAPE, NULL, x, INTS(4, -1));
    INVALID("numbers of elements differ", OP_RESHAPE, NULL, x, INTS(7));
    INVALID("only one size may be -1", OP_RESHAPE, NULL, x, INTS(-1, -1));
    INVALID("no one size fits", OP_RESHAPE, NULL, SHAPED(0, 3), INTS(0, -1));
    INVALID("axis 1 of float32[2,3] cannot be squeezed", OP_SQUEEZE, NULL, x, INTS(-1));
    INVALID("axis 0 is named twice", OP_TRANSPOSE, NULL, x);
    INVALID("step along axis 0 is 0", OP_SLICE, NULL, x, INTS(0), INTS(1), INTS(0), INTS(0));
    INVALID("negative size", OP_EXPAND, NULL, x, INTS(-1, 3));
    INVALID("axis -3 is out of range for float32[2,3]", OP_SOFTMAX, ATTRS(.softmax = {.axis = -3}),
            x);
    INVALID("axis 4 is out of range", OP_REDUCE, ATTRS(.reduce = {.kind = REDUCE_SUM, .axes = 17}),
            x);
    INVALID("the scale is float32[1,2,3]", OP_LAYER_NORM, NULL, x, SHAPED(1, 2, 3));
    INVALID("the inner sizes differ", OP_MATMUL, NULL, x, x);
    INVALID("the bias is float32[1]", OP_MATMUL, NULL, x, SHAPED(3, 4), SHAPED(1));
    INVALID("cannot be joined along axis 0", OP_CONCAT, NULL, x, SHAPED(2, 4));
    INVALID("no elements to gather", OP_GATHER, NULL, SHAPED(0, 3), INTS(0));
    INVALID("step is 0", OP_RANGE, NULL, INTS(0), INTS(1), INTS(0));

    const op_attrs *conv = ATTRS(.conv = {.window = even_window(1, 1, 0), .groups = 2});
    INVALID("do not fit the filter float32[6,4,1,1] with groups = 2", OP_CONV, conv, image,
            SHAPED(6, 4, 1, 1));
    INVALID("axis 3 of float32[1,4,5,5], with its pads, is shorter", OP_CONV, conv, image,
            SHAPED(6, 2, 5, 6));
    INVALID("stride is 0", OP_CONV, NULL, image, SHAPED(6, 4, 1, 1));
}

TEST(rules, name_the_limit_that_is_passed) {
    value x = SHAPED(2, 3), bytes = unknown(WEIR_UINT8, DIMS(2));
    UNSUPPORTED("uint8[2], but Weir takes only float32 or float64", OP_SOFTMAX, NULL, bytes);
    UNSUPPORTED("rank 9", OP_UNSQUEEZE, NULL, x, INTS(0, 1, 2, 3, 4, 5, 6));
    UNSUPPORTED("2^48 bytes", OP_EXPAND, NULL, x, INTS(INT64_C(1) << 50, 1, 1));
    UNSUPPORTED("overflows", OP_RESHAPE, NULL, x, INTS(INT64_MAX, INT64_MAX));
    UNSUPPORTED("too long", OP_RANGE, NULL, INTS(INT64_MIN), INTS(INT64_MAX), INTS(1));
    int64_t n = dim_fresh(&workbench_dims);
    UNSUPPORTED("float32[?,1] gives a rank that is not known", OP_SQUEEZE, NULL, SHAPED(n, 1));
    UNSUPPORTED("length of the shape", OP_RESHAPE, NULL, x, unknown(WEIR_INT64, DIMS(n)));
    workbench_clear();
}

static value convolve(value x, int64_t side, int64_t stride) {
    return APPLY(OP_CONV, ATTRS(.conv = {.window = even_window(stride, 1, side / 2), .groups = 1}),
                 x, SHAPED(8, x.desc.dims[1], side, side));
}

TEST(rules, prove_the_branches_of_a_residual_network_equal) {
    dim_context *dims = &workbench_dims;
    int64_t n = dim_fresh(dims), h = dim_fresh(dims), w = dim_fresh(dims);
    value image = SHAPED(n, 3, h, w);
    CHECK_DIMS(convolve(image, 3, 1), n, 8, h, w);
    value x = APPLY(
        OP_POOL, ATTRS(.pool = {.kind = POOL_MAX, .window = even_window(2, 1, 1), .size = {3, 3}}),
        convolve(image, 7, 2));
    for (int stage = 0; stage < 3; stage++) {
        value branch = convolve(convolve(x, 3, 2), 3, 1), shortcut = convolve(x, 1, 2);
        x = BINARY(BINARY_ADD, branch, shortcut);
        CHECK(desc_same_dims(&branch.desc, &shortcut.desc) &&
              desc_same_dims(&x.desc, &branch.desc));
    }
    CHECK_EQ(x.desc.dims[2], convolve(image, 1, 32).desc.dims[2]);
    CHECK(x.desc.dims[2] != x.desc.dims[3]);
    workbench_clear();
}

static value size_of(value x, int axis) {
    value size =
        APPLY(OP_GATHER, NULL, APPLY(OP_SHAPE, NULL, x), filled(WEIR_INT64, SCALAR, NUMBERS(axis)));
    return APPLY(OP_UNSQUEEZE, NULL, APPLY(OP_CAST, ATTRS(.cast = WEIR_INT64), size), INTS(0));
}

TEST(rules, follow_sizes_through_an_exported_transformer) {
    dim_context *dims = &workbench_dims;
    int64_t b = dim_fresh(dims), s = dim_fresh(dims);
    value x = SHAPED(b, s, 384), batch = size_of(x, 0), length = size_of(x, 1);

    value positions = APPLY(OP_SLICE, NULL, SHAPED(1, 512, 384), INTS(0), length, INTS(1));
    CHECK_DIMS(positions, 1, dim_min(dims, s, 512), 384);
    CHECK_DIMS(BINARY(BINARY_ADD, x, positions), b, s, 384);
    CHECK_DIMS(APPLY(OP_SLICE, NULL, x, INTS(0), INTS(INT64_MAX), INTS(1)), b, s, 384);
    CHECK_DIMS(APPLY(OP_RANGE, NULL, INTS(0), length, INTS(1)), s);

    value heads = APPLY(OP_RESHAPE, NULL, x, APPLY(OP_CONCAT, NULL, batch, length, INTS(12, -1)));
    CHECK_DIMS(heads, b, s, 12, 32);
    value rows = APPLY(OP_RESHAPE, NULL, heads, INTS(-1, 384));
    CHECK_DIMS(rows, dim_mul(dims, s, b), 384);
    CHECK_NUMBERS(BINARY(BINARY_EQUAL, size_of(rows, 0), BINARY(BINARY_MUL, batch, length)), 1);
    value count =
        APPLY(OP_REDUCE, ATTRS(.reduce = {REDUCE_PRODUCT, 1, true}), APPLY(OP_SHAPE, NULL, x));
    CHECK_NUMBERS(BINARY(BINARY_SUB, BINARY(BINARY_DIV, count, INTS(384)), size_of(rows, 0)), 0);

    value wanted = APPLY(OP_CONCAT, NULL, batch, INTS(-1), length, length);
    value target = APPLY(OP_WHERE, NULL, BINARY(BINARY_EQUAL, wanted, INTS(-1)), INTS(1), wanted);
    CHECK_DIMS(APPLY(OP_EXPAND, NULL, SHAPED(b, 1, 1, s), target), b, 1, s, s);
    workbench_clear();
}

TEST(rules, claim_nothing_that_depends_on_a_symbol) {
    dim_context *dims = &workbench_dims;
    int64_t a = dim_fresh(dims), b = dim_fresh(dims);
    CHECK(!BINARY(BINARY_EQUAL, INTS(a), INTS(b)).data);
    CHECK(!BINARY(BINARY_EQUAL, INTS(a), INTS(0)).data);
    CHECK(!BINARY(BINARY_DIV, INTS(a), INTS(a)).data);
    CHECK(!APPLY(OP_CAST, ATTRS(.cast = WEIR_BOOL), INTS(a)).data);
    CHECK(!APPLY(OP_GATHER, NULL, INTS(1, 2), INTS(a)).data);
    value empty_or_not = APPLY(OP_RANGE, NULL, INTS(a), INTS(INT64_MIN), INTS(1));
    CHECK(!desc_is_known(&empty_or_not.desc));
    /* If b is 0, it stands for a. */
    CHECK(APPLY(OP_RESHAPE, NULL, SHAPED(a, 4), INTS(b, -1)).desc.dims[0] != b);
    value free_form = APPLY(OP_RESHAPE, NULL, SHAPED(6), unknown(WEIR_INT64, DIMS(2)));
    CHECK(free_form.desc.rank == 2 && !dim_is_known(free_form.desc.dims[0]));
    CHECK(free_form.desc.dims[0] != free_form.desc.dims[1]);
    workbench_clear();
}

TEST(rules, refuse_gradients_that_do_not_fit_their_forward_pass) {
    const op_attrs conv = {.conv = {.window = even_window(2, 1, 0), .groups = 1}};
    value x = SHAPED(1, 4, 8), w = SHAPED(6, 4, 3), dy = SHAPED(1, 6, 3);
    CHECK_DIMS(APPLY(OP_CONV_GRAD_INPUT, &conv, dy, w, INTS(1, 4, 7)), 1, 4, 7);
    CHECK_DIMS(APPLY(OP_CONV_GRAD_WEIGHT, &conv, dy, x, INTS(6, 4, 3)), 6, 4, 3);
    INVALID("the gradient is float32[1,6,3], not float32[1,6,4]", OP_CONV_GRAD_INPUT, &conv, dy, w,
            INTS(1, 4, 9));
    INVALID("the addend is float32[1,4,8]", OP_CONV_GRAD_INPUT, &conv, dy, w, INTS(1, 4, 7), x);
    INVALID("do not fit the filter", OP_CONV_GRAD_WEIGHT, &conv, dy, x, INTS(6, 5, 3));
    INVALID("have a negative one", OP_CONV_GRAD_WEIGHT, &conv, dy, x, INTS(-6, 4, 3));
    const op_attrs pool = {.pool = {.window = even_window(2, 1, 0), .size = {2}}};
    INVALID("the gradient is float32[1,6,3], not float32[1,4,4]", OP_POOL_GRAD, &pool, dy, x);
}
