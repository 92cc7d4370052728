#include <weir/npy.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/util.h"
#include "graph/formats/rows.h"

/* In Fortran order the file is a series of columns, each with one element of every row. They are
 * transposed a tile at a time. */
enum {
    TILE_BYTES = 1 << 20,
    TILE_COLUMNS = 512,
    TILE_COLUMN_BYTES = 16 << 10,
    /* Reading through a gap of this size is cheaper than another system call. */
    SMALL_GAP_BYTES = 4 << 10,
    /* Any range of rows costs a read for each column, so short ranges in sequence are served from
     * a window that is read ahead. */
    WINDOW_BYTES = 16 << 20,
};

struct weir_npy_reader {
    char *path;
    int descriptor;
    npy_header header;
    char *tile; /* NULL unless the order matters and is Fortran's. */
    char *window;
    int64_t window_first, window_end;
    int64_t next_row;
};

static weir_status check_length(const npy_header *header, size_t file_bytes) {
    size_t due = header->size + (size_t)header->row_count * header->row_bytes;
    if (file_bytes < due) {
        return fail(WEIR_CORRUPT,
                    "the file is truncated: it has %zu of the %zu bytes that its header promises; "
                    "copy or save it again",
                    file_bytes, due);
    }
    /* NumPy ignores the excess, but then rows would be lost or misread without a word. */
    if (file_bytes > due) {
        return fail(WEIR_CORRUPT,
                    "the file has %zu bytes after the end of its array, so it is corrupt or holds "
                    "several; save one array to a file with numpy.save",
                    file_bytes - due);
    }
    return WEIR_OK;
}

static weir_status read_header(weir_npy_reader *reader, size_t file_bytes) {
    size_t size = MIN(file_bytes, NPY_MAX_HEADER_BYTES);
    char *bytes = malloc(MAX(size, 1));
    if (!bytes) return fail_no_memory();
    weir_status status = rows_read_at(reader->descriptor, bytes, size, 0);
    if (status == WEIR_OK) status = npy_header_parse(bytes, size, &reader->header);
    free(bytes);
    return status;
}

static weir_status open_file(weir_npy_reader *reader) {
    /* Without O_NONBLOCK, opening a pipe that has no writer would hang. */
    reader->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat file;
    if (reader->descriptor < 0 || fstat(reader->descriptor, &file) != 0) {
        error_set_errno(errno, "cannot open the file");
        return fail(WEIR_IO_ERROR, "%s; check the path and its permissions", weir_last_error());
    }
    if (!S_ISREG(file.st_mode)) {
        return fail(WEIR_IO_ERROR, "this is %s; name a .npy file on disk",
                    S_ISDIR(file.st_mode) ? "a folder" : "a pipe or a device");
    }
    TRY(read_header(reader, (size_t)file.st_size));
    TRY(check_length(&reader->header, (size_t)file.st_size));
    if (!rows_need_transposing(&reader->header)) return WEIR_OK;
    reader->tile = malloc(TILE_BYTES);
    return reader->tile ? WEIR_OK : fail_no_memory();
}

weir_status weir_npy_open(const char *path, weir_npy_reader **out) {
    if (out) *out = NULL;
    if (!path || !out) return fail_null_argument();
    weir_npy_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return fail_no_memory();
    reader->descriptor = -1;
    reader->path = strdup(path);
    weir_status status = reader->path ? open_file(reader) : fail_no_memory();
    if (status != WEIR_OK) {
        weir_npy_reader_release(reader);
        return fail_within(status, "%s", path);
    }
    *out = reader;
    return WEIR_OK;
}

const weir_shape *weir_npy_shape(const weir_npy_reader *reader) {
    return reader ? &reader->header.shape : NULL;
}

/* Inlined with a constant `width`, so that each copy is one move. */
static inline void scatter(char *row, const size_t *places, const char *from, size_t stride,
                           size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) memcpy(row + places[i] * width, from + i * stride, width);
}

/* `count` rows take at most TILE_COLUMN_BYTES of a column. */
static weir_status transpose_band(weir_npy_reader *reader, size_t first, size_t count, char *rows) {
    const npy_header *header = &reader->header;
    size_t width = weir_dtype_size(header->shape.dtype);
    size_t columns = header->row_bytes / width;
    size_t column_bytes = (size_t)header->row_count * width, wanted = count * width;
    bool in_one_read = column_bytes - wanted <= SMALL_GAP_BYTES;
    size_t stride = in_one_read ? column_bytes : wanted;
    size_t tile_columns = MIN(TILE_COLUMNS, TILE_BYTES / stride);

    for (size_t column = 0; column < columns; column += tile_columns) {
        size_t taken = MIN(tile_columns, columns - column);
        size_t offset = header->size + column * column_bytes + first * width;
        size_t reads = in_one_read ? 1 : taken;
        size_t read_bytes = in_one_read ? (taken - 1) * stride + wanted : wanted;
        for (size_t i = 0; i < reads; i++) {
            TRY(rows_read_at(reader->descriptor, reader->tile + i * stride, read_bytes,
                             offset + i * column_bytes));
        }
        size_t places[TILE_COLUMNS];
        for (size_t i = 0; i < taken; i++)
            places[i] = rows_place_of_column(&header->shape, column + i);
        for (size_t i = 0; i < count; i++) {
            char *row = rows + i * header->row_bytes;
            const char *from = reader->tile + i * width;
            switch (width) {
            case 1: scatter(row, places, from, stride, taken, 1); break;
            case 2: scatter(row, places, from, stride, taken, 2); break;
            case 4: scatter(row, places, from, stride, taken, 4); break;
            default: scatter(row, places, from, stride, taken, 8); break;
            }
        }
    }
    return WEIR_OK;
}

static weir_status transpose_rows(weir_npy_reader *reader, int64_t first, int64_t count,
                                  char *rows) {
    size_t band = TILE_COLUMN_BYTES / weir_dtype_size(reader->header.shape.dtype);
    for (size_t done = 0; done < (size_t)count; done += band) {
        TRY(transpose_band(reader, (size_t)first + done, MIN(band, (size_t)count - done),
                           rows + done * reader->header.row_bytes));
    }
    return WEIR_OK;
}

static weir_status read_fortran(weir_npy_reader *reader, int64_t first, int64_t count, char *rows) {
    const npy_header *header = &reader->header;
    bool in_sequence = first == reader->next_row;
    reader->next_row = first + count;
    if (first < reader->window_first || first + count > reader->window_end) {
        int64_t capacity = MIN((int64_t)(WINDOW_BYTES / header->row_bytes), header->row_count);
        int64_t ahead = MIN(capacity / count * count, header->row_count - first);
        if (!in_sequence || ahead <= count) return transpose_rows(reader, first, count, rows);
        if (!reader->window) reader->window = malloc((size_t)capacity * header->row_bytes);
        if (!reader->window) return fail_no_memory();
        reader->window_first = reader->window_end = first;
        TRY(transpose_rows(reader, first, ahead, reader->window));
        reader->window_end = first + ahead;
    }
    memcpy(rows, reader->window + (size_t)(first - reader->window_first) * header->row_bytes,
           (size_t)count * header->row_bytes);
    return WEIR_OK;
}

weir_status weir_npy_read(weir_npy_reader *reader, int64_t first, int64_t count, void *rows) {
    if (!reader) return fail_null_argument();
    const npy_header *header = &reader->header;
    if (first < 0 || count < 0 || count > header->row_count - first) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "%s: cannot read %" PRId64 " rows from row %" PRId64 " of %" PRId64,
                    reader->path, count, first, header->row_count);
    }
    size_t size = (size_t)count * header->row_bytes;
    if (!size) return WEIR_OK;
    if (!rows) return fail_null_argument();
    size_t offset = header->size + (size_t)first * header->row_bytes;
    weir_status status = reader->tile ? read_fortran(reader, first, count, rows)
                                      : rows_read_at(reader->descriptor, rows, size, offset);
    if (status != WEIR_OK) return fail_within(status, "%s", reader->path);
    rows_normalise(header, rows, size);
    return WEIR_OK;
}

void weir_npy_reader_release(weir_npy_reader *reader) {
    if (!reader) return;
    if (reader->descriptor >= 0) close(reader->descriptor);
    free(reader->window);
    free(reader->tile);
    free(reader->path);
    free(reader);
}
