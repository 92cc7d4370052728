/* Built graphs as they are trained and written back, and saving in the background. The files'
 * formats are checked in tests/train. */
#include <string.h>
#include <unistd.h>

#include "api/train/trainer.h"
#include "tests/support/graphs.h"

static lifetimes counts;

static weir_trainer *trainer_of(weir_graph *graph, weir_device device) {
    weir_trainer_options options = {sizeof options, &device, 1, .loss = WEIR_LOSS_SQUARED_ERROR,
                                    .learning_rate = 0.25};
    weir_trainer *trainer;
    CHECK_OK(weir_trainer_create(graph, &options, &trainer));
    return trainer;
}

static weir_value weight_in(weir_graph *graph, const char *name, float value) {
    weir_value weight;
    CHECK_OK(weir_graph_add_weight(graph, name, &FLOATS(1), &value, &weight));
    return weight;
}

/* One row of 1, with labels of 0. */
static void submit(weir_engine *engine, weir_trainer *trainer, int64_t label_count) {
    static const float zeros[6];
    weir_input input = {"x", tensor_on(engine, THE_CPU, FLOATS(1, 1), LIST(float, 1))};
    weir_batch batch = {sizeof batch, .inputs = &input, 1,
                        tensor_on(engine, THE_CPU, FLOATS(1, label_count), zeros)};
    CHECK_OK(weir_trainer_submit(trainer, &batch));
    RELEASE(input.tensor, batch.labels);
}

static float first_of(weir_trainer *trainer, const char *name, size_t count) {
    float elements[3];
    CHECK_OK(weir_trainer_read_weight(trainer, name, elements, count * sizeof *elements));
    return elements[0];
}

static weir_model *exported(weir_engine *engine, weir_trainer *trainer) {
    weir_model *model;
    CHECK_OK(weir_trainer_export(trainer, test_path("trained")));
    CHECK_OK(weir_model_load(engine, test_path("trained.onnx"), NULL, &model));
    return model;
}

/* Its names are those that would be made up for its other values and nodes. */
TEST_ON_DEVICES(checkpoint, a_built_graph_stays_as_it_is_and_is_written_as_onnx) {
    weir_value x, unused;
    weir_graph *graph = graph_with_input(engine, FLOATS(-1, 1), &x);
    weir_value w = weight_in(graph, "value", 8);
    weir_value y = result_of(graph, NODE("Mul", VALUES(x, w)));
    y = result_of(graph, NODE("Mul", VALUES(y, constant_of(graph, FLOATS(1), LIST(float, -2)))));
    y = result_of(graph, NODE("LeakyRelu", VALUES(y),
                              ATTRIBUTES({"alpha", WEIR_ATTRIBUTE_FLOAT, .data = &(float){0.5f}})));
    y = result_of(graph,
                  NODE("Transpose", VALUES(y),
                       ATTRIBUTES({"perm", WEIR_ATTRIBUTE_INTS, LIST(int64_t, 0, 1), .count = 2})));
    CHECK_OK(weir_graph_add_output(graph, "constant", y));
    CHECK_FAILS(weir_graph_add_weight(graph, "x", &FLOATS(1), LIST(float, 0), &unused),
                WEIR_INVALID_ARGUMENT, "\"x\" is taken");
    CHECK_FAILS(weir_graph_add_input(graph, &(weir_port){"value", .shape = FLOATS(1)}, &unused),
                WEIR_INVALID_ARGUMENT, "\"value\" is taken");
    CHECK_FAILS(weir_graph_add_weight(graph, "n", &(weir_shape){.dtype = WEIR_INT32},
                                      LIST(int32_t, 0), &unused),
                WEIR_INVALID_ARGUMENT, "must be float32");

    weir_trainer *trainer = trainer_of(graph, device);
    CHECK_EQ(weir_trainer_get_info(trainer)->weight_count, 1);
    submit(engine, trainer, 1);
    weir_model *trained = exported(engine, trainer), *untrained;
    CHECK_OK(weir_graph_compile(graph, NULL, &untrained));
    CHECK_RUN(engine, trained, FLOATS(2, 1), LIST(float, 1, 2), -4, -8);
    CHECK_RUN(engine, untrained, FLOATS(2, 1), LIST(float, 1, 2), -8, -16);
    weir_model_release(trained);
    weir_model_release(untrained);
    weir_trainer_release(trainer);
    weir_graph_release(graph);
}

/* Of its three states, the graph gives only the first. */
TEST_ON_DEVICES(checkpoint, states_are_saved_and_written_back) {
    register_operator(tally_operator("Tally", &counts));
    weir_value x;
    weir_graph *graph = graph_with_input(engine, FLOATS(-1, 1), &x);
    weir_value first = constant_of(graph, FLOATS(1), LIST(float, 5));
    weir_value y = result_of(graph, NODE("Tally", .name = "t", VALUES(x, first)));
    y = result_of(graph, NODE("Add", VALUES(y, weight_in(graph, "w", 0))));
    CHECK_OK(weir_graph_add_output(graph, "y", y));
    weir_trainer *trainer = trainer_of(graph, device);
    weir_graph_release(graph);

    submit(engine, trainer, 6);
    CHECK_OK(weir_trainer_save(trainer, test_path("saved"), NULL));
    submit(engine, trainer, 6);
    CHECK(first_of(trainer, "t_a", 1) == 7 && first_of(trainer, "t_c", 3) == 200);
    CHECK_OK(weir_trainer_restore(trainer, test_path("saved")));
    CHECK_OK(weir_trainer_write_weight(trainer, "w", LIST(float, 0), sizeof(float)));
    weir_model *model = exported(engine, trainer);
    CHECK_RUN(engine, model, FLOATS(1, 1), LIST(float, 0), 6, 10, 10, 100, 100, 100);
    weir_model_release(model);
    weir_trainer_release(trainer);
}

/* Each step halves w, from 8. */
static weir_trainer *halving_trainer(weir_engine *engine, weir_device device) {
    weir_value x;
    weir_graph *graph = graph_with_input(engine, FLOATS(-1, 1), &x);
    weir_value y = result_of(graph, NODE("Mul", VALUES(x, weight_in(graph, "w", 8))));
    CHECK_OK(weir_graph_add_output(graph, "y", y));
    weir_trainer *trainer = trainer_of(graph, device);
    weir_graph_release(graph);
    return trainer;
}

TEST_ON_DEVICES(checkpoint, steps_go_on_while_the_disk_is_slow) {
    weir_trainer *trainer = halving_trainer(engine, device);
    const char *path = test_path("saved");
    gate disk;
    gate_init(&disk);
    CHECK_OK(weir_push(engine, TASK(.run = wait_at_gate, .user = &disk, WRITES(trainer->saving),
                                    .lane = WEIR_LANE_BLOCKING)));
    submit(engine, trainer, 1);
    CHECK_OK(weir_trainer_save(trainer, path, "first"));
    for (int i = 0; i < 2 * MAX_PENDING_BATCHES; i++) submit(engine, trainer, 1);
    CHECK_OK(weir_trainer_wait_until(trainer, 0, 60));
    CHECK(access(path, F_OK) != 0);
    weir_trainer_release(trainer);
    gate_open(&disk);
    CHECK_OK(weir_engine_wait(engine));

    weir_checkpoint_info *info;
    CHECK_OK(weir_checkpoint_read_info(path, &info));
    CHECK(info->steps == 1 && info->batches == 1 && strcmp(info->note, "first") == 0);
    weir_checkpoint_info_release(info);
    trainer = halving_trainer(engine, device);
    CHECK_OK(weir_trainer_restore(trainer, path));
    CHECK(first_of(trainer, "w", 1) == 4);
    weir_trainer_release(trainer);
}

TEST_ON_DEVICES(checkpoint, a_failed_save_is_known_until_a_wait_reports_it) {
    weir_trainer *trainer = halving_trainer(engine, device);
    CHECK_FAILS(weir_trainer_save(trainer, test_path("saved"), "\xff"), WEIR_INVALID_ARGUMENT,
                "UTF-8");
    CHECK_OK(weir_trainer_save(trainer, test_path("absent/saved"), NULL));
    CHECK_FAILS(weir_engine_wait(engine), WEIR_IO_ERROR, "absent/saved");
    for (int i = 0; i < 2; i++)
        CHECK_FAILS(weir_trainer_check_saves(trainer), WEIR_IO_ERROR, "absent/saved");
    CHECK_FAILS(weir_trainer_wait(trainer, NULL), WEIR_IO_ERROR, "absent/saved");
    CHECK_OK(weir_trainer_check_saves(trainer));
    weir_trainer_release(trainer);
}
