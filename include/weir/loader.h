/* Training data: arrays in files, and a loader that deals them out in batches.
 * See docs/training-jobs.md. */
#ifndef WEIR_LOADER_H
#define WEIR_LOADER_H

#include <weir/tensor.h>

/* An array whose rows, the steps along axis 0, can be read in any order. It needs no engine and
 * never changes, so any number of threads may use one. */
typedef struct weir_data weir_data;

/* Opens a .npy or IDX file, gzipped or not, whatever its name. It is held in memory if it is
 * gzipped, in Fortran order or at most 16 MiB long. Any other is read as its rows are needed. */
WEIR_API weir_status weir_data_open(const char *path, weir_data **out);

/* The same for a copy of row-major `elements`. `name` stands for it in messages. */
WEIR_API weir_status weir_data_create(const char *name, const weir_shape *shape,
                                      const void *elements, weir_data **out);

/* Lent until the data is released. NULL for NULL. */
WEIR_API const weir_shape *weir_data_shape(const weir_data *data);

/* A loader keeps what it was given. */
WEIR_API void weir_data_release(weir_data *data);

/* Any thread may use a loader, but only one at a time. */
typedef struct weir_loader weir_loader;

/* What becomes one tensor of each batch. */
typedef struct weir_column {
    weir_data *data;
    /* The tensor's, but for axis 0. A row must keep its number of elements. A type of 0, or a rank
     * of 0, is the data's own. A value that an integer type cannot hold is an error. */
    weir_shape shape;
    int scales_bytes; /* Non-zero: uint8 is divided by 255 on its way to a floating-point type. */
    int64_t classes;  /* Above 0: a value below 0, or of this or more, is an error. */
} weir_column;

typedef struct weir_loader_options {
    size_t struct_size;
    const weir_column *columns; /* Their data must have the same number of rows. */
    size_t column_count;
    uint64_t batch_size; /* Over all processes. */
    int drops_last;      /* Non-zero: an epoch leaves out the rows that do not fill a batch. */
    int shuffles;        /* Non-zero: each epoch has an order that only it and `seed` decide. */
    uint64_t seed;
    int process, process_count; /* A count of 0 is 1. */
    weir_device device;         /* For a GPU, batches are in its pinned memory. */
    uint64_t first_batch;       /* Where to begin, counted from 0 through all epochs. */
} weir_loader_options;

/* Filled by Weir, and only ever extended at its end. */
typedef struct weir_loader_batch {
    uint64_t epoch, index; /* Each from 0. The index is within the epoch. */
    /* This process's part of the batch, which may be empty. */
    uint64_t first_row, rows;
    weir_tensor *const *tensors; /* One for each column. */
} weir_loader_batch;

/* The batches in an epoch. Any thread. */
WEIR_API uint64_t weir_loader_batch_count(uint64_t rows, uint64_t batch_size, int drops_last);

/* Begins to gather the first batches, with tasks on the blocking lane. */
WEIR_API weir_status weir_loader_create(weir_engine *engine, const weir_loader_options *options,
                                        weir_loader **out);

/* Lends the next batch until the next call; epochs follow each other without end. It does not wait:
 * work on the tensors follows their gathering, and a failure of that poisons them. */
WEIR_API weir_status weir_loader_next(weir_loader *loader, const weir_loader_batch **out);

/* Never blocks. */
WEIR_API void weir_loader_release(weir_loader *loader);

#endif
