/* A trainer's files: a built graph and an MXNet model are saved, restored and written back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/graphs.h"
#include "tests/support/mxnet_files.h"
#include "tests/sweeps/sweep.h"

static lifetimes counts;

typedef struct files {
    const char *symbol, *params, *checkpoint, *stem;
} files;

static weir_status save_restore_and_export(const files *paths, weir_trainer *trainer) {
    const weir_weight *weight = weir_trainer_get_info(trainer)->weights;
    size_t bytes;
    float before[256], after[256] = {0};
    TRY(weir_shape_bytes(&weight->shape, &bytes));
    EXPECT(bytes <= sizeof before);
    TRY(weir_trainer_read_weight(trainer, weight->name, before, bytes));
    TRY(weir_trainer_save(trainer, paths->checkpoint, "note"));
    TRY(weir_trainer_write_weight(trainer, weight->name, after, bytes));

    weir_checkpoint_info *info;
    TRY(weir_checkpoint_read_info(paths->checkpoint, &info));
    bool has_note = strcmp(info->note, "note") == 0;
    weir_checkpoint_info_release(info);
    EXPECT(has_note);
    TRY(weir_trainer_restore(trainer, paths->checkpoint));
    TRY(weir_trainer_read_weight(trainer, weight->name, after, bytes));
    EXPECT(memcmp(before, after, bytes) == 0);
    return weir_trainer_export(trainer, paths->stem);
}

static weir_status use_and_release(const attempt *at, weir_trainer *trainer) {
    weir_status status = save_restore_and_export(at->user, trainer);
    weir_trainer_release(trainer);
    return status;
}

#define OPTIONS(at)                                                                                \
    (&(weir_trainer_options){sizeof(weir_trainer_options), &(at)->device, 1,                       \
                             .optimizer = WEIR_OPTIMIZER_ADAMW, .learning_rate = 0.1})

static weir_status build(weir_graph *graph) {
    weir_value x, w, y;
    TRY(weir_graph_add_input(graph, &(weir_port){"x", .shape = FLOATS(1, 1)}, &x));
    TRY(weir_graph_add_weight(graph, "w", &FLOATS(1), LIST(float, 2), &w));
    TRY(weir_graph_add_node(graph, NODE("test.Tally", VALUES(x), FACTOR("1")), &y, 1));
    TRY(weir_graph_add_node(graph, NODE("Dropout", VALUES(y)), &y, 1));
    TRY(weir_graph_add_node(graph, NODE("Mul", VALUES(y, w)), &y, 1));
    return weir_graph_add_output(graph, "y", y);
}

static weir_status of_a_built_graph(attempt *at) {
    weir_custom_operator op = tally_operator("test.Tally", &counts);
    (void)weir_custom_unregister(op.name);
    TRY(weir_custom_register(&op));
    weir_graph *graph;
    weir_trainer *trainer = NULL;
    TRY(weir_graph_create(at->engine, &graph));
    weir_status status = build(graph);
    if (status == WEIR_OK) status = weir_trainer_create(graph, OPTIONS(at), &trainer);
    weir_graph_release(graph);
    return status == WEIR_OK ? use_and_release(at, trainer) : status;
}

static weir_status of_an_mxnet_model(attempt *at) {
    const files *paths = at->user;
    weir_mxnet_options model = {sizeof model, &(weir_mxnet_input){"data", FLOATS(1, 3, 5, 5)},
                                .input_count = 1};
    weir_trainer *trainer;
    TRY(weir_trainer_load_mxnet(at->engine, paths->symbol, paths->params, &model, OPTIONS(at),
                                &trainer));
    return use_and_release(at, trainer);
}

static files name_files(void) {
    return (files){test_path("symbol.json"), test_path("0000.params"), test_path("saved"),
                   test_path("trained")};
}

TEST(sweep, checkpoint_of_a_built_graph) {
    files paths = name_files();
    SWEEP(of_a_built_graph, .user = &paths);
}

TEST(sweep, checkpoint_of_an_mxnet_model) {
    files paths = name_files();
    char *json = with_double_quotes(small_detector_json);
    FILE *file = fopen(paths.symbol, "w");
    CHECK(file && fputs(json, file) >= 0 && fclose(file) == 0);
    free(json);
    size_t count;
    const weir_mxnet_array *weights = small_detector_weights(&count);
    CHECK_OK(weir_mxnet_arrays_save(paths.params, weights, count, WEIR_MXNET_V2));
    SWEEP(of_an_mxnet_model, .user = &paths);
}
