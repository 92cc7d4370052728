#include "graph/passes/match.h"

#include <math.h>

#include "kernels/half.h"

/* Exporters write constants such as the root of 2 to float32's precision, and no closer. */
#define CONSTANT_TOLERANCE 1e-6

graph_node *match_op(const graph_value *value, op_id op) {
    graph_node *node = value && value->desc.dtype == WEIR_FLOAT32 ? value->producer : NULL;
    return node && node->op == op ? node : NULL;
}

graph_node *match_binary(const graph_value *value, binary_kind kind) {
    graph_node *node = match_op(value, OP_BINARY);
    return node && node->attrs.binary == kind ? node : NULL;
}

graph_node *match_private(const graph_value *value, op_id op) {
    return value && value->uses == 1 ? match_op(value, op) : NULL;
}

graph_value *match_unary(const graph_value *value, unary_kind kind) {
    const graph_node *node = match_op(value, OP_UNARY);
    return node && node->attrs.unary.kind == kind ? node->inputs[0] : NULL;
}

graph_value *match_reduce(const graph_value *value, reduce_kind kind, unsigned *axes) {
    const graph_node *node = match_op(value, OP_REDUCE);
    if (!node || node->attrs.reduce.kind != kind || !node->attrs.reduce.keep_dims) return NULL;
    *axes = node->attrs.reduce.axes;
    return node->inputs[0];
}

bool match_scalar(const graph_value *value, float *out) {
    if (!value || value->kind != VALUE_CONSTANT || value->desc.dtype != WEIR_FLOAT32) return false;
    if (desc_count(&value->desc) != 1) return false;
    *out = *(const float *)value->contents;
    return true;
}

static bool is_about(double actual, double expected) {
    return fabs(actual - expected) <= CONSTANT_TOLERANCE * fabs(expected);
}

/* Also as a model of 16-bit floats holds it. */
static bool stands_for(double actual, double expected) {
    return is_about(actual, expected) ||
           is_about(actual, float16_to_float(float16_from_double(expected))) ||
           is_about(actual, bfloat16_to_float(bfloat16_from_double(expected)));
}

static graph_value *beside_scalar(const graph_node *node, int first_side, float *scalar) {
    for (int side = first_side; node && side < 2; side++) {
        graph_value *other = node->inputs[1 - side];
        if (match_scalar(node->inputs[side], scalar) && keeps_shape(node, other)) return other;
    }
    return NULL;
}

graph_value *match_scaled(const graph_value *value, float *factor) {
    graph_value *x = beside_scalar(match_binary(value, BINARY_MUL), 0, factor);
    if (!x && (x = beside_scalar(match_binary(value, BINARY_DIV), 1, factor)))
        *factor = 1 / *factor;
    return x && isnormal(*factor) ? x : NULL;
}

graph_value *match_scaled_by(const graph_value *value, double factor) {
    float actual;
    graph_value *x = match_scaled(value, &actual);
    return x && (stands_for(actual, factor) || stands_for(1.0 / actual, 1 / factor)) ? x : NULL;
}

graph_value *match_shifted(const graph_value *value, float *shift) {
    return beside_scalar(match_binary(value, BINARY_ADD), 0, shift);
}

bool match_power(const graph_value *value, const graph_value *x, int power) {
    if (power == 1) return value && value == x;
    const graph_node *node = match_binary(value, BINARY_POW);
    float exponent;
    if (node) {
        return node->inputs[0] == x && keeps_shape(node, x) &&
               match_scalar(node->inputs[1], &exponent) && exponent == (float)power;
    }
    node = match_binary(value, BINARY_MUL);
    for (int side = 0; node && side < 2; side++) {
        if (node->inputs[side] == x) return match_power(node->inputs[1 - side], x, power - 1);
    }
    return false;
}
