/* A model's configuration. Both readers are given every input. */
#include <stdlib.h>
#include <string.h>

#include "api/server/config/config.h"
#include "api/server/repository/fields.h"
#include "api/server/repository/tuning.h"
#include "tests/fuzz/fuzz.h"

/* The worst is a list of empty messages, which the JSON reader holds twice. */
#define READER_BYTES(size) (64 * KIB + 200 * (size))

typedef json_t *config_reader(const char *text, size_t size, char *error, size_t error_size);

/* The cause must be whole, and fit for a log and for a JSON answer. */
static void check_error(const char *error, size_t capacity) {
    json_t *as_utf8 = json_string(error);
    REQUIRE(as_utf8 && strlen(error) > 2 && strlen(error) < capacity - 1);
    REQUIRE(!strpbrk(error, "\n\r\x1b") && strcmp(error + strlen(error) - 2, ": ") != 0);
    json_decref(as_utf8);
}

static void check_round_trip(const json_t *config) {
    char error[512] = "";
    char *text = json_dumps(config, JSON_COMPACT);
    REQUIRE(text);
    if (strlen(text) <= CONFIG_MAX_SIZE) {
        json_t *again = config_from_json(text, strlen(text), error, sizeof error);
        if (!json_equal(config, again)) fuzz_finding("%s does not come back: %s", text, error);
        json_decref(again);
    }
    free(text);
}

/* Weir's own parameters are small languages too. */
static void check_meaning(json_t *config) {
    json_t *warnings = json_array();
    tuning tuning = {0};
    if (fields_screen(config, warnings) == WEIR_OK &&
        tuning_read(config, warnings, &tuning) == WEIR_OK) {
        for (size_t i = 0; i < tuning.batcher.padding_count; i++) {
            REQUIRE(tuning.padding[i].axis >= 1 && tuning.padding[i].axis < WEIR_MAX_RANK);
            REQUIRE(!strchr(tuning.padding[i].name, ','));
        }
    }
    tuning_free(&tuning);
    json_decref(warnings);
}

static void check_reader(config_reader *read, const uint8_t *data, size_t size) {
    char error[512] = "";
    fuzz_begin_memory_limit(READER_BYTES(size));
    json_t *config = read((const char *)data, size, error, sizeof error);
    fuzz_end_memory_limit();
    if (config) {
        check_round_trip(config);
        check_meaning(config);
    } else {
        check_error(error, sizeof error);
    }
    json_decref(config);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_set_alloc_funcs(malloc, free); /* The metered ones. */
    check_reader(config_from_text, data, size);
    check_reader(config_from_json, data, size);
    return 0;
}
