/* Names, order and refusals. What each operator computes is tested in tests/onnx. */
#include <stdio.h>

#include "engine/base/util.h"
#include "tests/support/onnx_checks.h"

static graph *load(onnx_writer *model) {
    graph *loaded;
    CHECK_OK(onnx_load(onnx_write_end(model, "m.onnx"), &loaded));
    return loaded;
}

static weir_status try_load(onnx_writer *model) {
    return onnx_try_load(onnx_write_end(model, "m.onnx"));
}

/* With the input "x" and the output "y". */
static onnx_writer begin_x_to_y(int opset, const char *dims) {
    onnx_writer model = onnx_write_begin(opset);
    onnx_write_input(&model, "x", WEIR_FLOAT32, dims);
    onnx_write_output(&model, "y");
    return model;
}

TEST(onnx_graph, sizes_of_one_name_are_equal_unless_it_says_nothing) {
    onnx_writer model = begin_x_to_y(17, "batch,?,?,None,None,-1,-1,0");
    onnx_write_input(&model, "y", WEIR_INT64, "length,batch");
    graph *loaded = load(&model);
    const int64_t *x = loaded->inputs[0].value->desc.dims, *y = loaded->inputs[1].value->desc.dims;
    CHECK_EQ(y[1], x[0]);
    CHECK(y[0] != x[0]);
    for (int axis = 0; axis < 7; axis++) CHECK(!dim_is_known(x[axis]) && x[axis] != x[axis + 1]);
    CHECK_EQ(x[7], 0);
    CHECK_EQ(strcmp(loaded->inputs[0].dim_names[0], "batch"), 0);
    CHECK(!loaded->inputs[0].dim_names[3]);
    graph_destroy(loaded);
}

TEST(onnx_graph, an_initializer_listed_as_an_input_is_a_constant) {
    onnx_writer model = begin_x_to_y(9, "2");
    onnx_write_input(&model, "w", WEIR_FLOAT32, NULL);
    onnx_write_float(&model, "w", 3);
    onnx_write_node(&model, "Add", "x,w", "y", NULL);
    graph *loaded = load(&model);
    CHECK_EQ(loaded->input_count, 1);
    CHECK_EQ(loaded->first->inputs[1]->kind, VALUE_CONSTANT);
    CHECK_EQ(strcmp(loaded->first->inputs[1]->name, "w"), 0);
    CHECK_EQ(strcmp(loaded->first->outputs[0]->name, "y"), 0);
    CHECK_EQ(strcmp(loaded->first->name, "y"), 0);
    graph_destroy(loaded);
}

TEST(onnx_graph, sorts_a_long_chain_that_is_written_backwards) {
    enum { LENGTH = 20000 };
    onnx_writer model = begin_x_to_y(17, "2");
    char from[16], to[16] = "y";
    for (int i = 0; i < LENGTH; i++) {
        snprintf(from, sizeof from, "v%d", i);
        onnx_write_node(&model, "Neg", i == LENGTH - 1 ? "x" : from, to, NULL);
        memcpy(to, from, sizeof to);
    }
    graph *loaded = load(&model);
    const graph_value *previous = loaded->inputs[0].value;
    int count = 0;
    GRAPH_FOR_EACH_NODE (node, loaded) {
        CHECK(node->inputs[0] == previous);
        previous = node->outputs[0];
        count++;
    }
    CHECK_EQ(count, LENGTH);
    graph_destroy(loaded);
}

TEST(onnx_graph, a_folded_weight_is_freed_only_after_its_last_reader) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_float(&model, "w", 3);
    onnx_write_node(&model, "Identity", "w", "alias", NULL);
    onnx_write_node(&model, "Mul", "w,w", "square", NULL);
    onnx_write_node(&model, "Add", "square,alias", "y", NULL);
    onnx_write_output(&model, "y");
    graph *loaded = load(&model);
    const graph_value *y = loaded->outputs[0].value;
    CHECK_NEAR(*(const float *)y->contents, 12, 0);
    for (const graph_value *value = loaded->values; value; value = value->next) {
        CHECK(value == y || !value->contents);
    }
    graph_destroy(loaded);
}

TEST(onnx_graph, refuses_names_that_do_not_add_up) {
    static const char *const cases[][5] = {
        {"b", "a", "a", "y", "node 'a' (Neg, opset 17): the input 'b' is not defined"},
        {"y", "a", "a", "y", "makes a cycle"},
        {"a", "a", "x", "y", "makes a cycle"},
        {"x", "y", "x", "y", "'y' is defined twice"},
        {"x", "y", "y", "x", "'x' is defined twice"},
        {"x", "a", "a", "b", "the output 'y' is not defined"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        onnx_writer model = begin_x_to_y(17, "2");
        onnx_write_node(&model, "Neg", cases[i][0], cases[i][1], NULL);
        onnx_write_node(&model, "Neg", cases[i][2], cases[i][3], NULL);
        CHECK_FAILS(try_load(&model), WEIR_CORRUPT, cases[i][4]);
    }
    onnx_writer model = onnx_write_begin(17);
    CHECK_FAILS(try_load(&model), WEIR_CORRUPT, "the graph has no outputs");
}

static void add_function(onnx_writer *model, const char *name, const char *body_type) {
    proto function = {0}, node = onnx_node_proto(body_type, "a", "b", NULL);
    proto_text(&function, 1, name);
    proto_message(&function, 7, &node);
    proto_text(&function, 10, "local");
    proto_message(&model->model, 25, &function);
}

TEST(onnx_graph, lists_every_missing_operator_at_once) {
    onnx_writer model = begin_x_to_y(17, "2"), branch = {0};
    onnx_write_node(&model, "StringConcat", "x", "a", NULL);
    onnx_write_node(&model, "Relu", "a", "b", NULL);
    onnx_write_node(&model, "vendor::Relu", "b", "c", NULL);
    onnx_write_node(&model, "local::Block", "c", "d", NULL);
    onnx_write_node(&branch, "StringConcat", "d", "e", NULL);
    onnx_write_node(&branch, "TfIdfVectorizer", "e", "f", NULL);
    proto node = onnx_node_proto("If", "d", "y", NULL), attribute = {0};
    proto_message(&attribute, 6, &branch.graph);
    proto_message(&node, 5, &attribute);
    proto_message(&model.graph, 1, &node);
    proto_message(&model.model, 7, &model.graph);
    add_function(&model, "Block", "StringSplit");
    CHECK_FAILS(try_load(&model), WEIR_UNSUPPORTED, "4 operators are not supported");
    CHECK_CONTAINS(weir_last_error(), "StringConcat (2), vendor.Relu (1), TfIdfVectorizer (1), "
                                      "StringSplit (1); export the model");
}

TEST(onnx_graph, a_function_that_is_never_called_does_no_harm) {
    onnx_writer model = begin_x_to_y(17, "2");
    onnx_write_node(&model, "Relu", "x", "y", NULL);
    add_function(&model, "Block", "STFT");
    CHECK_OK(try_load(&model));
}

TEST(onnx_graph, refuses_inputs_that_it_cannot_describe) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "y", WEIR_FLOAT32, NULL);
    onnx_write_output(&model, "y");
    CHECK_FAILS(try_load(&model), WEIR_UNSUPPORTED,
                "input 'y': an unknown rank is not supported; give the input a shape");

    model = begin_x_to_y(17, "2");
    onnx_write_input(&model, "y", WEIR_FLOAT32, "n,4611686018427387904");
    CHECK_FAILS(try_load(&model), WEIR_UNSUPPORTED, "input 'y': a tensor is larger than the limit");

    model = begin_x_to_y(17, "2");
    proto sequence = {0}, type = {0};
    proto_text(&sequence, 1, "y");
    proto_text(&type, 4, "");
    proto_message(&sequence, 2, &type);
    proto_message(&model.graph, 11, &sequence);
    CHECK_FAILS(try_load(&model), WEIR_UNSUPPORTED, "input 'y': sequences");
}

typedef struct refusal {
    int opset;
    const char *type, *inputs, *outputs, *attributes, *message;
} refusal;

static void check_refusals(const refusal *cases, size_t count, weir_status status) {
    for (const refusal *each = cases; each < cases + count; each++) {
        onnx_writer model = begin_x_to_y(each->opset, "n,2,5,5");
        onnx_write_input(&model, "list", WEIR_INT64, "1");
        onnx_write_input(&model, "flag", WEIR_BOOL, "");
        onnx_write_input(&model, "deep", WEIR_FLOAT32, "1,1,2,2,2,2");
        onnx_write_random(&model, "w", "2,2,3,3", 0, 1);
        onnx_write_random(&model, "c", "2", 0, 1);
        onnx_write_random(&model, "one", "1", 0, 1);
        onnx_write_node(&model, each->type, each->inputs, each->outputs, each->attributes);
        CHECK_FAILS(try_load(&model), status, each->message);
    }
}

TEST(onnx_graph, refuses_by_name_what_it_does_not_honour) {
    static const refusal cases[] = {
        {6, "Relu", "x", "y", NULL, "opset 6 is not supported, for Relu"},
        {28, "Relu", "x", "y", NULL, "opset 28 is not supported"},
        {17, "Relu", "x", "y", "slope=2",
         "node 'y' (Relu, opset 17): the attribute 'slope' is not"},
        {18, "ReduceMean", "x", "y", "axes=[1]", "the attribute 'axes' is not supported"},
        {17, "Constant", "", "y", "value_string=a", "the attribute 'value_string'"},
        {17, "MaxPool", "deep", "y", "kernel_shape=[1,1,1,1]", "4 spatial axes are past the limit"},
        {9, "BatchNormalization", "x,c,c,c,c", "e,a,b,d,y", NULL,
         "output 4 ('y') is not supported"},
        {17, "LayerNormalization", "x,one", "y", "stash_type=7", "'stash_type' of 7"},
        {17, "Sqrt", "list", "y", NULL,
         "only float32 or float64 there; export the model within that limit"},
        {19, "Cast", "x", "y", "to=17", "the type float8e4m3fn is not supported"},
    };
    check_refusals(cases, COUNT_OF(cases), WEIR_UNSUPPORTED);
}

TEST(onnx_graph, refuses_a_node_that_breaks_its_operators_rules) {
    static const refusal cases[] = {
        {17, "Add", "x", "y", NULL, "(Add, opset 17): input 1 is missing; download or export"},
        {17, "Sum", "x,,x", "y", NULL, "input 1 is missing"},
        {17, "Relu", "x,x", "y", NULL, "it has 2 inputs, but takes at most 1"},
        {17, "Add", "x,c", "y", NULL, "node 'y' (Add, opset 17): "},
        {17, "Concat", "x,x", "y", NULL, "the attribute 'axis' is missing"},
        {17, "Softmax", "x", "y", "axis=4294967297", "has no axis 4294967297"},
        {17, "Softmax", "x", "y", "axis=1.5", "the attribute 'axis' must be an integer"},
        {17, "Softmax", "x", "y", "axis=1 axis=2", "the attribute 'axis' is given twice"},
        {17, "ReduceMax", "x", "y", "keepdims=2", "'keepdims' must be 0 or 1, not 2"},
        {20, "Gelu", "x", "y", "approximate=fast", "'approximate' cannot be 'fast'"},
        {17, "Transpose", "x", "y", "perm=[1,0]", "'perm' has 2 entries, but the input needs 4"},
        {17, "Conv", "x,w", "y", "kernel_shape=[3,2]", "'kernel_shape' does not match"},
        {17, "Conv", "x,w", "y", "auto_pad=VALID pads=[0,0,0,1]", "cannot both be given"},
        {17, "MaxPool", "x", "y", NULL, "'kernel_shape' is missing"},
        {17, "GlobalMaxPool", "c", "y", NULL, "needs a batch, channels and a spatial axis"},
        {17, "Gemm", "x,w", "y", NULL, "must be a matrix"},
        {15, "BatchNormalization", "x,c,c,one,c", "y", NULL, "one entry for each channel"},
        {11, "Unsqueeze", "x,list", "y", NULL, "an attribute, not an input, before opset 13"},
        {13, "Unsqueeze", "x", "y", NULL, "'axes' is missing"},
        {11, "Split", "x", "y,z", "axis=2 split=[2,2]", "add up to 4, but axis 2 has 5"},
        {11, "Split", "x", "y,z", "axis=2 split=[6,-1]", "negative size"},
        {11, "Split", "x", "y,z", "axis=2 split=[5]", "one for each output"},
        {13, "Split", "x", "y,z", "axis=2", "add up to 6, but axis 2 has 5"},
        {18, "Split", "x", "y,z", "num_outputs=3", "'num_outputs'"},
        {17, "Constant", "", "y", "value_int=1 value_float=1.0", "exactly one value"},
    };
    check_refusals(cases, COUNT_OF(cases), WEIR_CORRUPT);
}
