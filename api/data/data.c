#include "api/data/data.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/data/order.h"
#include "engine/base/util.h"
#include "graph/formats/rows.h"

enum { CHECKED_BYTES = 64 << 20, CHECKED_RUN_BYTES = 256 << 10 };

weir_status data_allocate(const char *name, weir_data **out) {
    weir_data *data = malloc(sizeof *data);
    char *copy = data ? strdup(name) : NULL;
    if (!copy) {
        free(data);
        return fail_no_memory();
    }
    *data = (weir_data){.users = 1, .name = copy, .descriptor = -1};
    *out = data;
    return WEIR_OK;
}

weir_status data_check_shape(const npy_header *header) {
    if (header->shape.rank == 0) {
        return fail(WEIR_INVALID_ARGUMENT, "it is a single number, with no axis for the rows");
    }
    if (header->row_count && header->row_bytes) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "it has no %s", header->row_count ? "elements" : "rows");
}

static weir_status copy_elements(weir_data *data, const weir_shape *shape, const void *elements) {
    size_t bytes;
    TRY(weir_shape_bytes(shape, &bytes));
    int64_t rows = shape->rank ? shape->dims[0] : 1;
    data->header = (npy_header){.shape = *shape, .row_count = rows};
    data->header.row_bytes = rows ? bytes / (size_t)rows : 0;
    TRY(data_check_shape(&data->header));
    if (!elements) return fail(WEIR_INVALID_ARGUMENT, "its elements are NULL");
    data->memory = malloc(bytes);
    if (!data->memory) return fail_no_memory();
    rows_normalise(&data->header, memcpy(data->memory, elements, bytes), bytes);
    return WEIR_OK;
}

weir_status weir_data_create(const char *name, const weir_shape *shape, const void *elements,
                             weir_data **out) {
    if (out) *out = NULL;
    if (!name || !shape || !out) return fail_null_argument();
    weir_data *data;
    TRY(data_allocate(name, &data));
    weir_status status = copy_elements(data, shape, elements);
    if (status != WEIR_OK) {
        weir_data_release(data);
        return fail_within(status, "%s", name);
    }
    *out = data;
    return WEIR_OK;
}

const weir_shape *weir_data_shape(const weir_data *data) {
    return data ? &data->header.shape : NULL;
}

void weir_data_release(weir_data *data) {
    if (!data || atomic_fetch_sub(&data->users, 1) > 1) return;
    if (data->descriptor >= 0) close(data->descriptor);
    free(data->memory);
    free(data->name);
    free(data);
}

weir_status data_get_rows(const weir_data *data, int64_t first, int64_t count, char *room,
                          const char **out) {
    const npy_header *header = &data->header;
    size_t offset = (size_t)first * header->row_bytes, size = (size_t)count * header->row_bytes;
    *out = data->memory ? data->memory + offset : room;
    if (data->memory) return WEIR_OK;
    weir_status status = rows_read_at(data->descriptor, room, size, header->size + offset);
    if (status != WEIR_OK) return fail_within(status, "%s", data->name);
    rows_normalise(header, room, size);
    return WEIR_OK;
}

static uint64_t hash_words(uint64_t hash, const char *bytes, size_t size) {
    for (uint64_t word; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = scramble(hash ^ word);
    }
    return hash_bytes(hash, bytes, size);
}

weir_status data_checksum(const weir_data *data, uint64_t *out) {
    const npy_header *header = &data->header;
    int64_t run = MAX(CHECKED_RUN_BYTES / (int64_t)header->row_bytes, 1);
    int64_t stride = run * ceil_div(header->row_count * (int64_t)header->row_bytes, CHECKED_BYTES);
    char *room = malloc((size_t)run * header->row_bytes);
    if (!room) return fail_no_memory();
    *out = hash_bytes(HASH_START + header->shape.dtype, header->shape.dims,
                      (size_t)header->shape.rank * sizeof(int64_t));
    weir_status status = WEIR_OK;
    for (int64_t first = 0; status == WEIR_OK && first < header->row_count; first += stride) {
        int64_t count = MIN(run, header->row_count - first);
        const char *rows;
        status = data_get_rows(data, first, count, room, &rows);
        if (status == WEIR_OK) *out = hash_words(*out, rows, (size_t)count * header->row_bytes);
    }
    free(room);
    return status;
}
