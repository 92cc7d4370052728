/* Operators that change the size of an image, and LRN. */
#include <inttypes.h>

#include "graph/formats/indexing.h"
#include "graph/formats/mxnet/lowering.h"
#include "graph/formats/response_norm.h"
#include "graph/formats/transposed_conv.h"

enum { HEIGHT = 2, WIDTH, IMAGE_RANK };

static graph_value *images_at(lowering *l, int index) {
    graph_value *x = l->inputs[index];
    if (x->desc.rank == IMAGE_RANK) return x;
    return REFUSE(l, WEIR_CORRUPT, "input %d is %s, not a batch of images", index,
                  desc_text(&x->desc).text);
}

static graph_value *deconvolve(lowering *l, overlap_add_attrs attrs, int rank, int64_t filters,
                               graph_value *bias, graph_value *sizes) {
    if (attrs.groups < 1 || filters < 1 || filters % attrs.groups) {
        return REFUSE(l, WEIR_CORRUPT, "%" PRId64 " filters do not make %" PRId64 " groups",
                      filters, attrs.groups);
    }
    int64_t stored[2 + MAX_SPATIAL_RANK] = {-1, filters / attrs.groups};
    for (int axis = 0; axis < rank; axis++) stored[2 + axis] = attrs.size[axis];
    graph_value *weights = mxnet_weight(l, 1, 2 + rank, stored);
    return emit_transposed_conv(l, &attrs, l->inputs[0], weights, bias, sizes);
}

static graph_value *lower_deconvolution(lowering *l) {
    int rank;
    overlap_add_attrs attrs = {.groups = mxnet_int(l, "num_group", 1)};
    attrs.window = mxnet_window(l, attrs.size, &rank);
    mxnet_choice(l, "layout", (const char *const[]){"NCHW", "NCW", "NCDHW", NULL});
    int64_t filters = mxnet_required_int(l, "num_filter");
    graph_value *bias = mxnet_flag(l, "no_bias", true) ? NULL : mxnet_weight(l, 2, 1, &filters);

    int64_t extra[MAX_SPATIAL_RANK] = {0}, target[MAX_SPATIAL_RANK] = {0};
    mxnet_ints(l, "adj", extra, rank);
    mxnet_ints(l, "target_shape", target, rank);
    for (int axis = 0; axis < rank; axis++) attrs.window.pads_end[axis] -= extra[axis];
    if (!(target[0] | target[1] | target[2]))
        return deconvolve(l, attrs, rank, filters, bias, NULL);
    attrs.window.padding = PADDING_SAME_LOWER;
    return deconvolve(l, attrs, rank, filters, bias, emit_int64s(l, target, rank));
}

/* With the channels last, as convolutions on both sides have them. */
static graph_value *enlarge(lowering *l, graph_value *x, graph_value *scale) {
    graph_value *one = emit_int64(l, 1), *pixels = emit_move_axis(l, x, 1, 3);
    pixels = EMIT(l, OP_UNSQUEEZE, NULL, pixels, emit_int64s(l, (const int64_t[]){2, 4}, 2));
    pixels = EMIT(l, OP_EXPAND, NULL, pixels, EMIT_JOIN(l, scale, one, scale, one));
    graph_value *shape =
        EMIT_JOIN(l, emit_size(l, x, 0), emit_binary(l, BINARY_MUL, emit_size(l, x, HEIGHT), scale),
                  emit_binary(l, BINARY_MUL, emit_size(l, x, WIDTH), scale), emit_size(l, x, 1));
    return emit_move_axis(l, emit_reshape(l, pixels, shape), 3, 1);
}

static graph_value *lower_upsampling(lowering *l) {
    mxnet_require(l, "sample_type");
    bool bilinear =
        mxnet_choice(l, "sample_type", (const char *const[]){"nearest", "bilinear", NULL});
    bool sums = mxnet_choice(l, "multi_input_mode", (const char *const[]){"concat", "sum", NULL});
    int64_t scale = mxnet_required_int(l, "scale"), filters = mxnet_int(l, "num_filter", 0);
    if (scale < 1 || scale > INT32_MAX) {
        return REFUSE(l, WEIR_CORRUPT, "the scale is %" PRId64, scale);
    }
    graph_value *x = images_at(l, 0);
    if (bilinear) {
        int64_t size = 2 * scale - scale % 2, pad = scale / 2;
        window_attrs window = {PADDING_EXPLICIT, {scale, scale}, {1, 1}, {pad, pad}, {pad, pad}};
        return deconvolve(l, (overlap_add_attrs){window, {size, size}, filters}, 2, filters, NULL,
                          NULL);
    }
    graph_value *result = enlarge(l, x, emit_int64(l, scale));
    graph_value *height = emit_size(l, result, HEIGHT);
    for (int i = 1; i < l->mxnet->node->input_count; i++) {
        x = images_at(l, i);
        x = enlarge(l, x, emit_binary(l, BINARY_DIV, height, emit_size(l, x, HEIGHT)));
        result = sums ? emit_binary(l, BINARY_ADD, result, x)
                      : EMIT(l, OP_CONCAT, &(op_attrs){.axis = 1}, result, x);
    }
    return result;
}

static graph_value *lower_crop(lowering *l) {
    int64_t offsets[2] = {0}, sizes[2] = {0};
    mxnet_ints(l, "offset", offsets, 2);
    mxnet_ints(l, "h_w", sizes, 2);
    bool centered = mxnet_flag(l, "center_crop", false);
    graph_value *x = images_at(l, 0), *like = l->inputs[1] ? images_at(l, 1) : NULL;
    for (int i = 0; i < 2; i++) {
        if (offsets[i] < 0 || (!like && sizes[i] < 1)) {
            return REFUSE(l, WEIR_CORRUPT, "an offset is negative, or h_w is less than 1");
        }
        graph_value *whole = emit_size(l, x, HEIGHT + i), *start = emit_int64(l, offsets[i]);
        graph_value *size = like ? emit_size(l, like, HEIGHT + i) : emit_int64(l, sizes[i]);
        if (centered) {
            graph_value *slack = emit_binary(l, BINARY_SUB, whole, size);
            slack = emit_binary(l, BINARY_MAX, slack, emit_int64(l, 0));
            start = emit_binary(l, BINARY_DIV, slack, emit_int64(l, 2));
        }
        graph_value *end = emit_binary(l, BINARY_ADD, start, size);
        x = emit_required(l, x, end, whole, "the crop ends outside the image");
        x = emit_slice(l, x, HEIGHT + i, start, end);
    }
    return x;
}

static graph_value *lower_pad(lowering *l) {
    mxnet_require(l, "mode");
    mxnet_require(l, "pad_width");
    static const char *const names[] = {"constant", "edge", "reflect", NULL};
    static const pad_kind kinds[] = {PAD_FILL, PAD_NEAREST, PAD_MIRROR};
    const pad_kind kind = kinds[mxnet_choice(l, "mode", names)];
    float constant = mxnet_float(l, "constant_value", 0);
    graph_value *x = l->inputs[0];
    int64_t widths[2 * WEIR_MAX_RANK] = {0};
    mxnet_ints(l, "pad_width", widths, 2 * x->desc.rank);
    for (int axis = 0; axis < x->desc.rank; axis++) {
        int64_t before = widths[2 * axis], after = widths[2 * axis + 1];
        if (before < 0 || after < 0) return REFUSE(l, WEIR_CORRUPT, "a pad's width is negative");
        if (!before && !after) continue;
        if (kind == PAD_MIRROR) {
            graph_value *last = emit_binary(l, BINARY_SUB, emit_size(l, x, axis), emit_int64(l, 1));
            x = emit_required(l, x, emit_int64(l, MAX(before, after)), last,
                              "the axis is too short to reflect so far");
        }
        x = emit_pad(l, x, axis, emit_int64(l, before), emit_int64(l, after), kind,
                     emit_scalar(l, constant, x));
    }
    return x;
}

/* The (cells, size) matrix whose row i averages from floor(i size / cells) up to
 * ceil((i + 1) size / cells). */
static graph_value *averaging_matrix(lowering *l, graph_value *size, graph_value *cells) {
    graph_value *rows = emit_at_axis(l, OP_UNSQUEEZE, emit_count_to(l, cells), 1);
    graph_value *cell = emit_binary(l, BINARY_MUL, rows, size);
    graph_value *pixel = emit_binary(l, BINARY_MUL, emit_count_to(l, size), cells);
    graph_value *inside = emit_binary(
        l, BINARY_AND, emit_binary(l, BINARY_LESS, cell, emit_binary(l, BINARY_ADD, pixel, cells)),
        emit_binary(l, BINARY_LESS, pixel, emit_binary(l, BINARY_ADD, cell, size)));
    graph_value *ones = emit_cast(l, inside, WEIR_FLOAT32);
    return emit_binary(l, BINARY_DIV, ones,
                       emit_reduce(l, (reduce_attrs){REDUCE_SUM, 1u << 1, true}, ones));
}

static graph_value *lower_adaptive_pooling(lowering *l) {
    int64_t cells[2] = {1, 1};
    if (mxnet_tuple(l, "output_size", cells, 2) == 1) cells[1] = cells[0];
    if (cells[0] < 1 || cells[1] < 1) return REFUSE(l, WEIR_CORRUPT, "output_size is less than 1");
    graph_value *x = images_at(l, 0);
    if (cells[0] == 1 && cells[1] == 1) {
        return emit_reduce(l, (reduce_attrs){REDUCE_MEAN, 1u << HEIGHT | 1u << WIDTH, true}, x);
    }
    const op_attrs product = {.matmul.alpha = 1};
    graph_value *down = averaging_matrix(l, emit_size(l, x, HEIGHT), emit_int64(l, cells[0]));
    graph_value *across = averaging_matrix(l, emit_size(l, x, WIDTH), emit_int64(l, cells[1]));
    x = EMIT(l, OP_MATMUL, &product, x, emit_move_axis(l, across, 0, 1));
    return EMIT(l, OP_MATMUL, &product, down, x);
}

static graph_value *lower_lrn(lowering *l) {
    int64_t size = mxnet_required_int(l, "nsize");
    if (size < 1 || size % 2 == 0) {
        return REFUSE(l, WEIR_CORRUPT, "nsize is %" PRId64 ", not odd and positive", size);
    }
    return emit_response_norm(l, images_at(l, 0), size, mxnet_float(l, "alpha", 1e-4f),
                              mxnet_float(l, "beta", 0.75f), mxnet_float(l, "knorm", 2));
}

const mxnet_row mxnet_image_rows[] = {
    {"Deconvolution", 2, 3, .lower = lower_deconvolution},
    {"UpSampling", 1, MXNET_ANY_COUNT, .lower = lower_upsampling, .ignored = "num_args"},
    {"Crop", 1, 2, .lower = lower_crop, .ignored = "num_args"},
    {"Pad pad", 1, 1, .lower = lower_pad},
    {"_contrib_AdaptiveAvgPooling2D", 1, 1, .lower = lower_adaptive_pooling},
    {"LRN", 1, 1, .lower = lower_lrn},
    {0},
};
