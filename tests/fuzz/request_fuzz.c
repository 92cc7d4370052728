/* Inference requests. The first byte picks JSON, a length header with binary tensors, a compressed
 * body, a lone number or an Accept-Encoding header. */
#include <math.h>
#include <stdlib.h>

#include "api/server/protocol/compression.h"
#include "api/server/protocol/json.h"
#include "api/server/protocol/request.h"
#include "tests/fuzz/fuzz.h"

#define BODY_LIMIT (64 * KIB)
/* The body, and eight bytes for each two of text; all of it twice while a buffer grows. */
#define PARSER_BYTES(size) (64 * KIB + 16 * (size))

static const served_port port = {.name = "x", .shape = {WEIR_INT16, 3, {-1, -1, 2}}};
static const served_info model = {.max_batch_size = 4, .inputs = &port, .input_count = 1};

/* Text must come back from an answer as it went in. */
static void check_text(budget *budget, const char *text) {
    buffer written = {.budget = budget};
    write_string(&written, text, strlen(text));
    json_t *read = json_loadb(written.data, written.size, JSON_DECODE_ANY, NULL);
    REQUIRE(read && strcmp(json_string_value(read), text) == 0);
    json_decref(read);
    buffer_free(&written);
}

static void check_request(budget *budget, const infer_request *request) {
    weir_request submitted = infer_request_for_batcher(request);
    if (request->id) check_text(budget, request->id);
    for (size_t i = 0; i < submitted.output_count; i++) check_text(budget, submitted.outputs[i]);
    for (size_t i = 0; i < submitted.input_count; i++) {
        const weir_host_data *input = &submitted.inputs[i];
        size_t bytes;
        check_text(budget, input->name);
        REQUIRE(weir_shape_bytes(&input->shape, &bytes) == WEIR_OK && bytes == input->bytes);
        for (size_t j = 0; j < bytes; j++) {
            REQUIRE(((const uint8_t *)input->data)[j] <= 1 || input->shape.dtype != WEIR_BOOL);
        }
    }
}

static void check_body(const uint8_t *data, size_t size, const char *header, bool compressed) {
    budget budget = {.limit = 64 * MIB};
    buffer body = {.budget = &budget};
    problem problem = {0};
    infer_request request = {0};
    fuzz_begin_memory_limit(PARSER_BYTES(size + (compressed ? BODY_LIMIT : 0)));
    REQUIRE(buffer_reserve(&body, size, size, &problem));
    buffer_append(&body, data, size);
    bool parsed = (!compressed || buffer_inflate(&body, BODY_LIMIT, &problem)) &&
                  infer_request_parse(&body, header, &model, &request, &problem);
    fuzz_end_memory_limit();
    REQUIRE(parsed ? !problem.status : problem.status / 100 == 4 && *problem.text);
    if (parsed) check_request(&budget, &request);
    infer_request_free(&request);
    buffer_free(&body);
    REQUIRE(budget.held == 0);
}

/* The C library is the oracle, in both directions. */
static void check_number(const char *text, size_t size) {
    number number;
    if (!number_scan(text, text + size, &number) || number.special) return;
    char printed[NUMBER_TEXT_BYTES + 1];
    float single;
    double wide;
    REQUIRE(number_store(&number, WEIR_FLOAT32, &single) == !isinf(strtof(text, NULL)));
    REQUIRE(number_store(&number, WEIR_FLOAT64, &wide) == !isinf(strtod(text, NULL)));
    REQUIRE(single == strtof(text, NULL) && wide == strtod(text, NULL));
    *element_print(printed, WEIR_FLOAT32, &single) = '\0';
    REQUIRE(strtof(printed, NULL) == single && (float)strtod(printed, NULL) == single);
    *element_print(printed, WEIR_FLOAT64, &wide) = '\0';
    REQUIRE(strtod(printed, NULL) == wide);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    uint8_t kind = *data++;
    char *text = fuzz_text(data, --size);
    size_t length = strlen(text);
    if (kind == 'j' || kind == 'z') check_body(data, size, NULL, kind == 'z');
    if (kind == 'b' && length < size) check_body(data + length + 1, size - length - 1, text, false);
    if (kind == 'n') check_number(text, length);
    if (kind == 'a') {
        coding chosen = coding_for_answer(text);
        REQUIRE(chosen == CODING_IDENTITY || strcasestr(text, coding_name(chosen)));
    }
    free(text);
    return 0;
}
