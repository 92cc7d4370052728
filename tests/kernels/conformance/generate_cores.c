/* Trials of the cores of transposed convolutions and detectors. */
#include "tests/kernels/conformance/trial.h"

#include <math.h>

#include "kernels/overlap_add/overlap_add.h"
#include "kernels/roi_align/roi_align_args.h"
#include "kernels/suppress/suppress_args.h"

#define SHAPE(type, ...)                                                                           \
    (&(tensor_desc){.dtype = (type),                                                               \
                    .rank = (int)COUNT_OF(((const int64_t[]){__VA_ARGS__})),                       \
                    .dims = {__VA_ARGS__}})

static const double non_finite[] = {NAN, INFINITY, -INFINITY};

void generate_overlap_add(trial *trial) {
    overlap_add_attrs *attrs = &trial->attrs.overlap_add;
    int rank = 1 + trial->number % MAX_SPATIAL_RANK;
    attrs->window.padding = one_in(trial, 3) ? (padding_mode)pick(trial, 1, 2) : PADDING_EXPLICIT;
    attrs->groups = one_in(trial, 2) ? 1 : pick(trial, 2, 3);
    int64_t channels = attrs->groups * pick_size(trial, trial->small ? 4 : 40);
    tensor_desc x = {
        .dtype = WEIR_FLOAT32, .rank = 2 + rank, .dims = {pick(trial, 1, 2), channels}};
    for (int axis = 0; axis < rank; axis++) {
        x.dims[1] *= attrs->size[axis] = pick(trial, 1, 5 - rank);
        x.dims[2 + axis] = pick(trial, 1, (trial->small ? 7 : 24) / rank);
        attrs->window.strides[axis] = pick(trial, 1, 3);
        attrs->window.dilations[axis] = one_in(trial, 2) ? 1 : pick(trial, 2, 3);
        int64_t spare = x.dims[2 + axis] + attrs->size[axis] - 2;
        attrs->window.pads_begin[axis] = pick(trial, -1, MIN(spare / 2, 3));
        attrs->window.pads_end[axis] = pick(trial, -2, MIN(spare / 2, 3));
    }
    set_input(trial, OVERLAP_PATCHES, &x, -1, 1);
    if (one_in(trial, 2)) set_input(trial, OVERLAP_BIAS, SHAPE(WEIR_FLOAT32, channels), -1, 1);
    if (attrs->window.padding != PADDING_EXPLICIT && one_in(trial, 2)) {
        set_input(trial, OVERLAP_SIZES, SHAPE(WEIR_INT64, rank), 1, 7);
    }
    trial->absolute = 2e-6;
}

/* Rounds to halves, so that no result turns on how a kernel rounds. */
static void snap(float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) values[i] = roundf(2 * values[i]) / 2;
}

void generate_suppress(trial *trial) {
    static const float overlaps[] = {0, 0.25f, 0.5f, 0.7f};
    trial->attrs.suppress =
        (suppress_attrs){PICK_FROM(trial, overlaps), trial->number % 2, one_in(trial, 2)};
    int64_t lists = pick(trial, 1, 3), length = pick_size(trial, trial->small ? 40 : 400);
    if (trial->number == 0) length = 300; /* More than a GPU's block has threads. */
    float *boxes = set_input(trial, SUPPRESS_BOXES, SHAPE(WEIR_FLOAT32, lists, length, 4), -1, 5);
    for (int64_t i = 0; !trial->attrs.suppress.centered && i < 4 * lists * length; i++) {
        if (i % 4 >= 2) boxes[i] += boxes[i - 2];
    }
    snap(boxes, 4 * lists * length);
    if (one_in(trial, 4)) sprinkle(trial, SUPPRESS_BOXES, non_finite, COUNT_OF(non_finite), 30);
    if (one_in(trial, 2))
        set_input(trial, SUPPRESS_CLASSES, SHAPE(WEIR_INT32, lists, length), -1, 1);
    if (one_in(trial, 2))
        set_input(trial, SUPPRESS_ELIGIBLE, SHAPE(WEIR_BOOL, lists, length), 0, 1);
    if (one_in(trial, 3)) return;
    int64_t rankings = pick(trial, 1, 2);
    snap(set_input(trial, SUPPRESS_SCORES, SHAPE(WEIR_FLOAT32, lists, rankings, length), -4, 4),
         lists * rankings * length);
    sprinkle(trial, SUPPRESS_SCORES, non_finite, COUNT_OF(non_finite), 20);
    const tensor_desc integer = {.dtype = WEIR_INT64}, real = {.dtype = WEIR_FLOAT32};
    if (one_in(trial, 2)) set_input(trial, SUPPRESS_MOST, &integer, 1, 20);
    if (one_in(trial, 2)) snap(set_input(trial, SUPPRESS_OVERLAP, &real, 0, 0.7), 1);
    if (one_in(trial, 2)) snap(set_input(trial, SUPPRESS_FLOOR, &real, -2, 3), 1);
}

void generate_roi_align(trial *trial) {
    roi_align_attrs *attrs = &trial->attrs.roi_align;
    *attrs = (roi_align_attrs){.size = {1 << pick(trial, 0, 2), 1 << pick(trial, 0, 1)},
                               .samples = trial->number % 3,
                               .scale = one_in(trial, 2) ? 1 : 0.5f,
                               .half_pixel = one_in(trial, 2),
                               .position_sensitive = one_in(trial, 4),
                               .maximum = trial->number % 4 == 1};
    int64_t channels = pick_size(trial, trial->small ? 8 : 70);
    if (attrs->position_sensitive) channels *= (int64_t)attrs->size[0] * attrs->size[1];
    int64_t batch = pick(trial, 1, 3), height = pick(trial, 1, 9), width = pick(trial, 1, 9);
    int64_t count = pick_size(trial, trial->small ? 5 : 60);
    set_input(trial, ROI_INPUT, SHAPE(WEIR_FLOAT32, batch, channels, height, width), -1, 1);
    snap(set_input(trial, ROI_BOXES, SHAPE(WEIR_FLOAT32, count, 4), -3, 12), 4 * count);
    if (trial->number % 7 == 6) sprinkle(trial, ROI_BOXES, non_finite, COUNT_OF(non_finite), 20);
    set_input(trial, ROI_IMAGES, SHAPE(WEIR_INT32, count), one_in(trial, 4) ? -1 : 0,
              (double)batch - (trial->number % 8 != 7));
    trial->absolute = 1e-5;
}
