/* A trainer: made, and taken through an accumulated step and an evaluation. */
#include "tests/support/graphs.h"
#include "tests/sweeps/sweep.h"

static lifetimes counts;

typedef struct training {
    const char *path;
    size_t device_count;
} training;

static weir_status submit(attempt *at, weir_trainer *trainer, weir_batch_use use) {
    weir_batch batch = {sizeof batch, use, &(weir_input){"x", at->tensors[0]}, 1,
                        .labels = at->tensors[1]};
    return weir_trainer_submit(trainer, &batch);
}

/* The loss is (3 * w)^2, so from 2 a rate of 1/36 halves w. */
static weir_status take_a_step(attempt *at, weir_trainer *trainer) {
    static float ones[] = {1, 1}, zeros[] = {0, 0};
    TRY(weir_tensor_wrap(at->engine, &FLOATS(2, 1), ones, NULL, NULL, &at->tensors[0]));
    TRY(weir_tensor_wrap(at->engine, &FLOATS(2), zeros, NULL, NULL, &at->tensors[1]));
    /* On a GPU, the third batch is captured and the fourth launches its graphs. */
    int accumulated = at->device.kind == WEIR_CPU ? 1 : 3;
    for (int i = 0; i < accumulated; i++) TRY(submit(at, trainer, WEIR_BATCH_ACCUMULATE));
    TRY(submit(at, trainer, WEIR_BATCH_UPDATE));
    TRY(submit(at, trainer, WEIR_BATCH_EVALUATE));
    const weir_batch_result *result;
    TRY(weir_trainer_wait(trainer, &result));
    EXPECT(result->loss > 8.999 && result->loss < 9.001);
    float w;
    TRY(weir_trainer_read_weight(trainer, "w", &w, sizeof w));
    EXPECT(w > 0.999 && w < 1.001);
    return WEIR_OK;
}

static weir_status train(attempt *at) {
    const training *given = at->user;
    weir_custom_operator op = scale_operator("test.Scale", &counts);
    (void)weir_custom_unregister(op.name);
    TRY(weir_custom_register(&op));
    weir_trainer_options options = {sizeof options, LIST(weir_device, at->device, GPU(1)),
                                    given->device_count, .loss = WEIR_LOSS_SQUARED_ERROR,
                                    .learning_rate = 1.0 / 36};
    weir_trainer *trainer;
    TRY(weir_trainer_load(at->engine, given->path, &options, &trainer));
    weir_status status = take_a_step(at, trainer);
    weir_trainer_release(trainer);
    return status;
}

static void sweep_trainer(int gpus) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "x", WEIR_FLOAT32, "n,1");
    onnx_write_tensor(&model, "w", WEIR_FLOAT32, "1,1", LIST(float, 2));
    onnx_write_node(&model, "MatMul", "x,w", "h", NULL);
    onnx_write_node(&model, "test::Scale", "h", "y", "factor=3.0");
    onnx_write_output(&model, "y");
    training given = {onnx_write_end(&model, "scaled.onnx"), gpus ? (size_t)gpus : 1};
    /* Each point loads a dozen modules on each GPU, which is too slow for a quick sweep. */
    unsigned only = gpus && sweep_is_quick() ? 1u << FAULT_DEVICE_MEMORY : 0;
    SWEEP(train, .user = &given, .gpus = gpus, .only = only);
}

TEST(sweep, trainer) {
    sweep_trainer(0);
}

TEST(sweep, trainer_on_two_gpus) {
    sweep_trainer(2);
}

/* Batch norm leaves only its bias of equal inputs, and the convolution adds four of those. */
static weir_status train_a_cnn(attempt *at) {
    static float ones[] = {1, 1, 1, 1, 1, 1, 1, 1}, zeros[] = {0, 0};
    TRY(weir_tensor_wrap(at->engine, &FLOATS(2, 2, 2), ones, NULL, NULL, &at->tensors[0]));
    TRY(weir_tensor_wrap(at->engine, &FLOATS(2), zeros, NULL, NULL, &at->tensors[1]));
    weir_trainer_options options = {sizeof options,
                                    &at->device,
                                    1,
                                    .loss = WEIR_LOSS_SQUARED_ERROR,
                                    .learning_rate = 1,
                                    .precision = WEIR_PRECISION_BF16};
    weir_trainer *trainer;
    const weir_batch_result *result;
    TRY(weir_trainer_load(at->engine, at->user, &options, &trainer));
    weir_status status = submit(at, trainer, WEIR_BATCH_UPDATE);
    if (status == WEIR_OK) status = weir_trainer_wait(trainer, &result);
    double loss = status == WEIR_OK ? result->loss : 0;
    weir_trainer_release(trainer);
    TRY(status);
    EXPECT(loss == 3 * 3);
    return WEIR_OK;
}

TEST(sweep, a_cnn_in_bfloat16_on_a_gpu) {
    if (sweep_is_quick()) test_skip("too long for a quick sweep");
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "x", WEIR_FLOAT32, "n,2,2");
    onnx_write_tensor(&model, "scale", WEIR_FLOAT32, "2", LIST(float, 1, 1));
    onnx_write_tensor(&model, "bias", WEIR_FLOAT32, "2", LIST(float, 0.75F, 0.75F));
    onnx_write_tensor(&model, "mean", WEIR_FLOAT32, "2", LIST(float, 0, 0));
    onnx_write_tensor(&model, "variance", WEIR_FLOAT32, "2", LIST(float, 1, 1));
    onnx_write_tensor(&model, "w", WEIR_FLOAT32, "1,2,2", LIST(float, 1, 1, 1, 1));
    onnx_write_node(&model, "BatchNormalization", "x,scale,bias,mean,variance", "normal", NULL);
    onnx_write_node(&model, "Conv", "normal,w", "sum", NULL);
    onnx_write_node(&model, "MaxPool", "sum", "y", "kernel_shape=[1]");
    onnx_write_output(&model, "y");
    SWEEP(train_a_cnn, .user = (void *)onnx_write_end(&model, "cnn.onnx"), .gpus = 1,
          .only = 1 << FAULT_HOST_MEMORY | 1 << FAULT_LIBRARY);
}
