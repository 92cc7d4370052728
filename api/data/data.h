/* An array of training data. Any thread. */
#ifndef WEIR_API_DATA_DATA_H
#define WEIR_API_DATA_DATA_H

#include <stdatomic.h>

#include <weir/loader.h>

#include "graph/formats/npy_header.h"

struct weir_data {
    atomic_int users;
    char *name;
    npy_header header;
    char *memory;   /* All rows, in the host's byte order. If NULL they are read from the file. */
    int descriptor; /* -1 unless they are. */
};

/* With one user, and neither memory nor a file. */
weir_status data_allocate(const char *name, weir_data **out);

/* Refuses a scalar, and an array with no elements. */
weir_status data_check_shape(const npy_header *header);

/* Finds `count` rows in memory, or else reads them into `room`. */
weir_status data_get_rows(const weir_data *data, int64_t first, int64_t count, char *room,
                          const char **out);

/* Of its shape and its elements, or of 64 MiB of evenly spaced rows if it has more. */
weir_status data_checksum(const weir_data *data, uint64_t *out);

static inline int64_t data_row_elements(const weir_data *data) {
    return (int64_t)(data->header.row_bytes / weir_dtype_size(data->header.shape.dtype));
}

#endif
