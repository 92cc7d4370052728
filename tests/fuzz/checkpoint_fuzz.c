/* Checkpoints, and the writer on whatever header the reader accepts. */
#include <string.h>

#include "graph/formats/checkpoint_file.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(checkpoint_file *first) {
    fuzz_path_text path = fuzz_path("checkpoint");
    REQUIRE(SUCCEEDS(checkpoint_write(path.text, first)));
    byte_source source;
    checkpoint_file again = {0};
    REQUIRE(SUCCEEDS(source_open(path.text, &source)));
    REQUIRE(SUCCEEDS(checkpoint_read_header(&source, &again)));
    REQUIRE(SUCCEEDS(checkpoint_read_data(&source, &again)));
    source_close(&source);
    REQUIRE(again.info.steps == first->info.steps && again.info.seed == first->info.seed);
    REQUIRE(!strcmp(again.info.note, first->info.note));
    REQUIRE(again.tensor_count == first->tensor_count);
    for (size_t i = 0; i < again.tensor_count; i++) {
        const safetensor *copy = &again.tensors[i], *original = &first->tensors[i];
        REQUIRE(!strcmp(copy->name, original->name));
        REQUIRE(!memcmp(&copy->shape, &original->shape, sizeof(weir_shape)));
        REQUIRE(!memcmp(copy->data, original->data, original->bytes));
    }
    region_free(&again.memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    byte_source source = {(const char *)data, .size = size};
    checkpoint_file file = {0};
    fuzz_begin_memory_limit(256 * KIB + 32 * size);
    bool has_header = SUCCEEDS(checkpoint_read_header(&source, &file));
    /* The tensors have their data even if the checksum is wrong, as it nearly always will be. */
    if (has_header) (void)SUCCEEDS(checkpoint_read_data(&source, &file));
    fuzz_end_memory_limit();
    if (has_header) check_round_trip(&file);
    region_free(&file.memory);
    return 0;
}
