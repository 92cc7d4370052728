/* Fourier transforms, their windows and the mel scale. A transform is a product with a matrix. */
#include <math.h>

#include "graph/formats/onnx/lowering.h"
#include "graph/formats/sizes.h"

/* The matrix of a transform this long takes 256 MiB. */
#define LONGEST_TRANSFORM 4096

enum { REAL, IMAGINARY, COMPONENT_COUNT };
/* The last two of the four axes that a signal has while it is transformed. */
enum { POINTS = 2, COMPONENTS };

static graph_value *with_integer(lowering *l, binary_kind kind, graph_value *x, int64_t integer) {
    return emit_binary(l, kind, x, emit_as_scalar(l, emit_int64(l, integer)));
}

static graph_value *as_column(lowering *l, graph_value *list) {
    return emit_at_axis(l, OP_UNSQUEEZE, list, list->desc.rank);
}

/* cos(pi/2 * quarters / period), of integers. They are first brought within a quarter turn of a
 * zero, so the result is accurate at any angle, and zeros are exact. */
static graph_value *cosine(lowering *l, graph_value *quarters, graph_value *period,
                           weir_dtype dtype) {
    graph_value *phase =
        emit_binary(l, BINARY_MOD, quarters, with_integer(l, BINARY_MUL, period, 4));
    phase = emit_binary(l, BINARY_SUB, phase, with_integer(l, BINARY_MUL, period, 2));
    phase = emit_binary(l, BINARY_SUB, emit_unary(l, UNARY_ABS, phase), period);
    graph_value *share = emit_binary(l, BINARY_DIV, emit_cast(l, phase, WEIR_FLOAT64),
                                     emit_cast(l, period, WEIR_FLOAT64));
    return emit_cast(l, emit_unary(l, UNARY_SIN, emit_with_scalar(l, BINARY_MUL, share, M_PI_2)),
                     dtype);
}

typedef struct transform {
    bool inverse, one_sided;
    graph_value *length;
} transform;

static bool gives_real_signal(const transform *how) {
    return how->inverse && how->one_sided;
}

static graph_value *unique_bins(lowering *l, graph_value *length) {
    return with_integer(l, BINARY_ADD, with_integer(l, BINARY_DIV, length, 2), 1);
}

/* (length, component in, component out): what multiplying by each root of unity does. */
static graph_value *rotations(lowering *l, const transform *how, weir_dtype dtype) {
    static const int64_t turns[] = {0, -1, 1, 0}, square[] = {COMPONENT_COUNT, COMPONENT_COUNT};
    graph_value *offsets = emit_reshape(l, emit_int64s(l, turns, 4), emit_int64s(l, square, 2));
    graph_value *roots = as_column(l, as_column(l, emit_count_to(l, how->length)));
    graph_value *quarters = emit_scale_and_shift(l, roots, emit_int64(l, how->inverse ? 4 : -4),
                                                 emit_binary(l, BINARY_MUL, offsets, how->length));
    return cosine(l, quarters, how->length, dtype);
}

/* (points, components in, results, components out), for `x` of (..., points, components). */
static graph_value *transform_matrix(lowering *l, const transform *how, graph_value *x) {
    graph_value *table = rotations(l, how, x->desc.dtype), *results = how->length;
    table = emit_slice(l, table, 1, emit_int64(l, 0), emit_size(l, x, COMPONENTS));
    if (gives_real_signal(how)) {
        table = emit_part(l, table, 2, REAL, IMAGINARY);
    } else if (how->one_sided) {
        results = unique_bins(l, how->length);
    }
    graph_value *points = emit_cast(l, emit_count_to(l, emit_size(l, x, POINTS)), WEIR_INT32);
    graph_value *powers = emit_binary(l, BINARY_MUL, as_column(l, points),
                                      emit_cast(l, emit_count_to(l, results), WEIR_INT32));
    powers = emit_binary(l, BINARY_MOD, powers, emit_cast(l, how->length, WEIR_INT32));
    return emit_move_axis(l, EMIT(l, OP_GATHER, NULL, table, powers), 2, 1);
}

/* Each bin of half a spectrum also stands for its mirror image, unless it is that image. */
static graph_value *with_mirrored_bins(lowering *l, graph_value *x, graph_value *length) {
    graph_value *bins = emit_count_to(l, emit_size(l, x, POINTS));
    graph_value *has_twin =
        emit_binary(l, BINARY_MOD, with_integer(l, BINARY_MUL, bins, 2), length);
    graph_value *copies = with_integer(l, BINARY_ADD, with_integer(l, BINARY_MIN, has_twin, 1), 1);
    return emit_binary(l, BINARY_MUL, x, as_column(l, emit_cast(l, copies, x->desc.dtype)));
}

static graph_value *checked_length(lowering *l, graph_value *length) {
    length = emit_required(l, length, length, emit_int64(l, LONGEST_TRANSFORM),
                           "a transform of more than 4096 points is not supported");
    return emit_required(l, length, emit_int64(l, 1), length,
                         "a transform needs at least one point");
}

/* Along axis 2 of (a, b, points, components). Missing points count as zeros. */
static graph_value *emit_transform(lowering *l, const transform *how, graph_value *x) {
    static const char neither[] = "the last axis must hold a real or a complex number";
    graph_value *components = emit_size(l, x, COMPONENTS);
    x = emit_required(l, x, emit_int64(l, 1), components, neither);
    x = emit_required(l, x, components, emit_int64(l, COMPONENT_COUNT), neither);
    graph_value *used = gives_real_signal(how) ? unique_bins(l, how->length) : how->length;
    x = emit_slice(l, x, POINTS, emit_int64(l, 0), used);
    if (gives_real_signal(how)) x = with_mirrored_bins(l, x, how->length);

    graph_value *matrix = emit_merge_axes(l, transform_matrix(l, how, x), 0);
    graph_value *shape =
        emit_shape_with(l, x, POINTS, COMPONENTS + 1, emit_part(l, emit_shape(l, matrix), 0, 1, 3));
    graph_value *y = EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1},
                          emit_merge_axes(l, x, POINTS), emit_merge_axes(l, matrix, 1));
    if (how->inverse) y = emit_binary(l, BINARY_DIV, y, emit_cast(l, how->length, y->desc.dtype));
    return emit_reshape(l, y, shape);
}

static graph_value *product_of(lowering *l, graph_value *sizes, graph_value *chosen) {
    sizes = EMIT(l, OP_WHERE, NULL, chosen, sizes, emit_int64(l, 1));
    return emit_reduce(l, (reduce_attrs){REDUCE_PRODUCT, 1, true}, sizes);
}

/* The axis may be known only in a run, so the signal is seen as (before, axis, after, components).
 */
static graph_value *lower_dft(lowering *l) {
    static const char no_such_axis[] = "the axis is not one of the signal's";
    graph_value *x = l->inputs[0], *axis = onnx_operand(l, "axis", ONNX_INT, 20, 2);
    const int last = x->desc.rank - 1;
    if (last < 1)
        return REFUSE(l, WEIR_CORRUPT, "the input is %s, not a signal", desc_text(&x->desc).text);
    axis = axis ? emit_as_size(l, axis) : emit_int64(l, l->opset < 20 ? 1 : -2);
    axis = emit_required(l, axis, emit_int64(l, -1 - last), axis, no_such_axis);
    axis = emit_required(l, axis, axis, emit_int64(l, last - 1), no_such_axis);
    axis = with_integer(l, BINARY_MOD, axis, last + 1);
    axis = emit_required(l, axis, axis, emit_int64(l, last - 1), no_such_axis);

    graph_value *sizes = emit_part(l, emit_shape(l, x), 0, 0, last);
    graph_value *axes = emit_count_to(l, emit_int64(l, last));
    graph_value *is_axis = emit_binary(l, BINARY_EQUAL, axes, axis);
    graph_value *points = product_of(l, sizes, is_axis);
    graph_value *before = product_of(l, sizes, emit_binary(l, BINARY_LESS, axes, axis));
    graph_value *after = product_of(l, sizes, emit_binary(l, BINARY_LESS, axis, axes));
    x = emit_reshape(l, x, EMIT_JOIN(l, before, points, after, emit_size(l, x, last)));

    transform how = {onnx_flag(l, "inverse", false), onnx_flag(l, "onesided", false), points};
    if (l->inputs[1]) {
        how.length = emit_as_size(l, l->inputs[1]);
    } else if (gives_real_signal(&how)) {
        how.length = with_integer(l, BINARY_MUL, with_integer(l, BINARY_SUB, points, 1), 2);
    }
    how.length = checked_length(l, how.length);
    graph_value *y = emit_transform(l, &how, emit_move_axis(l, x, 1, 2));
    sizes = EMIT(l, OP_WHERE, NULL, is_axis, emit_size(l, y, 2), sizes);
    return emit_reshape(l, emit_move_axis(l, y, 2, 1), EMIT_JOIN(l, sizes, emit_size(l, y, 3)));
}

static graph_value *lower_stft(lowering *l) {
    enum { SIGNAL, STEP, WINDOW, FRAME_LENGTH };
    graph_value *x = l->inputs[SIGNAL], *window = l->inputs[WINDOW];
    if (x->desc.rank == 2) x = as_column(l, x); /* As PyTorch's exporter writes a real signal. */
    if (x->desc.rank != 3 || (window && window->desc.rank != 1)) {
        return REFUSE(l, WEIR_CORRUPT, "it needs a batch of signals, and a window that is a list");
    }
    graph_value *samples = emit_size(l, x, 1), *step = emit_as_size(l, l->inputs[STEP]);
    graph_value *length = window ? emit_size(l, window, 0) : samples;
    if (l->inputs[FRAME_LENGTH]) length = emit_as_size(l, l->inputs[FRAME_LENGTH]);
    length = checked_length(l, length);
    length = emit_required(l, length, length, samples, "a frame is longer than the signal");
    step = emit_required(l, step, emit_int64(l, 1), step, "'frame_step' must be at least 1");

    graph_value *count =
        emit_binary(l, BINARY_DIV, emit_binary(l, BINARY_SUB, samples, length), step);
    graph_value *starts =
        emit_binary(l, BINARY_MUL, emit_count_to(l, with_integer(l, BINARY_ADD, count, 1)), step);
    graph_value *places =
        emit_binary(l, BINARY_ADD, as_column(l, starts), emit_count_to(l, length));
    graph_value *frames = EMIT(l, OP_GATHER, &(op_attrs){.axis = 1}, x, places);
    if (window) {
        window = emit_required_equal(l, window, emit_size(l, window, 0), length,
                                     "the window and 'frame_length' differ");
        frames = emit_binary(l, BINARY_MUL, frames, as_column(l, window));
    }
    transform how = {.one_sided = onnx_flag(l, "onesided", true), .length = length};
    return emit_transform(l, &how, frames);
}

static graph_value *in_output_type(lowering *l, graph_value *x) {
    weir_dtype dtype = WEIR_FLOAT32;
    int64_t type = onnx_int(l, "output_datatype", dtype);
    if (l->status == WEIR_OK) l->status = onnx_dtype(type, &dtype);
    return emit_cast(l, x, dtype);
}

static graph_value *read_count(lowering *l, int index) {
    graph_value *count = emit_as_size(l, l->inputs[index]);
    return emit_required(l, count, emit_int64(l, 0), count, "a size cannot be negative");
}

enum { HANN, HAMMING, BLACKMAN };

static graph_value *lower_window(lowering *l) {
    /* Of cos(0), cos(t) and cos(2t). */
    static const double weights[][3] = {
        [HANN] = {0.5, -0.5}, [HAMMING] = {25.0 / 46, -21.0 / 46}, [BLACKMAN] = {0.42, -0.5, 0.08}};
    const double *weight = weights[l->variant];
    graph_value *size = read_count(l, 0), *places = emit_count_to(l, size), *sum = NULL;
    graph_value *period =
        onnx_flag(l, "periodic", true) ? size : with_integer(l, BINARY_SUB, size, 1);
    for (int64_t i = 1; i < 3 && weight[i] != 0; i++) {
        graph_value *term =
            cosine(l, with_integer(l, BINARY_MUL, places, 4 * i), period, WEIR_FLOAT64);
        sum = emit_scale_and_shift(l, term, emit_scalar(l, weight[i], term),
                                   sum ? sum : emit_scalar(l, weight[0], term));
    }
    return in_output_type(l, sum);
}

static graph_value *as_double(lowering *l, graph_value *x) {
    return emit_cast(l, x, WEIR_FLOAT64);
}

/* The mel scale, but for a factor that would cancel. */
#define MEL_CORNER_HERTZ 700

static graph_value *mel_of(lowering *l, graph_value *hertz) {
    hertz = as_double(l, emit_as_scalar(l, hertz));
    return emit_unary(l, UNARY_LOG1P, emit_with_scalar(l, BINARY_DIV, hertz, MEL_CORNER_HERTZ));
}

/* The bin where each band begins, and two more. */
static graph_value *mel_edges(lowering *l, graph_value *bands, graph_value *length) {
    enum { SAMPLE_RATE = 2, LOWEST, HIGHEST };
    graph_value *count = with_integer(l, BINARY_ADD, bands, 2), *low = mel_of(l, l->inputs[LOWEST]);
    graph_value *span = emit_binary(l, BINARY_SUB, mel_of(l, l->inputs[HIGHEST]), low);
    graph_value *mels =
        emit_scale_and_shift(l, as_double(l, emit_count_to(l, count)),
                             emit_binary(l, BINARY_DIV, span, as_double(l, count)), low);
    graph_value *hertz =
        emit_with_scalar(l, BINARY_MUL, emit_unary(l, UNARY_EXPM1, mels), MEL_CORNER_HERTZ);
    graph_value *scaled =
        emit_binary(l, BINARY_MUL, hertz, as_double(l, with_integer(l, BINARY_ADD, length, 1)));
    graph_value *rate = as_double(l, emit_as_scalar(l, l->inputs[SAMPLE_RATE]));
    return emit_unary(l, UNARY_FLOOR, emit_binary(l, BINARY_DIV, scaled, rate));
}

static graph_value *lower_mel_weights(lowering *l) {
    graph_value *length = read_count(l, 1), *edges = mel_edges(l, read_count(l, 0), length);
    graph_value *bins = as_column(l, as_double(l, emit_count_to(l, unique_bins(l, length))));
    graph_value *peaks = emit_part(l, edges, 0, 1, -1);
    graph_value *feet = EMIT(l, OP_WHERE, NULL, emit_binary(l, BINARY_LESS, bins, peaks),
                             emit_part(l, edges, 0, 0, -2), emit_part(l, edges, 0, 2, INT64_MAX));
    /* A side of no width is as one of a single bin. */
    graph_value *width = emit_unary(l, UNARY_ABS, emit_binary(l, BINARY_SUB, feet, peaks));
    graph_value *distance = emit_unary(l, UNARY_ABS, emit_binary(l, BINARY_SUB, bins, peaks));
    graph_value *drop =
        emit_binary(l, BINARY_DIV, distance, emit_with_scalar(l, BINARY_MAX, width, 1));
    graph_value *height = emit_binary(l, BINARY_SUB, emit_scalar(l, 1, drop), drop);
    return in_output_type(l, emit_with_scalar(l, BINARY_MAX, height, 0));
}

const lowering_row onnx_signal_rows[] = {
    {"BlackmanWindow", 1, 1, lower_window, BLACKMAN},
    {"DFT", 1, 3, lower_dft, 0},
    {"HammingWindow", 1, 1, lower_window, HAMMING},
    {"HannWindow", 1, 1, lower_window, HANN},
    {"MelWeightMatrix", 5, 5, lower_mel_weights, 0},
    {"STFT", 2, 4, lower_stft, 0},
    {0},
};
