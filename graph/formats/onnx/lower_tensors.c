/* Operators that make, measure, view or rearrange tensors. */
#include <inttypes.h>

#include "graph/formats/indexing.h"
#include "graph/formats/onnx/lowering.h"
#include "graph/formats/training.h"

static graph_value *lower_identity(lowering *l) {
    return l->inputs[0];
}

static graph_value *lower_expand(lowering *l) {
    return emit_node(l, OP_EXPAND, NULL, l->inputs, 2);
}

/* Gives NULL if the value is of another kind, which is then refused by its attribute's name. */
static graph_value *lower_constant(lowering *l) {
    static const struct {
        const char *name;
        onnx_attribute_type type;
    } forms[] = {
        {"value", ONNX_TENSOR},  {"value_float", ONNX_FLOAT}, {"value_floats", ONNX_FLOATS},
        {"value_int", ONNX_INT}, {"value_ints", ONNX_INTS},
    };
    const onnx_attribute *only = l->node->attributes;
    if (!only || only->next) return REFUSE(l, WEIR_CORRUPT, "it needs exactly one value");
    graph_value *value = NULL;
    for (size_t i = 0; i < COUNT_OF(forms) && !value; i++) {
        value = onnx_constant(l, forms[i].name, forms[i].type);
    }
    return value;
}

static graph_value *lower_constant_of_shape(lowering *l) {
    graph_value *value = onnx_constant(l, "value", ONNX_TENSOR);
    value = value ? emit_as_scalar(l, value) : emit_float(l, 0);
    return EMIT(l, OP_EXPAND, NULL, value, l->inputs[0]);
}

static graph_value *lower_range(lowering *l) {
    /* It matters only to 16-bit floats, which are always computed in float32. */
    onnx_attribute_of(l, "stash_type", ONNX_INT);
    graph_value *scalars[3];
    for (int i = 0; i < 3; i++) scalars[i] = emit_as_scalar(l, l->inputs[i]);
    return emit_node(l, OP_RANGE, NULL, scalars, 3);
}

static graph_value *slice_list(lowering *l, graph_value *list, int64_t start, int64_t end) {
    graph_value *starts = emit_int64(l, start), *ends = emit_int64(l, end);
    return EMIT(l, OP_SLICE, NULL, list, starts, ends);
}

static graph_value *lower_shape(lowering *l) {
    graph_value *shape = emit_shape(l, l->inputs[0]);
    int rank = l->inputs[0]->desc.rank;
    int64_t start = onnx_int(l, "start", 0), end = onnx_int(l, "end", rank);
    return start == 0 && end == rank ? shape : slice_list(l, shape, start, end);
}

static graph_value *lower_size(lowering *l) {
    return emit_reduce(l, (reduce_attrs){REDUCE_PRODUCT, 1, false}, emit_shape(l, l->inputs[0]));
}

static graph_value *lower_reshape(lowering *l) {
    op_attrs attrs = {.reshape.allow_zero = onnx_flag(l, "allowzero", false)};
    graph_value *x = l->inputs[0], *shape = l->inputs[1];
    if (l->training) shape = training_follow_rows(l, x, shape, attrs.reshape.allow_zero);
    return EMIT(l, OP_RESHAPE, &attrs, x, shape);
}

static graph_value *lower_flatten(lowering *l) {
    graph_value *x = l->inputs[0];
    int64_t axis = onnx_int(l, "axis", 1);
    op_attrs attrs = {.axis = axis == x->desc.rank ? x->desc.rank : lowering_axis(l, axis, x)};
    return EMIT(l, OP_FLATTEN, &attrs, x);
}

static graph_value *lower_squeeze(lowering *l) {
    graph_value *axes = onnx_operand(l, "axes", ONNX_INTS, 13, 1);
    if (axes && axes->desc.rank == 1 && axes->desc.dims[0] == 0) axes = NULL;
    return EMIT(l, OP_SQUEEZE, NULL, l->inputs[0], axes);
}

static graph_value *required_list(lowering *l, const char *name, int since, int index) {
    graph_value *list = onnx_operand(l, name, ONNX_INTS, since, index);
    return list ? list : REFUSE(l, WEIR_CORRUPT, "'%s' is missing", name);
}

static graph_value *lower_unsqueeze(lowering *l) {
    graph_value *axes = required_list(l, "axes", 13, 1);
    return EMIT(l, OP_UNSQUEEZE, NULL, l->inputs[0], axes);
}

static graph_value *lower_transpose(lowering *l) {
    graph_value *x = l->inputs[0];
    int rank = x->desc.rank;
    int64_t order[WEIR_MAX_RANK];
    bool given = onnx_ints(l, "perm", order, rank);
    op_attrs attrs = {0};
    for (int i = 0; i < rank; i++) {
        attrs.transpose.order[i] = given ? lowering_axis(l, order[i], x) : rank - 1 - i;
    }
    return EMIT(l, OP_TRANSPOSE, &attrs, x);
}

static graph_value *lower_slice(lowering *l) {
    graph_value *starts = required_list(l, "starts", 10, 1),
                *ends = required_list(l, "ends", 10, 2);
    graph_value *axes = onnx_operand(l, "axes", ONNX_INTS, 10, 3);
    return EMIT(l, OP_SLICE, NULL, l->inputs[0], starts, ends, axes, l->inputs[4]);
}

/* Input 0, checked to have `total` entries along `axis`: now if both are known, and otherwise by a
 * reshape, which fails in a run where they differ. */
static graph_value *require_total(lowering *l, int axis, graph_value *total) {
    static const int64_t unchanged[WEIR_MAX_RANK] = {0};
    graph_value *x = l->inputs[0];
    int64_t size = x->desc.dims[axis];
    if (total->kind == VALUE_CONSTANT && dim_is_known(size)) {
        int64_t sum = *(const int64_t *)total->contents;
        if (sum == size) return x;
        return REFUSE(l, WEIR_CORRUPT, "the parts add up to %" PRId64 ", but axis %d has %" PRId64,
                      sum, axis, size);
    }
    graph_value *before = emit_int64s(l, unchanged, axis);
    graph_value *after = emit_int64s(l, unchanged, x->desc.rank - axis - 1);
    graph_value *shape = EMIT(l, OP_CONCAT, NULL, before, total, after);
    return EMIT(l, OP_RESHAPE, NULL, x, shape);
}

static void check_split_sizes(lowering *l, const graph_value *sizes, int count) {
    if (sizes->desc.dtype != WEIR_INT64 || sizes->desc.rank != 1 ||
        dims_differ(sizes->desc.dims[0], count)) {
        REFUSE(l, WEIR_CORRUPT, "'split' is %s, but must be int64[%d], one for each output",
               desc_text(&sizes->desc).text, count);
    } else if (sizes->kind == VALUE_CONSTANT) {
        for (int i = 0; i < count; i++) {
            if (((const int64_t *)sizes->contents)[i] >= 0) continue;
            REFUSE(l, WEIR_CORRUPT, "'split' has a negative size");
        }
    }
}

/* The size of all but the last of the node's equal parts: the axis over their number, rounded up.
 */
static graph_value *equal_part(lowering *l, int axis) {
    int count = l->node->output_count;
    graph_value *size = slice_list(l, emit_shape(l, l->inputs[0]), axis, axis + 1);
    graph_value *padded = emit_binary(l, BINARY_ADD, size, emit_int64(l, count - 1));
    return emit_binary(l, BINARY_DIV, padded, emit_int64(l, count));
}

/* The bounds are values, so that they fold if the sizes are known, and vary if they are not. */
static void cut_parts(lowering *l, graph_value *x, int axis, graph_value *sizes, graph_value *part,
                      graph_value **outputs, int count) {
    graph_value *axes = emit_int64(l, axis), *start = emit_int64(l, 0);
    for (int i = 0; i < count; i++) {
        if (sizes) part = slice_list(l, sizes, i, i + 1);
        graph_value *end = emit_binary(l, BINARY_ADD, start, part);
        outputs[i] = EMIT(l, OP_SLICE, NULL, x, start, end, axes);
        start = end;
    }
}

void onnx_emit_split(lowering *l, int axis, graph_value *sizes, graph_value **outputs, int count) {
    check_split_sizes(l, sizes, count);
    graph_value *x =
        require_total(l, axis, emit_reduce(l, (reduce_attrs){REDUCE_SUM, 1, true}, sizes));
    if (sizes->kind != VALUE_CONSTANT) {
        graph_value *least = emit_reduce(l, (reduce_attrs){REDUCE_MIN, 1, true}, sizes);
        x = emit_required(l, x, emit_int64(l, 0), least, "'split' has a negative size");
    }
    cut_parts(l, x, axis, sizes, NULL, outputs, count);
}

static graph_value *lower_split(lowering *l) {
    graph_value *x = l->inputs[0], *sizes = onnx_operand(l, "split", ONNX_INTS, 13, 1);
    int axis = lowering_axis(l, onnx_int(l, "axis", 0), x), count = l->node->output_count;
    if (l->opset >= 18 && onnx_int(l, "num_outputs", count) != count) {
        return REFUSE(l, WEIR_CORRUPT, "'num_outputs' is not the number of outputs, %d", count);
    }
    if (sizes) {
        onnx_emit_split(l, axis, sizes, l->outputs, count);
        return l->outputs[0];
    }
    graph_value *part = equal_part(l, axis);
    /* From opset 18 the last part may be smaller. */
    if (l->opset < 18)
        x = require_total(l, axis, emit_binary(l, BINARY_MUL, part, emit_int64(l, count)));
    cut_parts(l, x, axis, NULL, part, l->outputs, count);
    return l->outputs[0];
}

static graph_value *lower_concat(lowering *l) {
    op_attrs attrs = {.axis = lowering_axis(l, onnx_required_int(l, "axis"), l->inputs[0])};
    return emit_node(l, OP_CONCAT, &attrs, l->inputs, l->node->input_count);
}

static graph_value *lower_gather(lowering *l) {
    op_attrs attrs = {.axis = lowering_axis(l, onnx_int(l, "axis", 0), l->inputs[0])};
    return emit_node(l, OP_GATHER, &attrs, l->inputs, 2);
}

const lowering_row onnx_tensor_rows[] = {
    {"Concat", 1, ANY_INPUT_COUNT, lower_concat, 0},
    {"Constant", 0, 0, lower_constant, 0},
    {"ConstantOfShape", 1, 1, lower_constant_of_shape, 0},
    {"Expand", 2, 2, lower_expand, 0},
    {"Flatten", 1, 1, lower_flatten, 0},
    {"Gather", 2, 2, lower_gather, 0},
    {"Identity", 1, 1, lower_identity, 0},
    {"Range", 3, 3, lower_range, 0},
    {"Reshape", 2, 2, lower_reshape, 0},
    {"Shape", 1, 1, lower_shape, 0},
    {"Size", 1, 1, lower_size, 0},
    {"Slice", 1, 5, lower_slice, 0},
    {"Split", 1, 2, lower_split, 0},
    {"Squeeze", 1, 2, lower_squeeze, 0},
    {"Transpose", 1, 1, lower_transpose, 0},
    {"Unsqueeze", 1, 2, lower_unsqueeze, 0},
    {0},
};
