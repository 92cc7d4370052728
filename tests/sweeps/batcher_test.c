/* A batcher: made, warmed, given a padded batch with one bad request in it, and closed. */
#include <math.h>
#include <stdio.h>

#include "tests/support/models.h"
#include "tests/sweeps/sweep.h"

enum { REQUESTS = 3, BAD = 1 };

static const int64_t ids[REQUESTS][REQUESTS] = {{2}, {0, 99}, {1, 0, 2}};

static void keep_response(void *place, weir_response *response) {
    *(weir_response **)place = response;
}

static weir_status send_all(weir_batcher *batcher, weir_response **responses) {
    TRY(weir_batcher_warm_up(batcher, &(weir_host_data){"ids", .shape = {WEIR_INT64, 2, {1, 1}}},
                             1));
    for (int i = 0; i < REQUESTS; i++) {
        weir_host_data input = {
            "ids", {WEIR_INT64, 2, {1, i + 1}}, ids[i], (size_t)(i + 1) * sizeof(int64_t)};
        weir_request request = {sizeof request, &input, 1, .done = keep_response,
                                .user = (void *)&responses[i]};
        TRY(weir_batcher_submit(batcher, &request, NULL));
    }
    return WEIR_OK;
}

static weir_status judge(const weir_response *response, int index) {
    EXPECT(response && (index != BAD || response->status != WEIR_OK));
    if (index == BAD && response->status == WEIR_INVALID_ARGUMENT) return WEIR_OK;
    if (response->status != WEIR_OK) return weir_set_error(response->status, response->message);
    const weir_host_data *output = &response->outputs[0];
    EXPECT(output->shape.dims[0] == 1 && output->shape.dims[1] == index + 1);
    for (int i = 0; i <= index; i++) {
        EXPECT(((const float *)output->data)[i] == (float)(10 + ids[index][i]));
    }
    return WEIR_OK;
}

static weir_status batch_requests(attempt *at) {
    weir_model_options model_options = {sizeof model_options, at->device, .slots = 1};
    if (!at->model) TRY(weir_model_load(at->engine, at->user, &model_options, &at->model));
    weir_batcher_options options = {sizeof options, REQUESTS, .queue_delay_us = UINT64_MAX,
                                    .padding = &(weir_padded_axis){"ids", 1, 0},
                                    .padding_count = 1};
    weir_batcher *batcher;
    TRY(weir_batcher_create(&at->model, 1, &options, &batcher));
    weir_response *responses[REQUESTS] = {0};
    weir_status status = send_all(batcher, responses);
    EXPECT(weir_batcher_close(batcher, WEIR_CLOSE_DRAIN, INFINITY) == WEIR_OK);
    weir_batcher_release(batcher);
    for (int i = 0; i < REQUESTS; i++) {
        if (status == WEIR_OK) status = judge(responses[i], i);
        weir_response_release(responses[i]);
    }
    return status;
}

/* The engine remembers that the bad request's runs have failed, as they should. */
static weir_status batch_and_forget(attempt *at) {
    weir_status status = batch_requests(at);
    char message[ERROR_MESSAGE_CAPACITY];
    snprintf(message, sizeof message, "%s", weir_last_error());
    (void)weir_engine_wait(at->engine);
    return status == WEIR_OK ? status : weir_set_error(status, message);
}

static void sweep_batcher(int gpus) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "ids", WEIR_INT64, "n,length");
    onnx_write_tensor(&model, "table", WEIR_FLOAT32, "3", (float[]){10, 11, 12});
    onnx_write_node(&model, "Gather", "table,ids", "y", NULL);
    onnx_write_output(&model, "y");
    SWEEP(batch_and_forget, .user = (void *)onnx_write_end(&model, "lookup.onnx"), .gpus = gpus);
}

TEST(sweep, batcher) {
    sweep_batcher(0);
}

TEST(sweep, batcher_on_a_gpu) {
    sweep_batcher(1);
}
