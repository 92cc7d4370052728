/* Builds a network of two layers, and trains it on Fashion-MNIST.
 *
 *     train_mlp [EPOCHS [HIDDEN [DATA_FOLDER [OUTPUT_FOLDER]]]]
 *
 * The data is where Debian's dataset-fashion-mnist puts it, unless a folder is given. */
#include <math.h>
#include <stdbool.h>

#include "example.h"

enum { PIXELS = 28 * 28, CLASSES = 10, BATCH_SIZE = 128 };

/* From -1 to 1, and the same in every run. */
static float next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) / (1 << 23) - 1;
}

static weir_value add_weight(weir_graph *graph, const char *name, weir_shape shape, float bound) {
    size_t bytes;
    check(weir_shape_bytes(&shape, &bytes));
    float *values = allocate(bytes, 1);
    for (size_t i = 0; i < bytes / sizeof *values; i++) values[i] = bound * next_random();
    weir_value weight;
    check(weir_graph_add_weight(graph, name, &shape, values, &weight));
    free(values);
    return weight;
}

static weir_value add_node(weir_graph *graph, const char *op, const weir_value *inputs,
                           size_t count) {
    weir_node node = {sizeof node, op, .inputs = inputs, .input_count = count};
    weir_value result;
    check(weir_graph_add_node(graph, &node, &result, 1));
    return result;
}

static weir_value add_layer(weir_graph *graph, weir_value input, const char *weight_name,
                            const char *bias_name, int from, int to) {
    weir_value inputs[3] = {input};
    inputs[1] = add_weight(graph, weight_name, (weir_shape){WEIR_FLOAT32, 2, {from, to}},
                           1 / sqrtf((float)from));
    inputs[2] = add_weight(graph, bias_name, (weir_shape){WEIR_FLOAT32, 1, {to}}, 0);
    return add_node(graph, "Gemm", inputs, 3);
}

static weir_graph *build_network(weir_engine *engine, int hidden) {
    weir_graph *graph;
    check(weir_graph_create(engine, &graph));
    weir_value value;
    weir_port pixels = {"pixels", .shape = {WEIR_FLOAT32, 2, {-1, PIXELS}}};
    check(weir_graph_add_input(graph, &pixels, &value));
    value = add_layer(graph, value, "hidden.weight", "hidden.bias", PIXELS, hidden);
    value = add_node(graph, "Relu", &value, 1);
    value = add_layer(graph, value, "output.weight", "output.bias", hidden, CLASSES);
    check(weir_graph_add_output(graph, "logits", value));
    return graph;
}

static weir_data *open_data(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-ubyte.gz", folder, name);
    weir_data *data;
    check(weir_data_open(path, &data));
    return data;
}

static int print_epoch(void *user, const weir_fit_report *report) {
    (void)user;
    if (report->event == WEIR_FIT_ENDED_EPOCH) {
        printf("epoch %d: loss %.4f, test accuracy %.2f%%\n", (int)report->epoch, report->loss,
               100 * report->validation_accuracy);
    }
    return false;
}

int main(int argc, char **argv) {
    int epochs = number(argc, argv, 1, 5, 1, 1000), hidden = number(argc, argv, 2, 256, 1, 65536);
    const char *folder = argc > 3 ? argv[3] : "/usr/share/datasets/fashion-mnist";
    weir_fit_input images = {.data = open_data(folder, "train-images-idx3")};
    weir_fit_input test_images = {.data = open_data(folder, "t10k-images-idx3")};
    weir_fit_options job = {
        .struct_size = sizeof job,
        .training = {&images, 1, open_data(folder, "train-labels-idx1")},
        .validation = {&test_images, 1, open_data(folder, "t10k-labels-idx1")},
        .epochs = (uint64_t)epochs,
        .batch_size = BATCH_SIZE,
        .folder = argc > 4 ? argv[4] : NULL,
        .progress = print_epoch,
    };
    weir_trainer_options options = {.struct_size = sizeof options,
                                    .learning_rate = 0.1,
                                    .momentum = 0.9,
                                    .schedule = WEIR_SCHEDULE_COSINE};
    check(weir_fit_count_steps(&job, &options.total_steps));

    weir_engine *engine;
    check(weir_engine_create(NULL, &engine));
    weir_graph *graph = build_network(engine, hidden);
    weir_trainer *trainer;
    check(weir_trainer_create(graph, &options, &trainer));
    weir_graph_release(graph);

    check(weir_fit(trainer, &job, NULL));

    weir_trainer_release(trainer);
    weir_data_release(images.data);
    weir_data_release(test_images.data);
    weir_data_release(job.training.labels);
    weir_data_release(job.validation.labels);
    weir_leaks leaks = {.struct_size = sizeof leaks};
    check(weir_engine_close(engine, WEIR_CLOSE_DRAIN, &leaks));
    weir_engine_destroy(engine);
    weir_shutdown();
    return leaks.handles || leaks.bytes;
}
