/* Operators that read an image between its pixels. */
#include "graph/formats/onnx/indexing.h"
#include "kernels/element.h"

/* The last two words are GridSample's before opset 20, and some old files give them to Upsample. */
static resize_filter read_filter(lowering *l, resize_filter fallback) {
    static const char *const names[] = {"",         "nearest", "linear", "cubic",
                                        "bilinear", "bicubic", NULL};
    static const resize_filter meanings[] = {FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC,
                                             FILTER_LINEAR, FILTER_CUBIC};
    int choice = onnx_choice(l, "mode", names);
    return choice ? meanings[choice - 1] : fallback;
}

static resize_attrs on_all_axes(lowering *l) {
    return (resize_attrs){.filter = read_filter(l, FILTER_NEAREST),
                          .axis_count = l->inputs[0]->desc.rank,
                          .axes = {0, 1, 2, 3, 4, 5, 6, 7}};
}

/* Small integers are blended as float32, and rounded. */
static graph_value *emit_resize(lowering *l, const resize_attrs *attrs, float fill,
                                graph_value *scales, graph_value *sizes, graph_value *region) {
    graph_value *x = l->inputs[0];
    const weir_dtype dtype = x->desc.dtype;
    bool widens = attrs->filter != FILTER_NEAREST && weir_dtype_size(dtype) <= 2;
    if (widens) x = emit_cast(l, x, WEIR_FLOAT32);
    x = EMIT(l, OP_RESIZE, &(op_attrs){.resize = *attrs}, x, emit_scalar(l, fill, x), scales, sizes,
             region);
    if (widens && !dtype_is_float(dtype)) x = emit_unary(l, UNARY_ROUND, x);
    return emit_cast(l, x, dtype);
}

/* Also Resize, before opset 11. */
static graph_value *lower_upsample(lowering *l) {
    resize_attrs attrs = on_all_axes(l);
    attrs.mapping = MAP_ASYMMETRIC;
    attrs.rounding = ROUND_UP_IF_SHRINKING;
    if (l->inputs[2] || l->inputs[3]) {
        return REFUSE(l, WEIR_CORRUPT, "it takes only an input and scales before opset 11");
    }
    return emit_resize(l, &attrs, 0, onnx_operand(l, "scales", ONNX_FLOATS, 9, 1), NULL, NULL);
}

static void read_axes(lowering *l, resize_attrs *attrs) {
    const graph_value *x = l->inputs[0], *axes = onnx_constant(l, "axes", ONNX_INTS);
    if (!axes || l->status != WEIR_OK || axes->desc.dims[0] == 0) return;
    if (axes->desc.dims[0] > x->desc.rank) {
        REFUSE(l, WEIR_CORRUPT, "'axes' lists more axes than %s has", desc_text(&x->desc).text);
        return;
    }
    attrs->axis_count = (int)axes->desc.dims[0];
    for (int i = 0; i < attrs->axis_count; i++) {
        attrs->axes[i] = lowering_axis(l, ((const int64_t *)axes->contents)[i], x);
    }
}

static graph_value *lower_resize(lowering *l) {
    static const char *const mappings[] = {
        "half_pixel",    "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
        "align_corners", "asymmetric",           "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const fits[] = {"stretch", "not_larger", "not_smaller", NULL};
    if (l->opset < 11) return lower_upsample(l);
    resize_attrs attrs = on_all_axes(l);
    attrs.mapping = (resize_mapping)onnx_choice(l, "coordinate_transformation_mode", mappings);
    attrs.rounding = (resize_rounding)onnx_choice(l, "nearest_mode", roundings);
    attrs.cubic_a = onnx_float(l, "cubic_coeff_a", -0.75f);
    attrs.excludes_outside = onnx_flag(l, "exclude_outside", false);
    if (l->opset >= 18) {
        attrs.antialias = onnx_flag(l, "antialias", false);
        attrs.fit = (resize_fit)onnx_choice(l, "keep_aspect_ratio_policy", fits);
        read_axes(l, &attrs);
    }
    graph_value *region = attrs.mapping == MAP_REGION ? l->inputs[1] : NULL;
    graph_value *sizes = l->inputs[3];
    if (sizes && sizes->desc.rank == 1 && !dim_is_known(sizes->desc.dims[0])) {
        sizes = emit_reshape(l, sizes, emit_int64(l, attrs.axis_count));
    }
    return emit_resize(l, &attrs, onnx_float(l, "extrapolation_value", 0), l->inputs[2], sizes,
                       region ? emit_cast(l, region, WEIR_FLOAT32) : NULL);
}

static graph_value *lower_grid_sample(lowering *l) {
    static const char *const outsides[] = {"zeros", "border", "reflection", NULL};
    op_attrs attrs = {.grid_sample.filter = read_filter(l, FILTER_LINEAR)};
    attrs.grid_sample.units = onnx_flag(l, "align_corners", false) ? GRID_CENTERS : GRID_EDGES;
    attrs.grid_sample.outside = (grid_outside)onnx_choice(l, "padding_mode", outsides);
    return emit_node(l, OP_GRID_SAMPLE, &attrs, l->inputs, 2);
}

/* Where the `count` pixels of an axis lie between -1 and 1, in the type of `like`. */
static graph_value *pixel_positions(lowering *l, graph_value *count, bool align_corners,
                                    const graph_value *like) {
    graph_value *doubled = emit_with_scalar(l, BINARY_MUL, emit_count_to(l, count), 2);
    if (align_corners) {
        count = emit_with_scalar(l, BINARY_MAX, emit_with_scalar(l, BINARY_SUB, count, 1), 1);
    } else {
        doubled = emit_with_scalar(l, BINARY_ADD, doubled, 1);
    }
    graph_value *offsets = emit_binary(l, BINARY_SUB, doubled, count);
    return emit_binary(l, BINARY_DIV, emit_cast(l, offsets, like->desc.dtype),
                       emit_cast(l, count, like->desc.dtype));
}

/* The translation, plus each axis's positions times its column of theta. */
static graph_value *lower_affine_grid(lowering *l) {
    graph_value *theta = onnx_input_of_rank(l, 0, 3, "a batch of matrices");
    graph_value *size = onnx_input_of_rank(l, 1, 1, "a list");
    bool align_corners = onnx_flag(l, "align_corners", false);
    int64_t rank = dim_is_known(size->desc.dims[0]) ? size->desc.dims[0] - 2 : theta->desc.dims[1];
    if (rank != 2 && rank != 3) {
        return REFUSE(l, WEIR_UNSUPPORTED, "a size of %s is not supported; it needs 4 or 5 entries",
                      desc_text(&size->desc).text);
    }
    size = emit_reshape(l, size, emit_int64(l, rank + 2));
    static const char complaint[] = "theta does not fit the size";
    theta = emit_required_equal(l, theta, emit_size(l, theta, 1), emit_int64(l, rank), complaint);
    theta =
        emit_required_equal(l, theta, emit_size(l, theta, 2), emit_int64(l, rank + 1), complaint);
    theta =
        EMIT(l, OP_UNSQUEEZE, NULL, theta, emit_int64s(l, (const int64_t[]){1, 2, 3}, (int)rank));
    graph_value *grid = emit_element(l, theta, -1, rank);
    for (int axis = 1; axis <= rank; axis++) {
        graph_value *count = emit_part(l, size, 0, axis + 1, axis + 2);
        grid = emit_required(l, grid, emit_int64(l, 0), count, "a size is negative");
        graph_value *positions =
            emit_along_axis(l, pixel_positions(l, count, align_corners, theta), axis, grid);
        grid = emit_scale_and_shift(l, positions, emit_element(l, theta, -1, rank - axis), grid);
    }
    return grid;
}

const lowering_row onnx_sampling_rows[] = {
    {"AffineGrid", 2, 2, lower_affine_grid, 0},
    {"Col2Im", 3, 3, onnx_lower_col2im, 0},
    {"ConvTranspose", 2, 3, onnx_lower_conv_transpose, 0},
    {"DeformConv", 3, 5, onnx_lower_deform_conv, 0},
    {"GridSample", 2, 2, lower_grid_sample, 0},
    {"MaxUnpool", 2, 3, onnx_lower_max_unpool, 0},
    {"Resize", 1, 4, lower_resize, 0},
    {"Upsample", 1, 2, lower_upsample, 0},
    {0},
};
