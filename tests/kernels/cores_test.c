/* Answers and refusals of the cores of larger operators, small enough to work out on paper. */
#include "tests/kernels/workbench.h"

#include <math.h>

#define TENSOR(dims, ...) filled(WEIR_FLOAT32, dims, NUMBERS(__VA_ARGS__))

TEST(cores, patches_add_up_where_they_overlap) {
    op_attrs attrs = {.overlap_add = {.window = even_window(2, 1, 0), .size = {3}, .groups = 1}};
    value patches = TENSOR(DIMS(1, 3, 2), 1, 10, 2, 20, 3, 30), absent = {0};
    CHECK_NUMBERS(APPLY(OP_OVERLAP_ADD, &attrs, patches), 1, 2, 13, 20, 30);
    attrs.overlap_add.window.pads_begin[0] = 1;
    attrs.overlap_add.window.pads_end[0] = -1;
    CHECK_NUMBERS(APPLY(OP_OVERLAP_ADD, &attrs, patches, FLOATS(100)), 102, 113, 120, 130, 100);
    attrs.overlap_add.window.padding = PADDING_SAME_UPPER;
    CHECK_NUMBERS(APPLY(OP_OVERLAP_ADD, &attrs, patches), 1, 2, 13, 20);
    attrs.overlap_add.window.padding = PADDING_SAME_LOWER;
    CHECK_NUMBERS(APPLY(OP_OVERLAP_ADD, &attrs, patches, absent, INTS(2)), 13, 20);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "not 1 groups of 3 taps", OP_OVERLAP_ADD, &attrs,
                  SHAPED(1, 4, 2));
    workbench_clear();
}

TEST(cores, a_recurrence_ends_with_its_last_states) {
    value steps = TENSOR(DIMS(3, 1, 1), 1, -9, 3), weight = TENSOR(DIMS(1, 1), 2), absent = {0};
    CHECK_NUMBERS(APPLY(OP_RECURRENCE, ATTRS(.recurrence.cell = CELL_RELU), steps, weight), 1, 0, 3,
                  3);
    CHECK_NUMBERS(APPLY(OP_RECURRENCE, ATTRS(.recurrence = {CELL_RELU, .backward = true}), steps,
                        weight, FLOATS(1), TENSOR(DIMS(1, 1, 1), 2)),
                  18, 8, 8, 18);
    /* With sums of 0 each gate is half open, and nothing new comes in. */
    CHECK_NUMBERS(APPLY(OP_RECURRENCE, ATTRS(.recurrence.cell = CELL_LSTM),
                        TENSOR(DIMS(1, 1, 4), 0), TENSOR(DIMS(4, 1), 0), absent,
                        TENSOR(DIMS(2, 1, 1), 7, 2)),
                  tanh(1) / 2, tanh(1) / 2, 1);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "is float32[3,1,1], not float32[3,1,3]", OP_RECURRENCE,
                  ATTRS(.recurrence.cell = CELL_GRU), steps, SHAPED(3, 1));
    workbench_clear();
}

TEST(cores, sorting_keeps_ties_in_order_and_puts_nan_highest) {
    value x = FLOATS(2, NAN, 0, 2, -0.0, INFINITY);
    CHECK_NUMBERS(APPLY(OP_SORT, ATTRS(.sort = {.positions = true}), x), 2, 4, 0, 3, 5, 1);
    CHECK_NUMBERS(APPLY(OP_SORT, ATTRS(.sort = {0, true, true}), x, INTS(5)), 1, 5, 0, 3, 2);
    CHECK_NUMBERS(APPLY(OP_SORT, NULL, FLOATS(3, 1, 2), INTS(9)), 1, 2, 3);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "0 or more", OP_SORT, NULL, x, INTS(-1));
    workbench_clear();
}

TEST(cores, only_kept_boxes_suppress) {
    /* Each shares a third of its union with the next, and nothing with the one after. */
    value boxes = TENSOR(DIMS(1, 3, 4), 0, 0, 2, 1, 1, 0, 3, 1, 2, 0, 4, 1), absent = {0};
    const op_attrs *strict = ATTRS(.suppress.overlap = 0.3f);
    CHECK_NUMBERS(APPLY(OP_SUPPRESS, strict, boxes), 0, 2, -1);
    CHECK_NUMBERS(APPLY(OP_SUPPRESS, ATTRS(.suppress.overlap = 0.34f), boxes), 0, 1, 2);
    CHECK_NUMBERS(
        APPLY(OP_SUPPRESS, strict, boxes, filled(WEIR_INT32, DIMS(1, 3), NUMBERS(0, 1, 1))), 0, 1,
        -1);
    CHECK_NUMBERS(
        APPLY(OP_SUPPRESS, strict, boxes, absent, filled(WEIR_BOOL, DIMS(1, 3), NUMBERS(0, 1, 1))),
        1, -1, -1);
    workbench_clear();
}

TEST(cores, a_bin_of_a_ramp_is_its_middle) {
    value ramp = counting(DIMS(1, 1, 4, 4), 0), box = TENSOR(DIMS(1, 4), 2, 2, 6, 4);
    op_attrs attrs = {.roi_align = {.size = {1, 2}, .scale = 0.5f}};
    CHECK_NUMBERS(APPLY(OP_ROI_ALIGN, &attrs, ramp, box, VECTOR(WEIR_INT32, 0)), 7.5, 8.5);
    attrs.roi_align.half_pixel = true;
    CHECK_NUMBERS(APPLY(OP_ROI_ALIGN, &attrs, ramp, box, VECTOR(WEIR_INT32, 0)), 5, 6);
    CHECK_NUMBERS(APPLY(OP_ROI_ALIGN, &attrs, ramp, box, VECTOR(WEIR_INT32, -1)), 0, 0);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "index 1 is out of range", OP_ROI_ALIGN, &attrs, ramp, box,
                  VECTOR(WEIR_INT32, 1));
    workbench_clear();
}

TEST(cores, a_requirement_waits_for_known_sizes) {
    const op_attrs *attrs = ATTRS(.complaint = "it is too long");
    CHECK_NUMBERS(APPLY(OP_REQUIRE, attrs, FLOATS(1, 2), INTS(3), INTS(3)), 1, 2);
    CHECK_DIMS(APPLY(OP_REQUIRE, attrs, SHAPED(2), INTS(dim_fresh(&workbench_dims)), INTS(3)), 2);
    CHECK_REFUSED(WEIR_INVALID_ARGUMENT, "it is too long (4 is more than 3)", OP_REQUIRE, attrs,
                  SHAPED(2), INTS(4), INTS(3));
    workbench_clear();
}
