/* Dropout's random numbers. The conformance tests hold every kernel to the reference's bits. */
#include <math.h>

#include "kernels/dropout/draw_args.h"
#include "tests/kernels/workbench.h"

enum { ROWS = 64, COLUMNS = 1021, COUNT = ROWS * COLUMNS };

typedef struct draw {
    float ratio;
    uint32_t stream;
    int64_t seed, batch;
} draw;

/* Drops among ones, in rows `first` to `end` of `out`. */
static void drop(draw draw, int64_t first, int64_t end, float *out) {
    const int64_t key[DROPOUT_KEY_LENGTH] = {draw.seed, draw.batch, first, end - first};
    tensor_desc inputs[] = {{WEIR_FLOAT32, 2, {end - first, COLUMNS}, {0, 0}},
                            {WEIR_INT64, 1, {DROPOUT_KEY_LENGTH}, {1}}};
    tensor_desc output = {WEIR_FLOAT32, 2, {end - first, COLUMNS}, {COLUMNS, 1}};
    op_call call = {
        OP_DROPOUT, ATTRS(.dropout = {draw.ratio, draw.stream}), 2, 1, inputs, &output, NULL, -1};
    CHECK_OK(
        op_evaluate(&call, (const void *[]){&(float){1}, key}, (void *[]){out + first * COLUMNS}));
}

/* That the share of places where both are dropped is `chance`, within four standard deviations. */
static void check_both_dropped(const float *a, const float *b, int count, double chance) {
    int both = 0;
    for (int i = 0; i < count; i++) both += a[i] == 0 && b[i] == 0;
    CHECK_NEAR((double)both / count, chance, 4 * sqrt(chance * (1 - chance) / count));
}

/* The known answers that the generator's authors publish with Random123. */
TEST(dropout, draws_from_philox) {
    static const uint32_t answers[][10] = {
        {0, 0, 0, 0, 0, 0, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
        {~0U, ~0U, ~0U, ~0U, ~0U, ~0U, 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
        {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0xd16cfe09,
         0x94fdcceb, 0x5001e420, 0x24126ea1}};
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        const uint32_t *counter = answers[i], *key = counter + 4, *expected = key + 2;
        dropout_draw draw = {
            .seed = (uint64_t)key[1] << 32 | key[0], .stream = counter[2], .batch = counter[3]};
        philox_block block = dropout_block(&draw, (uint64_t)counter[1] << 32 | counter[0]);
        for (int word = 0; word < PHILOX_WORDS; word++) CHECK_EQ(block.words[word], expected[word]);
    }
}

TEST(dropout, drops_at_its_ratio_and_scales_the_rest) {
    static const float ratios[] = {0, 0.001f, 0.1f, 0.5f, 0.9f};
    static float y[COUNT];
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        test_note("ratio %g", ratios[i]);
        drop((draw){.ratio = ratios[i], .seed = (int64_t)i}, 0, ROWS, y);
        check_both_dropped(y, y, COUNT, ratios[i]);
        for (int at = 0; at < COUNT; at++) CHECK(y[at] == 0 || y[at] == 1 / (1 - ratios[i]));
    }
}

TEST(dropout, streams_batches_seeds_and_neighbours_are_independent) {
    static const draw draws[] = {{0.5f, 0, 0, 0}, {0.5f, 1, 0, 0}, {0.5f, 0, 1, 0},
                                 {0.5f, 0, 0, 1}, {0.5f, 1, 0, 1}, {0.5f, 0, INT64_C(1) << 32, 0}};
    static float y[COUNT_OF(draws)][COUNT];
    for (size_t i = 0; i < COUNT_OF(draws); i++) {
        drop(draws[i], 0, ROWS, y[i]);
        for (size_t other = 0; other <= i; other++) {
            for (int shift = other == i; shift <= PHILOX_WORDS; shift++) {
                test_note("draws %zu and %zu, %d apart", i, other, shift);
                check_both_dropped(y[i], y[other] + shift, COUNT - shift, 0.25);
            }
        }
    }
}

TEST(dropout, shards_equal_the_whole) {
    static float whole[COUNT], joined[COUNT];
    const draw draw = {0.3f, 5, -77, 12};
    const int64_t cuts[] = {0, 1, 3, 30, ROWS};
    drop(draw, 0, ROWS, whole);
    for (size_t i = 1; i < COUNT_OF(cuts); i++) drop(draw, cuts[i - 1], cuts[i], joined);
    for (int at = 0; at < COUNT; at++) CHECK(joined[at] == whole[at]);
}

TEST(dropout, refuses_a_bad_ratio_or_key) {
    value x = SHAPED(2, 3), key = INTS(0, 0, 0, 2);
    const float ratios[] = {1, -0.1f, NAN};
    for (size_t i = 0; i < COUNT_OF(ratios); i++) {
        CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "at least 0 and below 1", OP_DROPOUT,
                      ATTRS(.dropout.ratio = ratios[i]), x, key);
    }
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "the key is int64[3]", OP_DROPOUT, NULL, x, INTS(0, 0, 0));
    workbench_clear();
}
