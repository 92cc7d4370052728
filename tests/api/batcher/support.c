#include "tests/api/batcher/support.h"

#include <string.h>

const weir_padded_axis blank_padding = {"ids", 1, BLANK};

/* Whole numbers, so that sums are exact in any order. */
static float embedding(int64_t id, int column) {
    return id == BLANK ? 0 : (float)(1 + id * id + 300 * column);
}

const char *write_encoder(void) {
    float table[VOCABULARY * WIDTH];
    for (int i = 0; i < VOCABULARY * WIDTH; i++) table[i] = embedding(i / WIDTH, i % WIDTH);
    onnx_writer model = onnx_write_begin(17);
    onnx_write_input(&model, "ids", WEIR_INT64, "n,length");
    onnx_write_tensor(&model, "table", WEIR_FLOAT32, "16,4", table);
    onnx_write_int64s(&model, "one", "1");
    onnx_write_node(&model, "Gather", "table,ids", "embedded", NULL);
    onnx_write_node(&model, "ReduceSum", "embedded,one", "sum", "keepdims=1");
    onnx_write_node(&model, "Add", "embedded,sum", "tokens", NULL);
    onnx_write_node(&model, "Squeeze", "sum,one", "pooled", NULL);
    onnx_write_output(&model, "tokens");
    onnx_write_output(&model, "pooled");
    return onnx_write_end(&model, "encoder.onnx");
}

weir_batcher *batcher_of(weir_model *model, const weir_batcher_options *options) {
    weir_batcher *batcher;
    CHECK_OK(weir_batcher_create(&model, 1, options, &batcher));
    weir_model_release(model);
    return batcher;
}

weir_batcher *start_encoder(weir_engine *engine, weir_device device,
                            const weir_batcher_options *options) {
    return batcher_of(load_model(engine, write_encoder(), device), options);
}

weir_batcher_stats stats_of(weir_batcher *batcher) {
    weir_batcher_stats stats = {.struct_size = sizeof stats};
    CHECK_OK(weir_batcher_get_stats(batcher, &stats));
    return stats;
}

static void keep_answer(void *user, weir_response *response) {
    static atomic_int answers_so_far;
    client *self = user;
    if (self->held_at) wait_at_gate(NULL, self->held_at);
    self->response = response;
    self->order = ++answers_so_far;
    self->answers++;
    sem_post(&self->answered);
}

void set_id(client *self, size_t index, int64_t id) {
    memcpy(self->bytes + 1 + index * sizeof id, &id, sizeof id);
}

static int64_t id_of(const client *self, int64_t index) {
    int64_t id;
    memcpy(&id, self->bytes + 1 + (size_t)index * sizeof id, sizeof id);
    return id;
}

client *prepare(client *self, int64_t rows, int64_t length) {
    static atomic_uint seeds;
    size_t count = (size_t)(rows * length);
    CHECK(count <= MOST_IDS);
    *self = (client){
        .input = {"ids", {WEIR_INT64, 2, {rows, length}}, self->bytes + 1, count * sizeof(int64_t)},
        .request = {sizeof(weir_request), &self->input, 1, .done = keep_answer, .user = self},
    };
    sem_init(&self->answered, 0, 0);
    test_random random = {++seeds};
    for (size_t i = 0; i < count; i++) set_id(self, i, random_int(&random, 0, VOCABULARY - 1));
    return self;
}

weir_status send_to(weir_batcher *batcher, client *self) {
    return weir_batcher_submit(batcher, &self->request, &self->ticket);
}

static void check_output(const client *self, const weir_host_data *output) {
    int64_t rows = self->input.shape.dims[0], length = self->input.shape.dims[1];
    bool is_pooled = strcmp(output->name, "pooled") == 0;
    weir_shape shape = is_pooled ? FLOATS(rows, WIDTH) : FLOATS(rows, length, WIDTH);
    CHECK_EQ(output->shape.rank, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        CHECK_EQ(output->shape.dims[axis], shape.dims[axis]);
    int64_t per_row = is_pooled ? 1 : length;
    CHECK_EQ(output->bytes, (size_t)(rows * per_row * WIDTH) * sizeof(float));
    for (int64_t i = 0; i < rows * per_row * WIDTH; i++) {
        int column = (int)(i % WIDTH);
        int64_t first = i / WIDTH / per_row * length;
        float expected = is_pooled ? 0 : embedding(id_of(self, i / WIDTH), column);
        for (int64_t k = 0; k < length; k++) expected += embedding(id_of(self, first + k), column);
        CHECK_NEAR(((const float *)output->data)[i], expected, 0);
    }
}

size_t expect_encoded(client *self) {
    sem_wait(&self->answered);
    CHECK_EQ(self->answers, 1);
    const weir_response *response = self->response;
    if (response->status != WEIR_OK) FAIL_TEST("%s", response->message);
    size_t count = self->request.output_count, size = response->batch_size;
    const char *const *names = count ? self->request.outputs : (const char *[]){"tokens", "pooled"};
    CHECK_EQ(response->output_count, count ? count : 2);
    for (size_t i = 0; i < (count ? count : 2); i++) {
        CHECK(strcmp(response->outputs[i].name, names[i]) == 0);
        check_output(self, &response->outputs[i]);
    }
    weir_response_release(self->response);
    return size;
}

void expect_failure(client *self, weir_status status, const char *part) {
    sem_wait(&self->answered);
    CHECK_EQ(self->answers, 1);
    CHECK_CONTAINS(self->response->message, part);
    CHECK_EQ(self->response->status, status);
    CHECK_EQ(self->response->output_count, 0);
    weir_response_release(self->response);
}

void plug(weir_batcher *batcher, client *self, gate *gate) {
    gate_init(gate);
    prepare(self, 1, 1)->held_at = gate;
    CHECK_OK(send_to(batcher, self));
    gate_await_task(gate);
}
