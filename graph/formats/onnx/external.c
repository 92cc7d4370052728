#include "graph/formats/onnx/external.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files are told apart by inode, since one can have many names. */
typedef struct external_file {
    dev_t device;
    ino_t inode;
    uint64_t size, bytes_read;
} external_file;

static int compare_files(const void *first, const void *second) {
    const external_file *a = first, *b = second;
    if (a->device != b->device) return a->device < b->device ? -1 : 1;
    return a->inode < b->inode ? -1 : a->inode > b->inode;
}

static weir_status check_location(const char *location) {
    if (*location == '/') {
        return fail(WEIR_CORRUPT, "the path is absolute, but must be inside the model's folder");
    }
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            return fail(WEIR_CORRUPT, "the path has '..', but must stay inside the model's folder");
        }
        part += length;
    }
    return WEIR_OK;
}

/* The length of the part of `path` up to and including its last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Resolves `name` beside the model. On failure errno says why. */
static bool resolve_beside(const char *model_path, const char *name, char resolved[PATH_MAX]) {
    char joined[PATH_MAX];
    int folder = (int)folder_length(model_path);
    if (snprintf(joined, sizeof joined, "%.*s%s", folder, model_path, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return realpath(joined, resolved) != NULL;
}

static bool is_within(const char *path, const char *folder, size_t length) {
    if (folder[length - 1] == '/') length--;
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
}

/* A download cache links both the model and its data into one folder of blobs, so the folder that
 * really holds the model counts as well as the one that it was named in. */
static bool is_with_model(const char *model_path, const char *resolved) {
    char path[PATH_MAX];
    return (resolve_beside(model_path, ".", path) && is_within(resolved, path, strlen(path))) ||
           (realpath(model_path, path) && is_within(resolved, path, folder_length(path)));
}

/* Follows no link, so that one put in place since `resolved` was checked leads nowhere. Cuts
 * `resolved` up. On failure gives -1, and errno says why. */
static int open_resolved(char *resolved) {
    int descriptor = open("/", O_PATH | O_CLOEXEC);
    for (char *rest = resolved + 1; rest && descriptor >= 0;) {
        const char *part = strsep(&rest, "/");
        int flags = rest ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
        int next = openat(descriptor, part, flags | O_NOFOLLOW | O_CLOEXEC);
        int cause = errno;
        close(descriptor);
        errno = cause;
        descriptor = next;
    }
    return descriptor;
}

static weir_status fail_to_open(void) {
    if (errno != ENOENT) return fail_errno(WEIR_IO_ERROR, errno, "cannot open the file");
    return fail(WEIR_IO_ERROR, "the file is missing; put it in the model's folder under that name");
}

static weir_status require_regular(int stat_result, const struct stat *about) {
    if (stat_result != 0) return fail_to_open();
    if (S_ISREG(about->st_mode)) return WEIR_OK;
    return fail(WEIR_IO_ERROR, "it is not a regular file; put the weights' file in its place");
}

static weir_status remember_file(external_files *files, const struct stat *about) {
    external_file key = {.device = about->st_dev, .inode = about->st_ino};
    external_file **found = tfind(&key, &files->file_tree, compare_files);
    if (!found) {
        external_file *file = malloc(sizeof *file);
        if (!file) return fail_no_memory();
        *file = key;
        found = tsearch(file, &files->file_tree, compare_files);
        if (!found) {
            free(file);
            return fail_no_memory();
        }
    }
    files->file = *found;
    files->file->size = (uint64_t)about->st_size;
    return WEIR_OK;
}

static void close_current(external_files *files) {
    if (files->location) close(files->descriptor);
    files->location = NULL;
}

static weir_status open_location(external_files *files, const char *location) {
    if (files->location && strcmp(files->location, location) == 0) return WEIR_OK;
    if (!files->model_path) {
        return fail(WEIR_UNSUPPORTED,
                    "external data is not supported for a model in memory; load it from its file");
    }
    close_current(files);
    TRY(check_location(location));
    char resolved[PATH_MAX];
    if (!resolve_beside(files->model_path, location, resolved)) return fail_to_open();
    if (!is_with_model(files->model_path, resolved)) {
        return fail(WEIR_IO_ERROR, "a symbolic link leads out of the model's folder; copy the file "
                                   "into that folder");
    }
    /* Checked first as well, because merely opening a device can have effects. */
    struct stat about;
    TRY(require_regular(lstat(resolved, &about), &about));
    files->descriptor = open_resolved(resolved);
    if (files->descriptor < 0) return fail_to_open();
    files->location = location;
    TRY(require_regular(fstat(files->descriptor, &about), &about));
    return remember_file(files, &about);
}

/* Leaves `*out` alone if `text` is NULL. */
static weir_status parse_count(const char *what, const char *text, uint64_t *out) {
    if (!text) return WEIR_OK;
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno) {
        return fail(WEIR_CORRUPT, "the %s '%s' is not a number of bytes", what, text);
    }
    return WEIR_OK;
}

weir_status external_locate(external_files *files, const onnx_tensor *tensor, size_t size,
                            uint64_t *offset) {
    uint64_t length = size;
    *offset = 0;
    TRY(parse_count("offset", tensor->offset, offset));
    TRY(parse_count("length", tensor->length, &length));
    if (length != size) {
        return fail(WEIR_CORRUPT, "the length is %" PRIu64 " bytes, but the shape needs %zu",
                    length, size);
    }
    TRY(open_location(files, tensor->location));
    external_file *file = files->file;
    if (*offset > file->size || size > file->size - *offset) {
        return fail(WEIR_CORRUPT,
                    "%zu bytes at offset %" PRIu64 " run past the end of the file (%" PRIu64
                    " bytes), so it may be truncated",
                    size, *offset, file->size);
    }
    file->bytes_read += size;
    if ((uint64_t)ceil_div((int64_t)file->bytes_read, ONNX_MAX_EXTERNAL_REUSE) > file->size) {
        return fail(WEIR_UNSUPPORTED,
                    "tensors overlap, and are past the limit of %d times the file's size; make "
                    "equal tensors one initializer",
                    ONNX_MAX_EXTERNAL_REUSE);
    }
    return WEIR_OK;
}

void external_close(external_files *files) {
    close_current(files);
    tdestroy(files->file_tree, free);
}
