#include "tests/support/models.h"

#include <math.h>
#include <stdio.h>

#include "graph/formats/onnx.h"
#include "graph/value.h"

#define MAX_PORTS 16

weir_model *load_model(weir_engine *engine, const char *path, weir_device device) {
    weir_model_options options = {.struct_size = sizeof options, .device = device};
    weir_model *model;
    CHECK_OK(weir_model_load(engine, path, &options, &model));
    return model;
}

weir_tensor *random_floats(weir_engine *engine, weir_shape shape, uint64_t seed) {
    weir_tensor *tensor;
    void *data;
    size_t bytes;
    CHECK_OK(weir_shape_bytes(&shape, &bytes));
    CHECK_OK(weir_tensor_create(engine, &shape, &tensor));
    CHECK_OK(weir_tensor_data(tensor, &data));
    test_random random = {seed};
    for (size_t i = 0; i < bytes / sizeof(float); i++)
        ((float *)data)[i] = random_float(&random, -1, 1);
    return tensor;
}

/* Leaves each value's actual shape and contents in the graph. */
static void interpret(graph *graph) {
    GRAPH_FOR_EACH_NODE (node, graph) {
        op_call call;
        CHECK_OK(call_create(&graph->memory, node->op, &node->attrs, node->input_count, &call));
        for (int i = 0; i < node->input_count; i++) {
            if (!node->inputs[i]) continue;
            call.inputs[i] = node->inputs[i]->desc;
            call.contents[i] = node->inputs[i]->contents;
        }
        CHECK_OK(op_infer(&(dim_context){0}, &call));
        graph_value *result = node->outputs[0];
        result->desc = call.outputs[0];
        result->contents = region_alloc(&graph->memory, desc_bytes(&result->desc), 1);
        CHECK_OK(op_evaluate(&call, call.contents, &result->contents));
    }
}

static void check_output(weir_tensor *actual, const graph_value *expected) {
    weir_shape shape;
    void *data;
    CHECK_OK(weir_tensor_shape(actual, &shape));
    CHECK_OK(weir_tensor_data(actual, &data));
    tensor_desc desc = desc_from_shape(&shape);
    CHECK(desc.dtype == expected->desc.dtype && desc_same_dims(&desc, &expected->desc));
    if (desc.dtype != WEIR_FLOAT32) {
        CHECK(memcmp(data, expected->contents, desc_bytes(&desc)) == 0);
        return;
    }
    const float *right = expected->contents;
    float largest = 1;
    for (int64_t i = 0; i < desc_count(&desc); i++) largest = fmaxf(largest, fabsf(right[i]));
    for (int64_t i = 0; i < desc_count(&desc); i++) {
        CHECK_NEAR(((const float *)data)[i], right[i], 2e-5 * largest);
    }
}

void check_against_reference(weir_engine *engine, weir_model *model, const char *path,
                             const weir_shape *shapes) {
    graph *plain;
    CHECK_OK(onnx_load(path, &plain));
    CHECK(plain->input_count <= MAX_PORTS && plain->output_count <= MAX_PORTS);
    weir_input inputs[MAX_PORTS] = {0};
    for (int i = 0; i < plain->input_count; i++) {
        graph_value *value = plain->inputs[i].value;
        inputs[i] =
            (weir_input){plain->inputs[i].name, random_floats(engine, shapes[i], (uint64_t)i)};
        value->desc = desc_from_shape(&shapes[i]);
        desc_set_layout(&value->desc, LAYOUT_ROW_MAJOR);
        CHECK_OK(weir_tensor_data(inputs[i].tensor, &value->contents));
    }
    weir_tensor *outputs[MAX_PORTS];
    CHECK_OK(weir_model_run(model, inputs, (size_t)plain->input_count, outputs,
                            (size_t)plain->output_count));
    interpret(plain);
    for (int i = 0; i < plain->output_count; i++) {
        check_output(outputs[i], plain->outputs[i].value);
        weir_tensor_release(outputs[i]);
    }
    for (int i = 0; i < plain->input_count; i++) weir_tensor_release(inputs[i].tensor);
    graph_destroy(plain);
}

const char *plan_text(weir_model *model, const weir_shape *shapes) {
    static char text[4096];
    weir_plan_info *plan;
    CHECK_OK(weir_model_prepare(model, shapes, weir_model_get_info(model)->input_count, &plan));
    text[0] = '\0';
    for (size_t i = 0; i < plan->step_count; i++) {
        size_t length = strlen(text);
        snprintf(text + length, sizeof text - length, "%s%s", i ? " " : "", plan->steps[i]->op);
    }
    weir_plan_info_free(plan);
    return text;
}

const char *write_doubling_loop(float limit) {
    onnx_writer model = onnx_write_begin(18), body = onnx_write_begin(18);
    onnx_write_input(&body, "trip", WEIR_INT64, "");
    onnx_write_input(&body, "go", WEIR_BOOL, "");
    onnx_write_input(&body, "v", WEIR_FLOAT32, "n,2");
    onnx_write_node(&body, "Add", "v,v", "w", NULL);
    onnx_write_node(&body, "ReduceL1", "w", "sum", "keepdims=0");
    onnx_write_node(&body, "Less", "sum,limit", "more", NULL);
    onnx_write_output(&body, "more");
    onnx_write_output(&body, "w");
    onnx_write_output(&body, "sum");

    onnx_writer branches[] = {onnx_write_begin(18), onnx_write_begin(18)};
    for (int i = 0; i < 2; i++) {
        onnx_write_node(&branches[i], i ? "Identity" : "Neg", "rows", "chosen", NULL);
        onnx_write_output(&branches[i], "chosen");
    }
    onnx_write_input(&model, "x", WEIR_FLOAT32, "n,2");
    onnx_write_float(&model, "limit", limit);
    onnx_write_tensor(&model, "yes", WEIR_BOOL, "", &(bool){true});
    onnx_write_int64s(&model, "zero", "0");
    onnx_write_int64s(&model, "one", "1");
    onnx_write_control(&model, "Loop", ",yes,x", "doubled,sums", (const char *[]){"body"}, &body,
                       1);
    onnx_write_node(&model, "Shape", "sums", "trips", NULL);
    onnx_write_node(&model, "Slice", "doubled,zero,trips", "rows", NULL);
    onnx_write_node(&model, "Equal", "trips,one", "once", NULL);
    onnx_write_control(&model, "If", "once", "y", (const char *[]){"then_branch", "else_branch"},
                       branches, 2);
    onnx_write_output(&model, "y");
    return onnx_write_end(&model, "doubling.onnx");
}
