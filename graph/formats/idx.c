#include "graph/formats/idx.h"

#include "engine/base/util.h"

enum { MAGIC_BYTES = 4, SIZE_BYTES = 4 };

static weir_dtype dtype_of_code(uint8_t code) {
    static const weir_dtype dtypes[] = {
        [0x08] = WEIR_UINT8, [0x09] = WEIR_INT8,    [0x0B] = WEIR_INT16,
        [0x0C] = WEIR_INT32, [0x0D] = WEIR_FLOAT32, [0x0E] = WEIR_FLOAT64,
    };
    return code < COUNT_OF(dtypes) ? dtypes[code] : 0;
}

bool idx_has_magic(const char *bytes, size_t size) {
    return size >= MAGIC_BYTES && !bytes[0] && !bytes[1] && dtype_of_code((uint8_t)bytes[2]);
}

weir_status idx_header_parse(const char *bytes, size_t size, npy_header *out) {
    const uint8_t *next = (const uint8_t *)bytes + MAGIC_BYTES;
    int rank = (uint8_t)bytes[3];
    if (rank > WEIR_MAX_RANK) {
        return fail(WEIR_UNSUPPORTED, "the IDX array has %d axes, and the limit is %d", rank,
                    WEIR_MAX_RANK);
    }
    *out = (npy_header){.shape = {dtype_of_code((uint8_t)bytes[2]), .rank = rank},
                        .swapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
                        .size = MAGIC_BYTES + SIZE_BYTES * (size_t)rank};
    if (size < out->size) {
        return fail(WEIR_CORRUPT, "the file is truncated inside its IDX header; copy it again");
    }
    for (int i = 0; i < rank * SIZE_BYTES; i++) {
        out->shape.dims[i / SIZE_BYTES] = out->shape.dims[i / SIZE_BYTES] << 8 | *next++;
    }
    size_t total;
    if (weir_shape_bytes(&out->shape, &total) != WEIR_OK) {
        return fail_within(WEIR_CORRUPT, "the IDX header is damaged");
    }
    out->row_count = rank ? out->shape.dims[0] : 1;
    out->row_bytes = out->row_count ? total / (size_t)out->row_count : 0;
    return WEIR_OK;
}
