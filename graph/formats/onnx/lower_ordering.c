/* Operators that reduce, rank or accumulate along axes. */
#include <float.h>

#include "graph/formats/indexing.h"
#include "graph/formats/onnx/lowering.h"
#include "kernels/element.h"

/* With neither a list nor bits it does nothing. */
typedef struct reduction {
    reduce_attrs attrs;
    graph_value *list; /* The axes, if they are not known at load. */
} reduction;

/* An empty list means every axis, so such a list is made that long. */
static graph_value *or_all_axes(lowering *l, graph_value *list, const graph_value *x) {
    graph_value *rank = emit_int64(l, x->desc.rank), *length = emit_size(l, list, 0);
    graph_value *is_empty = emit_with_scalar(l, BINARY_EQUAL, length, 0), *none = emit_int64(l, 0);
    graph_value *missing = emit_count_to(l, EMIT(l, OP_WHERE, NULL, is_empty, rank, none));
    return EMIT_JOIN(l, list, missing);
}

/* `since` is the opset in which the axes became an input. */
static reduction read_reduction(lowering *l, reduce_kind kind, int since) {
    graph_value *x = l->inputs[0], *axes = onnx_operand(l, "axes", ONNX_INTS, since, 1);
    reduction how = {.attrs = {kind, 0, onnx_flag(l, "keepdims", true)}};
    bool empty_is_noop = l->opset >= since && onnx_flag(l, "noop_with_empty_axes", false);
    if (axes && (axes->desc.dtype != WEIR_INT64 || axes->desc.rank > 1)) {
        REFUSE(l, WEIR_CORRUPT, "'axes' must be a list of int64, not %s",
               desc_text(&axes->desc).text);
        return how;
    }
    int64_t count = !axes ? 0 : axes->desc.rank ? axes->desc.dims[0] : 1;
    if (count == 0) {
        how.attrs.axes = empty_is_noop ? 0 : axes_from(0, x);
    } else if (axes->kind != VALUE_CONSTANT) {
        how.list = dim_is_known(count) || empty_is_noop ? axes : or_all_axes(l, axes, x);
    } else {
        for (int64_t i = 0; i < count; i++) {
            how.attrs.axes |= 1u << lowering_axis(l, ((const int64_t *)axes->contents)[i], x);
        }
    }
    return how;
}

static graph_value *reduce(lowering *l, reduction how, graph_value *x) {
    if (!how.list) return emit_reduce(l, how.attrs, x);
    return EMIT(l, OP_REDUCE, &(op_attrs){.reduce = how.attrs}, x, how.list);
}

static graph_value *lower_reduce(lowering *l) {
    reduction how = read_reduction(l, l->variant, l->variant == REDUCE_SUM ? 13 : 18);
    graph_value *x = l->inputs[0];
    if (x->desc.dtype != WEIR_BOOL || (l->variant != REDUCE_MAX && l->variant != REDUCE_MIN)) {
        return reduce(l, how, x);
    }
    return emit_cast(l, reduce(l, how, emit_cast(l, x, WEIR_UINT8)), WEIR_BOOL);
}

static graph_value *sum_of(lowering *l, graph_value *terms) {
    return reduce(l, read_reduction(l, REDUCE_SUM, 18), terms);
}

static graph_value *lower_reduce_l1(lowering *l) {
    return sum_of(l, emit_unary(l, UNARY_ABS, l->inputs[0]));
}

static graph_value *sum_of_squares(lowering *l, graph_value *x) {
    return sum_of(l, emit_binary(l, BINARY_MUL, x, x));
}

static graph_value *lower_reduce_sum_square(lowering *l) {
    return sum_of_squares(l, l->inputs[0]);
}

/* The largest term is taken out so that none overflows. It is kept finite, as inf - inf is NaN. */
static graph_value *log_sum_exp(lowering *l, graph_value *x) {
    reduction sum = read_reduction(l, REDUCE_SUM, 18);
    graph_value *largest = reduce(l, (reduction){{REDUCE_MAX, sum.attrs.axes, true}, sum.list}, x);
    double finite = x->desc.dtype == WEIR_FLOAT64 ? DBL_MAX : FLT_MAX;
    largest =
        emit_with_scalar(l, BINARY_MIN, emit_with_scalar(l, BINARY_MAX, largest, -finite), finite);
    graph_value *terms = emit_unary(l, UNARY_EXP, emit_binary(l, BINARY_SUB, x, largest));
    graph_value *rest = emit_unary(l, UNARY_LOG, reduce(l, sum, terms));
    return emit_binary(l, BINARY_ADD, rest,
                       sum.attrs.keep_dims ? largest : reduce(l, sum, largest));
}

enum { L2, LOG_SUM, LOG_SUM_EXP };

/* Integers are worked on as float64, and the result is truncated. */
static graph_value *lower_real_reduction(lowering *l) {
    weir_dtype dtype = l->inputs[0]->desc.dtype;
    graph_value *x = emit_cast(l, l->inputs[0], dtype_is_float(dtype) ? dtype : WEIR_FLOAT64);
    graph_value *y = l->variant == L2        ? emit_unary(l, UNARY_SQRT, sum_of_squares(l, x))
                     : l->variant == LOG_SUM ? emit_unary(l, UNARY_LOG, sum_of(l, x))
                                             : log_sum_exp(l, x);
    return emit_cast(l, y, dtype);
}

static graph_value *lower_locate(lowering *l) {
    graph_value *x = l->inputs[0];
    op_attrs attrs = {.locate = {lowering_axis(l, onnx_int(l, "axis", 0), x), .least = l->variant}};
    attrs.locate.last = l->opset >= 12 && onnx_flag(l, "select_last_index", false);
    attrs.locate.keep_dims = onnx_flag(l, "keepdims", true);
    if (!dims_differ(x->desc.dims[attrs.locate.axis], 0)) {
        graph_value *one = emit_int64(l, 1), *size = emit_size(l, x, attrs.locate.axis);
        x = emit_required(l, x, one, size, "an empty axis has no greatest or least element");
    }
    return EMIT(l, OP_LOCATE, &attrs, x);
}

static graph_value *hardmax(lowering *l, graph_value *x, int axis) {
    graph_value *chosen = EMIT(l, OP_LOCATE, (&(op_attrs){.locate = {axis, .keep_dims = true}}), x);
    graph_value *places = emit_along_axis(l, emit_count_to(l, emit_size(l, x, axis)), axis, x);
    return emit_cast(l, emit_binary(l, BINARY_EQUAL, places, chosen), x->desc.dtype);
}

/* Before opset 13 it ran over the axis and all that follow it, taken as one. */
static graph_value *lower_hardmax(lowering *l) {
    graph_value *x = l->inputs[0];
    bool flattens = l->opset < 13;
    int axis = lowering_axis(l, onnx_int(l, "axis", flattens ? 1 : -1), x);
    if (!flattens || axis == x->desc.rank - 1) return hardmax(l, x, axis);
    graph_value *rows = hardmax(l, EMIT(l, OP_FLATTEN, &(op_attrs){.axis = axis}, x), 1);
    return emit_reshape(l, rows, emit_shape(l, x));
}

static graph_value *lower_top_k(lowering *l) {
    enum { POSITIONS = 1 };
    graph_value *x = l->inputs[0], *count = onnx_operand(l, "k", ONNX_INT, 10, 1);
    int axis = lowering_axis(l, onnx_int(l, "axis", -1), x);
    if (!count) return REFUSE(l, WEIR_CORRUPT, "'k' is missing");
    count = emit_as_scalar(l, count);
    op_attrs attrs = {.sort = {axis, .descending = l->opset < 11 || onnx_flag(l, "largest", true)}};
    if (l->opset >= 11) onnx_flag(l, "sorted", true); /* Without it any order will do. */
    x = emit_required(l, x, count, emit_size(l, x, axis), "'k' is more than the axis holds");
    attrs.sort.positions = lowering_wants_output(l, POSITIONS);
    graph_value *sorted = EMIT(l, OP_SORT, &attrs, x, count);
    if (!attrs.sort.positions) return sorted;
    l->outputs[POSITIONS] = sorted;
    return EMIT(l, OP_PICK, &(op_attrs){.pick.axis = axis}, x, sorted);
}

static graph_value *lower_accumulate(lowering *l) {
    op_attrs attrs = {.accumulate.product = l->variant};
    attrs.accumulate.exclusive = onnx_flag(l, "exclusive", false);
    attrs.accumulate.reverse = onnx_flag(l, "reverse", false);
    graph_value *axis = emit_as_scalar(l, l->inputs[1]);
    return EMIT(l, OP_ACCUMULATE, &attrs, l->inputs[0], axis);
}

static graph_value *lower_determinant(lowering *l) {
    return EMIT(l, OP_DETERMINANT, NULL, l->inputs[0]);
}

const lowering_row onnx_ordering_rows[] = {
    {"ArgMax", 1, 1, lower_locate, false},
    {"ArgMin", 1, 1, lower_locate, true},
    {"CumProd", 2, 2, lower_accumulate, true},
    {"CumSum", 2, 2, lower_accumulate, false},
    {"Det", 1, 1, lower_determinant, 0},
    {"Hardmax", 1, 1, lower_hardmax, 0},
    {"ReduceL1", 1, 2, lower_reduce_l1, 0},
    {"ReduceL2", 1, 2, lower_real_reduction, L2},
    {"ReduceLogSum", 1, 2, lower_real_reduction, LOG_SUM},
    {"ReduceLogSumExp", 1, 2, lower_real_reduction, LOG_SUM_EXP},
    {"ReduceMax", 1, 2, lower_reduce, REDUCE_MAX},
    {"ReduceMean", 1, 2, lower_reduce, REDUCE_MEAN},
    {"ReduceMin", 1, 2, lower_reduce, REDUCE_MIN},
    {"ReduceProd", 1, 2, lower_reduce, REDUCE_PRODUCT},
    {"ReduceSum", 1, 2, lower_reduce, REDUCE_SUM},
    {"ReduceSumSquare", 1, 2, lower_reduce_sum_square, 0},
    {"TopK", 1, 2, lower_top_k, 0},
    {0},
};
