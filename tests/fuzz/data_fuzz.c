/* Training data: IDX and .npy, plain and gzipped. */
#include <stdlib.h>
#include <string.h>

#include "api/data/column.h"
#include "engine/base/crc32.h"
#include "graph/formats/gzip.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_STORED_BYTES = 65535, WRAPPING_BYTES = 23 };

/* A mutated gzip file seldom passes its checksum, so each input is also wrapped in a sound one. */
static fuzz_path_text write_gzipped(const uint8_t *data, size_t size) {
    static uint8_t file[MAX_STORED_BYTES + WRAPPING_BYTES] = {0x1f, 0x8b, 8, [10] = 1};
    memcpy(file + 11, (uint16_t[]){(uint16_t)size, (uint16_t)~size}, 4);
    memcpy(file + 15, data, size);
    memcpy(file + 15 + size, (uint32_t[]){crc32_extend(0, data, size), (uint32_t)size}, 8);
    return fuzz_write("wrapped", file, size + WRAPPING_BYTES);
}

/* The checksum of its rows, or 0 if it is refused. */
static uint64_t read_file(const char *path, size_t most_unpacked) {
    weir_data *data;
    uint64_t checksum = 0;
    /* Twice for Fortran order, and a row may become eight times as large. */
    fuzz_begin_memory_limit(10 * most_unpacked + 3 * MIB);
    if (SUCCEEDS(weir_data_open(path, &data))) {
        REQUIRE(SUCCEEDS(data_checksum(data, &checksum)));
        weir_column labels = {data, .shape.dtype = WEIR_INT64, .classes = 200};
        REQUIRE(SUCCEEDS(column_resolve(&labels)));
        (void)SUCCEEDS(column_check_rows(&labels));
    }
    weir_data_release(data);
    fuzz_end_memory_limit();
    return checksum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bool is_gzipped = gzip_has_magic((const char *)data, size);
    uint64_t checksum = read_file(fuzz_write("given", data, size).text,
                                  is_gzipped ? (size + 1) * GZIP_MAX_RATIO : size);
    if (is_gzipped || size > MAX_STORED_BYTES) return 0;
    size_t most = (size + WRAPPING_BYTES + 1) * GZIP_MAX_RATIO;
    REQUIRE(read_file(write_gzipped(data, size).text, most) == checksum);
    return 0;
}
