#include "api/data/column.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "kernels/element.h"

enum { CHUNK = 256, READ_BYTES = 256 << 10 };
/* Values pass through doubles, which hold every integer below this. */
#define EXACT_LIMIT 0x1p53

static size_t row_bytes(const weir_column *column) {
    return (size_t)data_row_elements(column->data) * weir_dtype_size(column->shape.dtype);
}

weir_status column_resolve(weir_column *column) {
    if (!column->data) return fail(WEIR_INVALID_ARGUMENT, "a column has no data");
    const weir_shape *own = &column->data->header.shape;
    weir_dtype dtype = column->shape.dtype ? column->shape.dtype : own->dtype;
    if (!column->shape.rank) column->shape = *own;
    column->shape.dtype = dtype;
    column->shape.dims[0] = 1;
    column->scales_bytes =
        column->scales_bytes && own->dtype == WEIR_UINT8 && dtype_is_float(dtype);
    size_t bytes;
    TRY(weir_shape_bytes(&column->shape, &bytes));
    if (bytes == row_bytes(column)) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%s: a row has %" PRId64 " elements, but %zu are needed",
                column->data->name, data_row_elements(column->data),
                bytes / weir_dtype_size(dtype));
}

static void bytes_to_floats(const uint8_t *restrict from, int64_t count, float divisor,
                            float *restrict to) {
    enum { LANES = 16 }; /* Compilers vectorise a loop whose length they know. */
    for (; count >= LANES; count -= LANES, from += LANES, to += LANES) {
        for (int i = 0; i < LANES; i++) to[i] = (float)from[i] / divisor;
    }
    for (int i = 0; i < count; i++) to[i] = (float)from[i] / divisor;
}

static weir_status check_value(const weir_column *column, int64_t row, double value, double kept) {
    if (column->classes > 0 &&
        !(value >= 0 && value < (double)column->classes && value == floor(value))) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "%s: the label %.15g in row %" PRId64 " is out of range: the model's classes "
                    "are the whole numbers from 0 to %" PRId64,
                    column->data->name, value, row, column->classes - 1);
    }
    if (dtype_is_float(column->shape.dtype) || (value == kept && fabs(value) < EXACT_LIMIT)) {
        return WEIR_OK;
    }
    return fail(WEIR_INVALID_ARGUMENT, "%s: row %" PRId64 " has the value %.15g, which is no %s",
                column->data->name, row, value, weir_dtype_name(column->shape.dtype));
}

/* `count` rows, which are the data's from `first` on. */
static weir_status convert(const weir_column *column, int64_t first, int64_t count,
                           const char *from, char *to) {
    weir_dtype source = column->data->header.shape.dtype, target = column->shape.dtype;
    int64_t width = data_row_elements(column->data), total = count * width;
    float divisor = column->scales_bytes ? UINT8_MAX : 1;
    if (column->classes <= 0 && source == target) {
        memcpy(to, from, (size_t)count * row_bytes(column));
        return WEIR_OK;
    }
    if (column->classes <= 0 && source == WEIR_UINT8 && target == WEIR_FLOAT32) {
        bytes_to_floats((const uint8_t *)from, total, divisor, (void *)to);
        return WEIR_OK;
    }
    for (int64_t at = 0; at < total; at += CHUNK) {
        double values[CHUNK], kept[CHUNK];
        element_run written = {target, at, 1, MIN(CHUNK, total - at)};
        elements_double((element_run){source, at, 1, written.count}, from, values);
        for (int64_t i = 0; column->scales_bytes && i < written.count; i++) values[i] /= divisor;
        elements_set_double(written, to, values);
        if (column->classes <= 0 && dtype_is_float(target)) continue;
        elements_double(written, to, kept);
        for (int64_t i = 0; i < written.count; i++) {
            TRY(check_value(column, first + (at + i) / width, values[i], kept[i]));
        }
    }
    return WEIR_OK;
}

static int64_t rows_in_one_read(const weir_data *data) {
    return MAX(READ_BYTES / (int64_t)data->header.row_bytes, 1);
}

static weir_status take_rows(const weir_column *column, int64_t first, int64_t count, char *room,
                             char *to) {
    const char *from;
    TRY(data_get_rows(column->data, first, count, room, &from));
    return convert(column, first, count, from, to);
}

weir_status column_gather(const weir_column *column, const int64_t *rows, int64_t count, char *to) {
    const weir_data *data = column->data;
    int64_t most = MIN(rows_in_one_read(data), count);
    char *room = NULL;
    if (count && !data->memory && !(room = malloc((size_t)most * data->header.row_bytes))) {
        return fail_no_memory();
    }
    weir_status status = WEIR_OK;
    for (int64_t i = 0, run; status == WEIR_OK && i < count; i += run) {
        run = 1;
        while (run < most && i + run < count && rows[i + run] == rows[i] + run) run++;
        status = take_rows(column, rows[i], run, room, to + (size_t)i * row_bytes(column));
    }
    free(room);
    return status;
}

weir_status column_check_rows(const weir_column *column) {
    const npy_header *header = &column->data->header;
    int64_t most = MIN(rows_in_one_read(column->data), header->row_count);
    char *room = malloc((size_t)most * header->row_bytes);
    char *to = room ? malloc((size_t)most * row_bytes(column)) : NULL;
    weir_status status = to ? WEIR_OK : fail_no_memory();
    for (int64_t first = 0; status == WEIR_OK && first < header->row_count; first += most) {
        status = take_rows(column, first, MIN(most, header->row_count - first), room, to);
    }
    free(to);
    free(room);
    return status;
}
