/* A custom node's attributes, names and shape rule. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "tests/support/graphs.h"

static const float six[] = {1, 2, 3, 4, 5, 6};
static lifetimes counts;

static void check_sizes(weir_graph *graph, weir_value value, int64_t first, int64_t second) {
    weir_shape shape;
    CHECK_OK(weir_graph_value_shape(graph, value, &shape));
    CHECK_EQ(shape.rank, 2);
    CHECK_EQ(shape.dims[0], first);
    CHECK_EQ(shape.dims[1], second);
}

/* Splits the rows into a first half and a second. */
static weir_status halves_infer(void *node, weir_custom_shapes *shapes) {
    (void)node;
    int64_t rows = shapes->inputs[0].dims[0];
    if (rows > 0 && rows % 2) return weir_set_error(WEIR_INVALID_ARGUMENT, "the rows are odd");
    shapes->outputs[0].dims[0] = shapes->outputs[1].dims[0] = rows < 0 ? -1 : rows / 2;
    return WEIR_OK;
}

static weir_status halves_forward(const weir_custom_call *call) {
    size_t bytes = count_of(call->outputs) * sizeof(float);
    for (size_t i = 0; bytes && i < 2; i++) {
        memcpy(call->outputs[i].data, (const char *)call->inputs[0].data + i * bytes, bytes);
    }
    return WEIR_OK;
}

static void register_halves(const char *name, int infers_varying_sizes) {
    register_operator((weir_custom_operator){.name = name,
                                             .names.outputs = NAMES("top", "bottom"),
                                             .infer = halves_infer,
                                             .infers_varying_sizes = infers_varying_sizes,
                                             .forward = halves_forward});
}

TEST_ON_DEVICES(custom, shapes_are_inferred_for_each_plan) {
    for (int varying = 0; varying < 2; varying++) {
        register_halves("halves", varying);
        weir_value x, halves[2];
        weir_graph *graph = graph_with_input(engine, FLOATS(-1, 1), &x);
        CHECK_OK(weir_graph_add_node(graph, NODE("halves", .name = "cut", VALUES(x)), halves, 2));
        check_sizes(graph, halves[1], -1, varying ? 1 : -1);
        x = result_of(graph, NODE("Mul", VALUES(halves[0], halves[1])));
        weir_model *model = compile_to(graph, x, device);
        CHECK_RUN(engine, model, FLOATS(6, 1), six, 4, 10, 18);
        CHECK_RUN(engine, model, FLOATS(2, 1), six, 2);
        weir_tensor *y;
        CHECK_OK(run_on(engine, model, FLOATS(0, 1), six, &y));
        RELEASE(y);
        CHECK_FAILS(run_on(engine, model, FLOATS(3, 1), six, &y), WEIR_INVALID_ARGUMENT,
                    "node \"cut\" (halves): the rows are odd");
        weir_model_release(model);
        CHECK_OK(weir_custom_unregister("halves"));
    }
}

static weir_status swap_axes(void *node, weir_custom_shapes *shapes) {
    (void)node;
    shapes->outputs[0].dims[0] = shapes->inputs[0].dims[1];
    shapes->outputs[0].dims[1] = shapes->inputs[0].dims[0];
    return WEIR_OK;
}

TEST(custom, a_varying_size_that_is_copied_keeps_its_name) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    register_operator((weir_custom_operator){
        .name = "swap", .infer = swap_axes, .infers_varying_sizes = 1, .forward = halves_forward});
    weir_graph *graph;
    weir_value x;
    CHECK_OK(weir_graph_create(engine, &graph));
    CHECK_OK(weir_graph_add_input(graph, &(weir_port){"x", FLOATS(-1, -1), {"h", "w"}}, &x));
    weir_model *model = compile_to(graph, result_of(graph, NODE("swap", VALUES(x))), THE_CPU);
    const weir_port *y = weir_model_get_info(model)->outputs;
    CHECK(strcmp(y->dim_names[0], "w") == 0 && strcmp(y->dim_names[1], "h") == 0);
    weir_model_release(model);
    finish_engine(engine);
    weir_shutdown();
}

static weir_status label_infer(void *node, weir_custom_shapes *shapes) {
    (void)node;
    shapes->inputs[1] = shapes->inputs[0];
    return WEIR_OK;
}

static weir_status label_forward(const weir_custom_call *call) {
    CHECK(!call->inputs[2].data && !call->inputs[2].tensor && !call->inputs[2].shape.dtype);
    weir_operand both[] = {OF(call->inputs[0].tensor), OF(call->inputs[1].tensor)};
    return weir_invoke_into(call->engine, CALL("Sub", .inputs = both, .input_count = 2),
                            &call->outputs[0].tensor, 1);
}

TEST_ON_DEVICES(custom, an_input_that_is_left_out_is_absent_or_zeros) {
    register_operator((weir_custom_operator){.name = "loss",
                                             .names.inputs = NAMES("data", "label", "mask"),
                                             .infer = label_infer,
                                             .forward = label_forward});
    weir_value x;
    weir_graph *graph = graph_with_input(engine, FLOATS(-1), &x);
    weir_model *model = compile_to(graph, result_of(graph, NODE("loss", VALUES(x, 0, 0))), device);
    CHECK_RUN(engine, model, FLOATS(3), six, 1, 2, 3);
    weir_model_release(model);
    weir_tensor *y =
        computed(engine, CALL("loss", INPUTS(SCALAR(7), OF(NULL), OF(NULL)), .device = device));
    CHECK_FLOATS(y, 7);
    RELEASE(y);
}

static weir_status give_user_shape(void *node, weir_custom_shapes *shapes) {
    shapes->outputs[0] = *(const weir_shape *)node;
    return WEIR_OK;
}

static weir_status fail_silently(void *node, weir_custom_shapes *shapes) {
    (void)node, (void)shapes;
    return WEIR_FAILED;
}

TEST(custom, bad_nodes_are_refused_by_name) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    counts = (lifetimes){0};
    static weir_shape given;
    register_operator(scale_operator("scale", &counts));
    register_operator(tally_operator("tally", &counts));
    register_operator((weir_custom_operator){
        .name = "given", .user = &given, .infer = give_user_shape, .forward = halves_forward});
    register_operator(
        (weir_custom_operator){.name = "mute", .infer = fail_silently, .forward = halves_forward});
    weir_value x, y[2];
    weir_graph *graph = graph_with_input(engine, FLOATS(-1), &x);
#define REFUSED(node, status, part)                                                                \
    CHECK_FAILS(weir_graph_add_node(graph, node, y, 1), status, part)
    REFUSED(NODE("scale", .name = "zero", VALUES(x), FACTOR("0")), WEIR_INVALID_ARGUMENT,
            "node \"zero\" (scale): the factor cannot be 0");
    REFUSED(NODE("mute", VALUES(x)), WEIR_FAILED, "infer failed");
    CHECK_CONTAINS(weir_last_error(), "\"data\" was tried as float32[1]");
    REFUSED(NODE("tally", VALUES(x, x)), WEIR_INVALID_ARGUMENT, "\"a\" must start as a constant");
    REFUSED(NODE("tally", VALUES(x, constant_of(graph, FLOATS(2), six))), WEIR_INVALID_ARGUMENT,
            "\"a\" is float32[2], but the operator needs float32[1]");
    REFUSED(NODE("scale", .name = "bare"), WEIR_INVALID_ARGUMENT, "given 0 inputs");
    CHECK_FAILS(weir_graph_add_node(graph, NODE("scale", VALUES(x)), y, 2), WEIR_INVALID_ARGUMENT,
                "has 1 outputs");
    weir_attribute text = {"factor", WEIR_ATTRIBUTE_STRING, .data = "1"};
    REFUSED(NODE("scale", VALUES(x), ATTRIBUTES(text, text)), WEIR_INVALID_ARGUMENT, "given twice");
    weir_attribute huge = {"blob", WEIR_ATTRIBUTE_BYTES, "", .count = SIZE_MAX};
    REFUSED(NODE("scale", VALUES(x), ATTRIBUTES(huge)), WEIR_UNSUPPORTED, "limit of 1024 MiB");

    const weir_shape wrong[] = {
        {0}, {WEIR_FLOAT32, .rank = 9}, FLOATS(-2), FLOATS(INT64_MAX, 4), {.dtype = 8}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        given = wrong[i];
        CHECK(weir_graph_add_node(graph, NODE("given", VALUES(x)), y, 1) != WEIR_OK);
        CHECK_CONTAINS(weir_last_error(), "\"output\"");
    }

    weir_graph_release(graph);
    check_all_ended(engine, &counts, 4, 0);
    finish_engine(engine);
    weir_shutdown();
}

enum { BLOB_BYTES = 3 << 20 };

static weir_status check_attributes(void *user, weir_custom_node *node) {
    static const char *const two[] = {"left", "right", NULL};
    ++*(int *)user;
    const weir_attribute *each = node->attributes;
    CHECK_EQ(node->attribute_count, 6);
    CHECK(each[0].type == WEIR_ATTRIBUTE_INT && *(const int64_t *)each[0].data == -7);
    CHECK(each[1].type == WEIR_ATTRIBUTE_FLOAT && *(const float *)each[1].data == 0.5F);
    CHECK(each[2].count == 2 && ((const int64_t *)each[2].data)[1] == 4);
    CHECK(each[3].count == 2 && ((const float *)each[3].data)[1] == 2);
    CHECK(each[4].type == WEIR_ATTRIBUTE_STRING && each[4].count == 4);
    CHECK(strcmp(each[4].data, "text") == 0);
    const weir_attribute *blob = weir_custom_attribute(node, "blob");
    CHECK(blob == &each[5] && blob->count == BLOB_BYTES && !weir_custom_attribute(node, "none"));
    CHECK(memcmp((const char *)blob->data + BLOB_BYTES - 2, "\0z", 3) == 0);
    node->names.outputs = two;
    return WEIR_OK;
}

TEST(custom, attributes_of_every_type_and_of_megabytes_arrive) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    static int checked;
    checked = 0;
    register_operator((weir_custom_operator){.name = "test.Reads",
                                             .user = &checked,
                                             .create_node = check_attributes,
                                             .infer = halves_infer,
                                             .forward = halves_forward});
    static char bytes[BLOB_BYTES];
    bytes[BLOB_BYTES - 1] = 'z';
    weir_tensor *halves[2];
    CHECK_OK(
        weir_invoke(engine,
                    CALL("test.Reads", INPUTS({.shape = FLOATS(2), .data = six}),
                         ATTRIBUTES({"i", WEIR_ATTRIBUTE_INT, .data = LIST(int64_t, -7)},
                                    {"f", WEIR_ATTRIBUTE_FLOAT, .data = LIST(float, 0.5F)},
                                    {"is", WEIR_ATTRIBUTE_INTS, LIST(int64_t, 3, 4), .count = 2},
                                    {"fs", WEIR_ATTRIBUTE_FLOATS, six, .count = 2},
                                    {"s", WEIR_ATTRIBUTE_STRING, .data = "text"},
                                    {"blob", WEIR_ATTRIBUTE_BYTES, bytes, .count = BLOB_BYTES})),
                    halves, 2));
    CHECK_FLOATS(halves[1], 2);
    release_tensors(halves, 2);

    onnx_writer writer = onnx_write_begin(17);
    onnx_write_input(&writer, "x", WEIR_FLOAT32, "4");
    proto blob = {0}, node = onnx_node_proto("test::Reads", "x", "y",
                                             "i=-7 f=0.5 is=[3,4] fs=[1.0,2.0] s=text");
    proto_text(&blob, 1, "blob");
    proto_bytes(&blob, 4, bytes, BLOB_BYTES);
    proto_int(&blob, 20, WEIR_ATTRIBUTE_STRING);
    proto_message(&node, 5, &blob);
    proto_message(&writer.graph, 1, &node);
    onnx_write_output(&writer, "y");
    weir_model *model = load_model(engine, onnx_write_end(&writer, "reads.onnx"), THE_CPU);
    CHECK_RUN(engine, model, FLOATS(4), six, 1, 2);
    CHECK_EQ(checked, 2);
    weir_model_release(model);
    finish_engine(engine);
    weir_shutdown();
}
