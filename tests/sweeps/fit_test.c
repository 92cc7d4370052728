/* A whole job on files, which is stopped and then resumed. */
#include <math.h>
#include <stdio.h>

#include "tests/support/engines.h"
#include "tests/sweeps/sweep.h"

/* Five rows of two bytes, as IDX in a gzip member that stores them as they are. */
static const uint8_t images_file[] = {
    31, 139, 8, 0, 0,   0,  0,  0,   4, 3,  1,   22, 0,  233, 255, 0,   0,  8,  2,  0, 0, 0, 5,
    0,  0,   0, 2, 200, 10, 30, 250, 0, 90, 120, 40, 60, 180, 135, 162, 93, 40, 22, 0, 0, 0};
static const uint8_t labels_file[] = {0, 0, 8, 1, 0, 0, 0, 5, 0, 1, 1, 0, 1};

typedef struct job_files {
    const char *images, *labels, *folder;
    double expected_loss; /* 0 until an unbroken job has given it. */
} job_files;

typedef struct job_handles {
    weir_fit_input images;
    weir_data *labels;
    weir_graph *graph;
    weir_trainer *trainer;
} job_handles;

static weir_status make_trainer(attempt *at, job_handles *held) {
    weir_value operands[2], logits;
    weir_port port = {"x", .shape = {WEIR_FLOAT32, 2, {-1, 2}}};
    TRY(weir_graph_create(at->engine, &held->graph));
    TRY(weir_graph_add_input(held->graph, &port, &operands[0]));
    TRY(weir_graph_add_weight(held->graph, "w", &(weir_shape){WEIR_FLOAT32, 2, {2, 2}},
                              (float[]){1, -1, 0.5F, 2}, &operands[1]));
    weir_node node = {sizeof node, "MatMul", .inputs = operands, .input_count = 2};
    TRY(weir_graph_add_node(held->graph, &node, &logits, 1));
    TRY(weir_graph_add_output(held->graph, "y", logits));
    weir_trainer_options options = {sizeof options, &at->device, 1, .learning_rate = 0.5};
    return weir_trainer_create(held->graph, &options, &held->trainer);
}

static int stop_at_once(void *user, const weir_fit_report *report) {
    (void)user, (void)report;
    return 1;
}

static weir_status run_job(attempt *at, job_handles *held) {
    job_files *files = at->user;
    TRY(weir_data_open(files->images, &held->images.data));
    TRY(weir_data_open(files->labels, &held->labels));
    TRY(make_trainer(at, held));
    weir_dataset data = {&held->images, 1, held->labels};
    weir_fit_options options = {
        sizeof options,           data, data, .epochs = 1, .batch_size = 3, .folder = files->folder,
        .start = WEIR_FIT_RESTART};
    weir_fit_report last = {.struct_size = sizeof last};
    if (files->expected_loss != 0) {
        options.progress = stop_at_once;
        TRY(weir_fit(held->trainer, &options, &last));
        EXPECT(last.event == WEIR_FIT_STOPPED && last.step == 1);
        options.start = WEIR_FIT_RESUME;
    }
    TRY(weir_fit(held->trainer, &options, &last));
    if (files->expected_loss == 0) files->expected_loss = last.validation_loss;
    EXPECT(last.event == WEIR_FIT_FINISHED &&
           fabs(last.validation_loss - files->expected_loss) < 1e-5);
    return WEIR_OK;
}

static weir_status fit_and_resume(attempt *at) {
    job_handles held = {0};
    weir_status status = run_job(at, &held);
    weir_trainer_release(held.trainer);
    weir_graph_release(held.graph);
    weir_data_release(held.images.data);
    weir_data_release(held.labels);
    return status;
}

static const char *write_file(const char *name, const void *bytes, size_t size) {
    const char *path = test_path(name);
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, size, 1, file) == 1 && fclose(file) == 0);
    return path;
}

TEST(sweep, training_job) {
    job_files files = {write_file("images.gz", images_file, sizeof images_file),
                       write_file("labels", labels_file, sizeof labels_file),
                       .folder = test_path("job")};
    attempt at = {ENGINE_WITH(.threads = 1), THE_CPU, .user = &files};
    CHECK_OK(fit_and_resume(&at));
    finish_engine(at.engine);
    /* Each point waits for the disk several times, so a quick sweep fails only the files. */
    SWEEP(fit_and_resume, .user = &files, .only = sweep_is_quick() ? 1 << FAULT_FILE : 0);
}
