/* What lies in a repository's folders. */
#ifndef WEIR_API_SERVER_REPOSITORY_FILES_H
#define WEIR_API_SERVER_REPOSITORY_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <weir/status.h>

typedef struct file_path {
    char text[PATH_MAX];
} file_path;

/* Refuses a `name` that is absolute or has a ".." part. `out` may hold `folder`. */
weir_status path_within(const char *folder, const char *name, file_path *out);

bool path_is_folder(const char *path);
/* A link that leads nowhere exists too, so that it is reported and not passed over. */
bool path_exists(const char *path);

/* Reads a regular file of at most `limit` bytes, and adds a NUL. The caller frees `out`. */
weir_status file_read_whole(const char *path, size_t limit, char **out, size_t *size);

/* The names in a folder but for the hidden ones, in strcmp's order. */
typedef struct listing {
    struct dirent **entries;
    size_t count;
} listing;

weir_status listing_read(const char *folder, listing *out);
/* Keeps only the folders. */
weir_status listing_read_folders(const char *folder, listing *out);
const char *listing_name(const listing *listing, size_t index);
void listing_free(listing *listing);

/* The number that a version's folder is named by, or 0 if it is no such name. */
int64_t version_number(const char *name);

/* A file's lines, without their ends or a byte order mark. */
typedef struct label_list {
    char *text;
    const char **lines;
    size_t count;
} label_list;

/* The caller frees `out` either way. */
weir_status label_list_read(const char *path, label_list *out);
void label_list_free(label_list *labels);

#endif
