/* ONNX models as training loads them, and writes them back. */
#include <string.h>

#include "graph/formats/onnx.h"
#include "tests/fuzz/fuzz.h"

typedef struct first_values {
    weight_lookup lookup;
    const trainable *model;
} first_values;

static const void *find(const weight_lookup *self, const char *name) {
    const trainable *model = ((const first_values *)self)->model;
    for (int i = 0; i < model->weight_count; i++) {
        if (!strcmp(model->weights[i].name, name)) return model->weights[i].initial;
    }
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trainable *model, *again;
    const frozen_names none = {0};
    if (!SUCCEEDS(onnx_load_trainable(fuzz_write("model.onnx", data, size).text, &none, &model)))
        return 0;
    first_values values = {{find}, model};
    REQUIRE(SUCCEEDS(model->write(model, &values.lookup, fuzz_path("written").text)));
    REQUIRE(SUCCEEDS(onnx_load_trainable(fuzz_path("written.onnx").text, &none, &again)));
    REQUIRE(again->weight_count >= model->weight_count);
    trainable_destroy(again);
    trainable_destroy(model);
    return 0;
}
