/* Opening a file of training data, whose first bytes tell its format. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/data/data.h"
#include "engine/base/util.h"
#include "graph/formats/gzip.h"
#include "graph/formats/idx.h"
#include "graph/formats/rows.h"

/* A file up to this size is not worth a system call for each row. */
enum { HELD_BYTES = 16 << 20 };

typedef struct opening {
    weir_data *data;
    size_t file_bytes;
    gzip_reader *gzip;
    char *start; /* The first bytes, unpacked. */
    size_t start_bytes;
} opening;

static size_t element_bytes(const npy_header *header) {
    return (size_t)header->row_count * header->row_bytes;
}

static weir_status open_file(opening *o) {
    /* Without O_NONBLOCK, opening a pipe that has no writer would hang. */
    o->data->descriptor = open(o->data->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat file;
    if (o->data->descriptor < 0 || fstat(o->data->descriptor, &file) != 0) {
        return fail_errno(WEIR_IO_ERROR, errno, "cannot open the file");
    }
    if (!S_ISREG(file.st_mode)) {
        return fail(WEIR_IO_ERROR, "this is %s; name a .npy or IDX file on disk",
                    S_ISDIR(file.st_mode) ? "a folder" : "a pipe or a device");
    }
    o->file_bytes = (size_t)file.st_size;
    return WEIR_OK;
}

static weir_status read_header(opening *o) {
    o->start = malloc(NPY_MAX_HEADER_BYTES);
    if (!o->start) return fail_no_memory();
    o->start_bytes = MIN(o->file_bytes, NPY_MAX_HEADER_BYTES);
    TRY(rows_read_at(o->data->descriptor, o->start, o->start_bytes, 0));
    if (gzip_has_magic(o->start, o->start_bytes)) {
        TRY(gzip_open(o->data->descriptor, &o->gzip));
        TRY(gzip_read(o->gzip, o->start, NPY_MAX_HEADER_BYTES, &o->start_bytes));
    }
    if (!o->start_bytes) return fail(WEIR_CORRUPT, "the file is empty");
    npy_header *header = &o->data->header;
    if (*o->start == '\x93') return npy_header_parse(o->start, o->start_bytes, header);
    if (idx_has_magic(o->start, o->start_bytes)) {
        return idx_header_parse(o->start, o->start_bytes, header);
    }
    bool is_zip = o->start_bytes >= 2 && memcmp(o->start, "PK", 2) == 0;
    return fail(WEIR_CORRUPT, "%s; save each array to a file of its own with numpy.save",
                is_zip    ? "this is a zip archive, such as .npz"
                : o->gzip ? "what is gzipped here is neither a .npy nor an IDX file"
                          : "this is neither a .npy nor an IDX file");
}

static weir_status check_length(const opening *o, size_t length) {
    size_t due = o->data->header.size + element_bytes(&o->data->header);
    if (length == due) return WEIR_OK;
    if (length > due) {
        return fail(WEIR_CORRUPT, "the file goes on after the %zu bytes that its header promises",
                    due);
    }
    return fail(WEIR_CORRUPT,
                "the file is truncated: it lacks some of the %zu bytes that its header promises; "
                "copy or save it again",
                due);
}

static weir_status allocate_rows(const weir_data *data, char **out) {
    size_t bytes = element_bytes(&data->header);
    bool fits = bytes / (size_t)sysconf(_SC_PAGESIZE) < (size_t)sysconf(_SC_PHYS_PAGES);
    *out = fits ? malloc(bytes) : NULL;
    if (*out) return WEIR_OK;
    return fail(WEIR_NO_MEMORY,
                "out of host memory for its %zu bytes; a large file that is neither gzipped nor "
                "in Fortran order needs none",
                bytes);
}

static weir_status unpack(opening *o) {
    const npy_header *header = &o->data->header;
    size_t bytes = element_bytes(header), have = o->start_bytes - header->size, got, excess;
    if (have > bytes) return check_length(o, o->start_bytes);
    if (bytes / GZIP_MAX_RATIO > o->file_bytes) return check_length(o, 0);
    TRY(allocate_rows(o->data, &o->data->memory));
    memcpy(o->data->memory, o->start + header->size, have);
    TRY(gzip_read(o->gzip, o->data->memory + have, bytes - have, &got));
    TRY(gzip_read(o->gzip, o->start, 1, &excess));
    return check_length(o, o->start_bytes + got + excess);
}

static weir_status transpose(weir_data *data) {
    const npy_header *header = &data->header;
    char *rows;
    TRY(allocate_rows(data, &rows));
    size_t width = weir_dtype_size(header->shape.dtype);
    const char *from = data->memory;
    for (size_t column = 0; column < header->row_bytes / width; column++) {
        char *to = rows + rows_place_of_column(&header->shape, column) * width;
        for (int64_t row = 0; row < header->row_count; row++, from += width) {
            memcpy(to + (size_t)row * header->row_bytes, from, width);
        }
    }
    free(data->memory);
    data->memory = rows;
    return WEIR_OK;
}

static weir_status load(opening *o) {
    weir_data *data = o->data;
    const npy_header *header = &data->header;
    TRY(open_file(o));
    TRY(read_header(o));
    TRY(data_check_shape(header));
    if (o->gzip) {
        TRY(unpack(o));
    } else {
        TRY(check_length(o, o->file_bytes));
        if (o->file_bytes > HELD_BYTES && !rows_need_transposing(header)) return WEIR_OK;
        TRY(allocate_rows(data, &data->memory));
        TRY(rows_read_at(data->descriptor, data->memory, element_bytes(header), header->size));
    }
    close(data->descriptor);
    data->descriptor = -1;
    rows_normalise(header, data->memory, element_bytes(header));
    return rows_need_transposing(header) ? transpose(data) : WEIR_OK;
}

weir_status weir_data_open(const char *path, weir_data **out) {
    if (out) *out = NULL;
    if (!path || !out) return fail_null_argument();
    opening o = {0};
    TRY(data_allocate(path, &o.data));
    weir_status status = load(&o);
    gzip_close(o.gzip);
    free(o.start);
    if (status != WEIR_OK) {
        weir_data_release(o.data);
        return fail_within(status, "%s", path);
    }
    *out = o.data;
    return WEIR_OK;
}
