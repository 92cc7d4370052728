#include "api/train/loss.h"

#include "graph/autodiff/autodiff.h"
#include "graph/formats/indexing.h"
#include "kernels/element.h"

static bool only_reshapes(const graph_node *node) {
    return node->op == OP_RESHAPE || node->op == OP_FLATTEN || node->op == OP_SQUEEZE ||
           node->op == OP_UNSQUEEZE;
}

static int64_t count_after(const tensor_desc *desc, int axis) {
    int64_t count = 1;
    while (++axis < desc->rank) count *= desc->dims[axis];
    return count;
}

/* A model that was saved for inference often ends in a softmax, and the loss has its own. */
static graph_value *logits_of(lowering *l, graph_value *output, int class_axis) {
    const graph_node *node = output->producer;
    while (node && only_reshapes(node)) node = node->inputs[0]->producer;
    if (!node || node->op != OP_SOFTMAX) return output;
    graph_value *logits = node->inputs[0];
    int axis = desc_axis(&logits->desc, node->attrs.softmax.axis);
    if (logits->desc.dims[axis] != output->desc.dims[class_axis] ||
        count_after(&logits->desc, axis) != count_after(&output->desc, class_axis)) {
        return output;
    }
    /* It may have absorbed the last layer's bias. */
    float scale = node->attrs.softmax.scale;
    if (scale != 1) logits = emit_with_scalar(l, BINARY_MUL, logits, scale);
    if (node->inputs[1]) logits = emit_binary(l, BINARY_ADD, logits, node->inputs[1]);
    return node == output->producer ? logits : emit_reshape(l, logits, emit_shape(l, output));
}

static bool has_label_for_each_row(const tensor_desc *output, int class_axis,
                                   const tensor_desc *labels) {
    int next = 0;
    for (int axis = 0; axis < output->rank; axis++) {
        if (axis == class_axis || output->dims[axis] == 1) continue;
        while (next < labels->rank && labels->dims[next] == 1) next++;
        if (next == labels->rank || labels->dims[next++] != output->dims[axis]) return false;
    }
    return desc_count(labels) * output->dims[class_axis] == desc_count(output);
}

/* Images have their classes on axis 1, and sequences on the last. */
static int find_class_axis(const tensor_desc *output, const tensor_desc *labels) {
    int last = output->rank - 1;
    const int guesses[] = {last > 2 ? 1 : last, last > 2 ? last : 1};
    for (size_t i = 0; last >= 1 && i < COUNT_OF(guesses); i++) {
        if (output->dims[guesses[i]] > 1 && has_label_for_each_row(output, guesses[i], labels)) {
            return guesses[i];
        }
    }
    return -1;
}

static loss_terms cross_entropy(lowering *l, graph_value *output, graph_value *labels) {
    int axis = find_class_axis(&output->desc, &labels->desc), last = output->desc.rank - 1;
    if (axis < 0) {
        REFUSE(l, WEIR_INVALID_ARGUMENT,
               "the labels are %s, but cross-entropy needs one class number for each row of the "
               "output %s, which must have two classes or more",
               desc_text(&labels->desc).text, desc_text(&output->desc).text);
        return (loss_terms){.sums = &l->placeholder};
    }
    graph_value *logits = emit_cast(l, logits_of(l, output, axis), WEIR_FLOAT32);
    logits = EMIT(l, OP_FLATTEN, &(op_attrs){.axis = last}, emit_move_axis(l, logits, axis, last));
    weir_dtype dtype = dtype_is_float(labels->desc.dtype) ? WEIR_FLOAT32 : WEIR_INT64;
    graph_value *operands[] = {logits, emit_flat(l, emit_cast(l, labels, dtype))},
                *results[2] = {0};
    emit_results(l, OP_CROSS_ENTROPY, NULL, operands, 2, results);
    graph_value *sums = emit_reduce(l, (reduce_attrs){REDUCE_SUM, 1, false}, results[0]);
    return (loss_terms){sums, desc_count(&labels->desc), logits, results[1]};
}

static loss_terms squared_error(lowering *l, graph_value *output, graph_value *labels) {
    int64_t count = desc_count(&output->desc);
    if (desc_count(&labels->desc) != count) {
        REFUSE(l, WEIR_INVALID_ARGUMENT,
               "the labels are %s, but the squared error needs as many as the output %s has",
               desc_text(&labels->desc).text, desc_text(&output->desc).text);
        return (loss_terms){.sums = &l->placeholder};
    }
    output = emit_cast(l, output, WEIR_FLOAT32);
    labels = emit_reshape(l, emit_cast(l, labels, WEIR_FLOAT32), emit_shape(l, output));
    graph_value *error = emit_binary(l, BINARY_SUB, output, labels);
    graph_value *squares = emit_flat(l, emit_binary(l, BINARY_MUL, error, error));
    graph_value *sum = emit_reduce(l, (reduce_attrs){REDUCE_SUM, 1, true}, squares);
    graph_value *sums = emit_pad(l, sum, 0, emit_int64(l, 0), emit_int64(l, 2), PAD_FILL, NULL);
    return (loss_terms){sums, count, output, emit_with_scalar(l, BINARY_MUL, error, 2)};
}

loss_terms emit_loss(lowering *l, weir_loss loss, graph_value *output, graph_value *labels) {
    l->node_name = "the loss";
    return (loss == WEIR_LOSS_CROSS_ENTROPY ? cross_entropy : squared_error)(l, output, labels);
}
