/* Each case checks what a forward and a backward pass are fused into, and that the gradients stay.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/autodiff/autodiff.h"
#include "graph/passes/passes.h"
#include "graph/value.h"
#include "tests/harness/test.h"

enum { X, FILTER, SCALE, SEED, INPUTS, MOST_OPERANDS = 8 };

typedef graph_value *forward_pass(lowering *l, graph_value *const *in);

static graph_value *norm(lowering *l, graph_value *const *in, graph_value *x) {
    graph_value *results[3] = {0};
    emit_results(l, OP_BATCH_NORM, &(op_attrs){.batch_norm = {.epsilon = 1e-3F}},
                 (graph_value *[]){x, in[SCALE], in[SCALE]}, 3, results);
    /* As a running statistic would, this reads the mean before anything reads the result. */
    CHECK_OK(graph_add_output(l->graph, "mean", emit_unary(l, UNARY_ABS, results[1]), NULL));
    return results[0];
}

static graph_value *conv(lowering *l, graph_value *const *in, graph_value *x) {
    op_attrs attrs = {.conv = {.window = {.strides = {1}, .dilations = {1}}, .groups = 1}};
    return EMIT(l, OP_CONV, &attrs, x, in[FILTER]);
}

static graph_value *relu(lowering *l, graph_value *x) {
    return emit_unary(l, UNARY_RELU, x);
}

static tensor_desc plain_desc(const graph_value *value) {
    tensor_desc desc = value->desc;
    desc_set_layout(&desc, LAYOUT_ROW_MAJOR);
    return desc;
}

/* Runs the nodes in their order, lists them in `steps`, and returns the last output. */
static const float *evaluate(graph *graph, char *steps, size_t size) {
    float **data = REGION_NEW(&graph->memory, float *, (size_t)graph->value_count);
    test_random random = {1};
    for (int i = 0; i < INPUTS; i++) {
        const graph_value *value = graph->inputs[i].value;
        data[value->id] = region_alloc(&graph->memory, desc_bytes(&value->desc), 1);
        for (int j = 0; j < desc_count(&value->desc); j++)
            data[value->id][j] = random_float(&random, -1, 1);
    }
    steps[0] = '\0';
    GRAPH_FOR_EACH_NODE (node, graph) {
        tensor_desc in[MOST_OPERANDS] = {0}, out[MOST_OPERANDS];
        const void *inputs[MOST_OPERANDS] = {0};
        void *outputs[MOST_OPERANDS];
        for (int i = 0; i < node->input_count; i++) {
            const graph_value *value = node->inputs[i];
            if (!value) continue;
            in[i] = plain_desc(value);
            inputs[i] = value->kind == VALUE_CONSTANT ? value->contents : data[value->id];
            CHECK(inputs[i]);
        }
        for (int i = 0; i < node->output_count; i++) {
            out[i] = plain_desc(node->outputs[i]);
            outputs[i] = data[node->outputs[i]->id] =
                region_alloc(&graph->memory, desc_bytes(&out[i]), 1);
        }
        op_call call = {
            node->op, &node->attrs, node->input_count, node->output_count, in, out, inputs, -1};
        CHECK_OK(op_evaluate(&call, inputs, outputs));
        char name[64];
        op_describe(&call, name, sizeof name);
        size_t length = strlen(steps);
        if (strcmp(name, "abs") != 0) snprintf(steps + length, size - length, " %s", name);
    }
    return data[graph->outputs[graph->output_count - 1].value->id];
}

static void check(forward_pass *forward, const char *wanted) {
    const tensor_desc image = {WEIR_FLOAT32, 3, {2, 3, 5}, {0}};
    const tensor_desc descs[INPUTS] = {
        image, {WEIR_FLOAT32, 3, {3, 3, 1}, {0}}, {WEIR_FLOAT32, 1, {3}, {0}}, image};
    lowering l = {.placeholder.kind = VALUE_COMPUTED};
    CHECK_OK(graph_create(&l.graph));
    graph_value *in[INPUTS], *gradient;
    for (int i = 0; i < INPUTS; i++)
        CHECK_OK(graph_add_input(l.graph, (const char *[]){"x", "w", "s", "dy"}[i], &descs[i], NULL,
                                 &in[i]));
    graph_value *y = forward(&l, in);
    CHECK_OK(graph_add_output(l.graph, "y", y, NULL));
    emit_gradients(&l, y, in[SEED], &in[X], 1, &gradient);
    CHECK_OK(l.status);
    CHECK_OK(graph_add_output(l.graph, "dx", gradient, NULL));

    char steps[512];
    const float *before = evaluate(l.graph, steps, sizeof steps);
    CHECK_OK(graph_optimize(l.graph));
    const float *after = evaluate(l.graph, steps, sizeof steps);
    if (strcmp(steps + 1, wanted) != 0)
        FAIL_TEST("the nodes are \"%s\", not \"%s\"", steps + 1, wanted);
    for (int i = 0; i < desc_count(&image); i++) CHECK(fabsf(after[i] - before[i]) < 1e-5F);
    free(l.states);
    graph_destroy(l.graph);
}

static graph_value *residual_block(lowering *l, graph_value *const *in) {
    graph_value *inner = relu(l, norm(l, in, conv(l, in, in[X])));
    return relu(l, emit_binary(l, BINARY_ADD, norm(l, in, inner), in[X]));
}

static graph_value *two_branches(lowering *l, graph_value *const *in) {
    graph_value *first = norm(l, in, in[X]), *second = norm(l, in, conv(l, in, in[X]));
    return emit_binary(l, BINARY_ADD, second, first);
}

TEST(training_passes, a_residual_block_is_fused) {
    check(residual_block, "conv batch_norm+relu batch_norm+residual+relu relu_grad batch_norm_grad "
                          "relu_grad+batch_norm_grad conv_grad_input+addend");
    check(two_branches, "batch_norm conv batch_norm+residual batch_norm_grad batch_norm_grad "
                        "conv_grad_input+addend");
}

static graph_value *late_residual(lowering *l, graph_value *const *in) {
    graph_value *normalised = norm(l, in, in[X]);
    return emit_binary(l, BINARY_ADD, normalised, relu(l, in[SEED]));
}

static graph_value *sum_after_relu(lowering *l, graph_value *const *in) {
    return emit_binary(l, BINARY_ADD, relu(l, norm(l, in, in[X])), in[SEED]);
}

static graph_value *shared_result(lowering *l, graph_value *const *in) {
    graph_value *normalised = norm(l, in, in[X]);
    return emit_binary(l, BINARY_ADD, normalised, relu(l, normalised));
}

TEST(training_passes, near_misses_are_left_alone) {
    check(late_residual, "batch_norm relu add batch_norm_grad");
    check(sum_after_relu, "batch_norm+relu add relu_grad+batch_norm_grad");
    check(shared_result, "batch_norm relu add relu_grad add batch_norm_grad");
}
