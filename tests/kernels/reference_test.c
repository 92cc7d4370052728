/* The references, against answers worked out from the definitions. */
#include "tests/kernels/workbench.h"

#include <float.h>
#include <math.h>

#include "kernels/half.h"

static const value absent;

#define INT32S(...) VECTOR(WEIR_INT32, __VA_ARGS__)
#define CAST(dtype, x) APPLY(OP_CAST, ATTRS(.cast = (dtype)), x)
#define UNARY(kind, x) APPLY(OP_UNARY, ATTRS(.unary = {kind, 0.25f, 0.5f}), x)
#define REDUCE(how, bits, x) APPLY(OP_REDUCE, ATTRS(.reduce = {.kind = (how), .axes = (bits)}), x)

TEST(reference, casts_saturate_floats_and_wrap_integers) {
    value x = FLOATS(-1.9, 1.9, 300, -300, NAN, INFINITY);
    CHECK_NUMBERS(CAST(WEIR_INT8, x), -1, 1, 127, -128, 0, 127);
    CHECK_NUMBERS(CAST(WEIR_UINT8, x), 0, 1, 255, 0, 0, 255);
    CHECK_NUMBERS(CAST(WEIR_BOOL, FLOATS(0, -0.0, 0.1, NAN)), 0, 0, 1, 1);
    CHECK_NUMBERS(CAST(WEIR_INT8, INT32S(200, -129)), -56, 127);
    CHECK_NUMBERS(CAST(WEIR_BOOL, INT32S(256, 0)), 1, 0);
    CHECK_EQ(*(int64_t *)CAST(WEIR_INT64, FLOATS(0x1p63)).data, INT64_MAX);
    CHECK_NUMBERS(CAST(WEIR_FLOAT32, CAST(WEIR_UINT64, INTS(-1))), 0x1p64);
    /* Just past a tie, which a first rounding to double would lose. */
    int64_t past_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1;
    CHECK(*(float *)CAST(WEIR_FLOAT32, INTS(past_tie)).data == 0x1.000002p60f);
}

static void check_narrowing(float (*widen)(uint16_t), uint16_t (*narrow)(double),
                            uint16_t infinity) {
    for (uint16_t bits = 0; bits < infinity; bits++) {
        double here = widen(bits),
               gap = bits + 1 < infinity ? widen(bits + 1) - here : here - widen(bits - 1);
        double tie = here + gap / 2;
        CHECK_EQ(narrow(here), bits);
        CHECK_EQ(narrow(-here), bits | 0x8000);
        CHECK(widen(bits | 0x8000) == -here);
        CHECK_EQ(narrow(nextafter(tie, 0)), bits);
        CHECK_EQ(narrow(tie), bits + bits % 2);
        CHECK_EQ(narrow(nextafter(tie, INFINITY)), bits + 1);
    }
    CHECK(isinf(widen(infinity)) && isnan(widen(narrow(NAN))));
    CHECK_EQ(narrow(DBL_MAX), infinity);
    CHECK_EQ(narrow(DBL_MIN), 0);
}

TEST(reference, every_half_rounds_to_the_nearest_or_even) {
    CHECK(float16_to_float(1) == 0x1p-24f && float16_to_float(0x3c00) == 1);
    CHECK(float16_to_float(0x7bff) == 65504 && bfloat16_to_float(0x4049) == 3.140625f);
    check_narrowing(float16_to_float, float16_from_double, 0x7c00);
    check_narrowing(bfloat16_to_float, bfloat16_from_double, 0x7f80);
}

TEST(reference, unary_functions) {
    static const double at_minus_half_and_two[UNARY_NOT][2] = {
        [UNARY_IDENTITY] = {-0.5, 2},
        [UNARY_RELU] = {0, 2},
        [UNARY_LEAKY_RELU] = {-0.125, 2},
        [UNARY_CLIP] = {0.25, 0.5},
        [UNARY_SIGMOID] = {0.377541, 0.880797},
        [UNARY_HARD_SIGMOID] = {0.375, 1},
        [UNARY_HARD_SWISH] = {-0.208333, 1.666667},
        [UNARY_SILU] = {-0.188770, 1.761594},
        [UNARY_GELU] = {-0.154269, 1.954500},
        [UNARY_GELU_TANH] = {-0.154286, 1.954598},
        [UNARY_TANH] = {-0.462117, 0.964028},
        [UNARY_ERF] = {-0.520500, 0.995322},
        [UNARY_EXP] = {0.606531, 7.389056},
        [UNARY_LOG] = {NAN, 0.693147},
        [UNARY_SQRT] = {NAN, 1.414214},
        [UNARY_RECIPROCAL] = {-2, 0.5},
        [UNARY_SIN] = {-0.479426, 0.909297},
        [UNARY_COS] = {0.877583, -0.416147},
        [UNARY_TAN] = {-0.546302, -2.185040},
        [UNARY_ASIN] = {-0.523599, NAN},
        [UNARY_ACOS] = {2.094395, NAN},
        [UNARY_ATAN] = {-0.463648, 1.107149},
        [UNARY_SINH] = {-0.521095, 3.626860},
        [UNARY_COSH] = {1.127626, 3.762196},
        [UNARY_ASINH] = {-0.481212, 1.443635},
        [UNARY_ACOSH] = {NAN, 1.316958},
        [UNARY_ATANH] = {-0.549306, NAN},
        [UNARY_LOG1P] = {-0.693147, 1.098612},
        [UNARY_EXPM1] = {-0.393469, 6.389056},
        [UNARY_FLOOR] = {-1, 2},
        [UNARY_CEIL] = {0, 2},
        [UNARY_ROUND] = {0, 2},
        [UNARY_NEG] = {0.5, -2},
        [UNARY_ABS] = {0.5, 2},
        [UNARY_SIGN] = {-1, 1}};
    for (unary_kind kind = 0; kind < UNARY_NOT; kind++) {
        test_note("kind %d", kind);
        const float *y = UNARY(kind, FLOATS(-0.5, 2, NAN)).data;
        for (int i = 0; i < 2; i++) CHECK_NEAR(y[i], at_minus_half_and_two[kind][i], 2e-6);
        CHECK(isnan(y[2]));
    }
    CHECK_NUMBERS(UNARY(UNARY_ABS, INT32S(-3, 4, INT32_MIN)), 3, 4, INT32_MIN);
    CHECK_NUMBERS(UNARY(UNARY_NEG, INTS(-3, 4, INT64_MIN)), 3, -4, -0x1p63);
    CHECK_NUMBERS(UNARY(UNARY_RELU, INTS(-3, 4)), 0, 4);
    CHECK_NUMBERS(UNARY(UNARY_NOT, VECTOR(WEIR_BOOL, 0, 1)), 1, 0);
}

TEST(reference, integer_division_never_traps) {
    value a = INT32S(7, -7, 7, -7, 5, INT32_MIN), b = INT32S(2, 2, -2, -2, 0, -1);
    CHECK_NUMBERS(BINARY(BINARY_DIV, a, b), 3, -3, -3, 3, 0, INT32_MIN);
    CHECK_NUMBERS(BINARY(BINARY_MOD, a, b), 1, 1, -1, -1, 0, 0);
    CHECK_NUMBERS(BINARY(BINARY_FMOD, a, b), 1, -1, 1, -1, 0, 0);
    CHECK_NUMBERS(BINARY(BINARY_DIV, INTS(INT64_MIN), INTS(-1)), -0x1p63);
    CHECK_NUMBERS(BINARY(BINARY_ADD, INTS(INT64_MAX), INTS(1)), -0x1p63);
}

TEST(reference, binary_functions) {
    value x = FLOATS(NAN, 1, 20), ten = FLOATS(10);
    CHECK_NUMBERS(BINARY(BINARY_MIN, x, ten), NAN, 1, 10);
    CHECK_NUMBERS(BINARY(BINARY_MAX, ten, x), NAN, 10, 20);
    CHECK_NUMBERS(BINARY(BINARY_LESS, x, FLOATS(20)), 0, 1, 0);
    CHECK_NUMBERS(BINARY(BINARY_LESS_EQUAL, x, FLOATS(20)), 0, 1, 1);
    CHECK_NUMBERS(BINARY(BINARY_EQUAL, x, x), 0, 1, 1);
    CHECK_NUMBERS(BINARY(BINARY_MOD, FLOATS(-7.5, 7.5), FLOATS(2, -2)), 0.5, -0.5);
    CHECK_NUMBERS(BINARY(BINARY_FMOD, FLOATS(-7.5, 7.5), FLOATS(2, -2)), -1.5, 1.5);
    CHECK_NUMBERS(BINARY(BINARY_SUB, counting(DIMS(2, 1), 1), FLOATS(10, 20)), -9, -19, -8, -18);
    CHECK_NUMBERS(BINARY(BINARY_MUL, counting(DIMS(2, 2), 1), FLOATS(10, 20)), 10, 40, 30, 80);
    CHECK_NUMBERS(BINARY(BINARY_POW, FLOATS(-2, 4), INTS(3, -1)), -8, 0.25);
    CHECK_NUMBERS(BINARY(BINARY_POW, INTS(2, -1, 0, 0), INTS(-1, -3, -1, 0)), 0, -1, 0, 1);
    CHECK_EQ(*(int64_t *)BINARY(BINARY_POW, INTS(3), INTS(39)).data, INT64_C(4052555153018976267));

    value p = VECTOR(WEIR_BOOL, 0, 0, 1, 1), q = VECTOR(WEIR_BOOL, 0, 1, 0, 1);
    CHECK_NUMBERS(BINARY(BINARY_AND, p, q), 0, 0, 0, 1);
    CHECK_NUMBERS(BINARY(BINARY_OR, p, q), 0, 1, 1, 1);
    CHECK_NUMBERS(BINARY(BINARY_XOR, p, q), 0, 1, 1, 0);
    CHECK_NUMBERS(APPLY(OP_WHERE, NULL, q, counting(DIMS(4), 1), ten), 10, 2, 10, 4);
}

TEST(reference, reductions) {
    value x = counting(DIMS(2, 2, 2), 1), none = counting(DIMS(0), 0);
    CHECK_NUMBERS(REDUCE(REDUCE_SUM, 5, x), 14, 22);
    CHECK_NUMBERS(REDUCE(REDUCE_MEAN, 2, x), 2, 3, 6, 7);
    CHECK_NUMBERS(REDUCE(REDUCE_PRODUCT, 7, x), 40320);
    CHECK_NUMBERS(REDUCE(REDUCE_MIN, 0, FLOATS(1, -2)), 1, -2);
    CHECK_NUMBERS(REDUCE(REDUCE_MAX, 1, FLOATS(1, NAN, 3)), NAN);
    CHECK_NUMBERS(REDUCE(REDUCE_MEAN, 1, INTS(-3, -4)), -3);
    static const double of_floats[] = {0, NAN, -INFINITY, INFINITY, 1};
    static const double of_int32s[] = {0, 0, INT32_MIN, INT32_MAX, 1};
    for (reduce_kind kind = REDUCE_SUM; kind <= REDUCE_PRODUCT; kind++) {
        CHECK_NUMBERS(REDUCE(kind, 1, none), of_floats[kind]);
        CHECK_NUMBERS(REDUCE(kind, 1, CAST(WEIR_INT32, none)), of_int32s[kind]);
    }
}

TEST(reference, softmax) {
    value x = filled(WEIR_FLOAT32, DIMS(2, 2), NUMBERS(1000, 0, 1001, 0));
    CHECK_NUMBERS(APPLY(OP_SOFTMAX, ATTRS(.softmax = {.axis = 0, .scale = 1}), x), 0.268941, 0.5,
                  0.731059, 0.5);
    CHECK_NUMBERS(APPLY(OP_SOFTMAX, ATTRS(.softmax = {-1, 1, .log = true}), x), 0, -1000, 0, -1001);
    const op_attrs *halved = ATTRS(.softmax = {.axis = 0, .scale = 0.5f});
    CHECK_NUMBERS(APPLY(OP_SOFTMAX, halved, FLOATS(2, 0, 9), FLOATS(0, 1, -INFINITY)), 0.5, 0.5, 0);
    CHECK_NUMBERS(APPLY(OP_SOFTMAX, halved, FLOATS(2, 0), FLOATS(-1e9)), 0.5, 0.5);
}

TEST(reference, layer_norm_survives_a_large_mean) {
    CHECK_NUMBERS(
        APPLY(OP_LAYER_NORM, ATTRS(.layer_norm = {0, 1e-5f}), counting(DIMS(2, 2), 40000)), -1.3416,
        -0.4472, 0.4472, 1.3416);
    CHECK_NUMBERS(APPLY(OP_LAYER_NORM, ATTRS(.layer_norm = {-1, 0.75f}), counting(DIMS(2, 2), 0),
                        FLOATS(2, 4), FLOATS(10)),
                  9, 12, 9, 12);
}

TEST(reference, convolutions) {
    op_attrs attrs = {.conv = {.window = even_window(1, 2, 0), .groups = 1}};
    attrs.conv.window.padding = PADDING_SAME_UPPER;
    value line = counting(DIMS(1, 1, 5), 1);
    CHECK_NUMBERS(APPLY(OP_CONV, &attrs, line, filled(WEIR_FLOAT32, DIMS(1, 1, 3), NUMBERS(1))), 4,
                  6, 9, 6, 8);
    attrs.conv.window.dilations[0] = 1;
    value pair = filled(WEIR_FLOAT32, DIMS(1, 1, 2), NUMBERS(10, 1));
    CHECK_NUMBERS(APPLY(OP_CONV, &attrs, line, pair), 12, 23, 34, 45, 50);
    attrs.conv.window.padding = PADDING_SAME_LOWER;
    CHECK_NUMBERS(APPLY(OP_CONV, &attrs, line, pair), 1, 12, 23, 34, 45);

    attrs.conv = (conv_attrs){.window = even_window(2, 1, 1), .groups = 1};
    CHECK_NUMBERS(
        APPLY(OP_CONV, &attrs, counting(DIMS(1, 1, 3, 3), 1), counting(DIMS(1, 1, 2, 2), 1)), 4, 18,
        36, 77);
    /* The groups give 1*1 + 2*2 and 3*3 + 4*4. */
    attrs.conv = (conv_attrs){even_window(1, 1, 0), 2, {UNARY_RELU, 0, 0}, false};
    CHECK_NUMBERS(APPLY(OP_CONV, &attrs, counting(DIMS(1, 4, 1), 1), counting(DIMS(2, 2, 1), 1),
                        FLOATS(-9, 100), FLOATS(1)),
                  0, 126);
}

TEST(reference, averages_count_pads_but_not_the_overhang) {
    op_attrs attrs = {.pool = {POOL_AVERAGE, even_window(2, 1, 1), {3, 3}, true, true}};
    value y = APPLY(OP_POOL, &attrs, counting(DIMS(1, 1, 4, 4), 1));
    CHECK_DIMS(y, 1, 1, 3, 3);
    CHECK(((float *)y.data)[8] == 4);

    attrs.pool = (pool_attrs){POOL_AVERAGE, even_window(1, 1, 0), {2, 2}, false, true};
    attrs.pool.window.pads_end[0] = attrs.pool.window.pads_end[1] = 1;
    value ones = filled(WEIR_FLOAT32, DIMS(1, 1, 2, 2), NUMBERS(1));
    CHECK_NUMBERS(APPLY(OP_POOL, &attrs, ones), 1, 0.5, 0.5, 0.25);
    attrs.pool.count_pads = false;
    CHECK_NUMBERS(APPLY(OP_POOL, &attrs, ones), 1, 1, 1, 1);

    attrs.pool = (pool_attrs){POOL_AVERAGE, even_window(1, 1, 0), {5, 1}, false, true};
    attrs.pool.window.padding = PADDING_SAME_LOWER;
    CHECK_NUMBERS(APPLY(OP_POOL, &attrs, counting(DIMS(1, 1, 6, 2), 0)), 1.2, 1.8, 2.4, 3.2, 4, 5,
                  6, 7, 5.6, 6.4, 4.8, 5.4);
}

TEST(reference, maxima_ignore_pads) {
    op_attrs attrs = {.pool = {.kind = POOL_MAX, .window = even_window(1, 2, 0), .size = {3}}};
    attrs.pool.window.padding = PADDING_SAME_UPPER;
    CHECK_NUMBERS(APPLY(OP_POOL, &attrs, counting(DIMS(1, 1, 5), 1)), 3, 4, 5, 4, 5);
    /* A third window would start in the end padding. */
    attrs.pool = (pool_attrs){POOL_MAX, even_window(2, 1, 1), {2}, true, false};
    CHECK_NUMBERS(APPLY(OP_POOL, &attrs, counting(DIMS(1, 1, 3), -5)), -5, -3);
}

TEST(reference, matrix_products) {
    const op_attrs *plain = ATTRS(.matmul = {.alpha = 1});
    value a = counting(DIMS(2, 2), 1);
    CHECK_NUMBERS(APPLY(OP_MATMUL, plain, a, counting(DIMS(2, 2, 1), 5)), 17, 39, 23, 53);
    CHECK_NUMBERS(APPLY(OP_MATMUL, ATTRS(.matmul = {2, {UNARY_RELU, 0, 0}, false}), a, a,
                        FLOATS(-20, 0), counting(DIMS(2, 1), 1)),
                  0, 21, 12, 46);
    CHECK_NUMBERS(APPLY(OP_MATMUL, plain, counting(DIMS(2, 0), 0), counting(DIMS(0, 2), 0)), 0, 0,
                  0, 0);
    CHECK_DIMS(APPLY(OP_MATMUL, plain, counting(DIMS(0, 2), 0), a), 0, 2);
}

TEST(reference, gather_concat_and_range) {
    value x = counting(DIMS(2, 3), 0);
    const op_attrs *last = ATTRS(.axis = -1);
    CHECK_NUMBERS(APPLY(OP_GATHER, last, x, INT32S(-1, 0)), 2, 0, 5, 3);
    CHECK_DIMS(APPLY(OP_GATHER, NULL, x, filled(WEIR_INT64, SCALAR, NUMBERS(1))), 3);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "index -4 is out of range for an axis of size 3",
                  OP_GATHER, last, x, INTS(0, -4));
    CHECK_NUMBERS(APPLY(OP_CONCAT, last, counting(DIMS(2, 1), 8), counting(DIMS(2, 0), 0), x), 8, 0,
                  1, 2, 9, 3, 4, 5);

    CHECK_NUMBERS(APPLY(OP_RANGE, NULL, INT32S(10), INT32S(3), INT32S(-3)), 10, 7, 4);
    CHECK_NUMBERS(APPLY(OP_RANGE, NULL, FLOATS(1), FLOATS(2), FLOATS(0.4)), 1, 1.4, 1.8);
    CHECK_DIMS(APPLY(OP_RANGE, NULL, INTS(5), INTS(1), INTS(1)), 0);
    CHECK_NUMBERS(APPLY(OP_RANGE, NULL, INTS(INT64_MIN), INTS(INT64_MAX - 1), INTS(INT64_MAX)),
                  -0x1p63, -1);
}

TEST(reference, views) {
    value x = counting(DIMS(2, 3), 0), line = counting(DIMS(5), 0);
    CHECK_NUMBERS(APPLY(OP_TRANSPOSE, ATTRS(.transpose = {{1, 0}}), x), 0, 3, 1, 4, 2, 5);
    CHECK_NUMBERS(APPLY(OP_EXPAND, NULL, counting(DIMS(2, 1), 1), INTS(1, 2)), 1, 1, 2, 2);
    CHECK_NUMBERS(APPLY(OP_SLICE, NULL, x, INTS(-2), INTS(INT64_MAX), INTS(-1)), 1, 2, 4, 5);
    CHECK_NUMBERS(APPLY(OP_SLICE, NULL, line, INTS(99), INTS(INT64_MIN), absent, INTS(-2)), 4, 2,
                  0);
    CHECK_NUMBERS(APPLY(OP_SLICE, NULL, line, INTS(-1), INTS(0), absent, INTS(INT64_MIN)), 4);
    CHECK_NUMBERS(APPLY(OP_SLICE, NULL, line, INTS(DIM_FIRST_SYMBOL - 99999), INTS(2)), 0, 1);
    CHECK_DIMS(APPLY(OP_SLICE, NULL, line, INTS(3), INTS(1)), 0);
    CHECK_DIMS(
        APPLY(OP_SLICE, NULL, counting(DIMS(0), 0), INTS(-1), INTS(INT64_MIN), absent, INTS(-1)),
        0);
    CHECK_NUMBERS(APPLY(OP_SHAPE, NULL, x), 2, 3);
}
