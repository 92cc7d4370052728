/* A file that is written out of sight, and takes its name only once it is whole.
 * One thread at a time. */
#ifndef WEIR_GRAPH_FORMATS_STAGED_FILE_H
#define WEIR_GRAPH_FORMATS_STAGED_FILE_H

#include <stddef.h>

#include <weir/status.h>

typedef struct staged_file staged_file;

/* Begins a file of `size` bytes for `path`. The caller frees it with staged_file_free. */
weir_status staged_file_create(const char *path, size_t size, staged_file **out);

const char *staged_file_path(const staged_file *file);

weir_status staged_file_write(staged_file *file, const void *bytes, size_t size, size_t offset);

/* Moves every file to its path, or on failure leaves all those paths as they were. A file gets one
 * attempt. */
weir_status staged_files_publish(staged_file *const *files, size_t count);

/* The same, and then makes the new names last through a loss of power. */
weir_status staged_files_publish_durably(staged_file *const *files, size_t count);

/* Removes what killed processes left behind when they were writing to `path`. */
void staged_file_remove_leftovers(const char *path);

/* Removes the file unless it was published. Accepts NULL. */
void staged_file_free(staged_file *file);

#endif
