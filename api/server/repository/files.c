#include "api/server/repository/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/server/repository/messages.h"

enum { MAX_LABEL_BYTES = 64 << 20, MAX_VERSION_DIGITS = 18 };

#define unreadable(path) because(WEIR_IO_ERROR, "cannot read %s: %s", path, strerror(errno))

weir_status path_within(const char *folder, const char *name, file_path *out) {
    bool leaves = *name == '/';
    for (const char *part = name; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        leaves |= length == 2 && strncmp(part, "..", length) == 0;
        part += length;
    }
    if (leaves) return invalid("\"%s\" leaves the model's folder", name);
    file_path joined;
    if ((size_t)snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name) >= PATH_MAX) {
        return invalid("the path of \"%.200s\" is too long", name);
    }
    *out = joined;
    return WEIR_OK;
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 || errno != ENOENT;
}

static weir_status read_open_file(int file, const char *path, size_t limit, char **out,
                                  size_t *size) {
    struct stat status;
    if (fstat(file, &status) != 0) return unreadable(path);
    if (!S_ISREG(status.st_mode)) return invalid("%s is not a regular file", path);
    size_t expected = (size_t)status.st_size;
    if (expected > limit) return invalid("%s is larger than %zu bytes", path, limit);
    char *text = calloc(expected + 1, 1);
    if (!text) return no_memory();
    ssize_t got = 0;
    *size = 0;
    while ((got = read(file, text + *size, expected - *size)) > 0) *size += (size_t)got;
    if (got == 0) {
        *out = text;
        return WEIR_OK;
    }
    weir_status failure = unreadable(path);
    free(text);
    return failure;
}

weir_status file_read_whole(const char *path, size_t limit, char **out, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe must not hang the load. */
    if (file < 0) return unreadable(path);
    weir_status status = read_open_file(file, path, limit, out, size);
    close(file);
    return status;
}

/* A repository may be the root of a volume. */
static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "lost+found") != 0;
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

weir_status listing_read(const char *folder, listing *out) {
    *out = (listing){0};
    int count = scandir(folder, &out->entries, is_visible, by_name);
    if (count < 0) return unreadable(folder);
    out->count = (size_t)count;
    return WEIR_OK;
}

weir_status listing_read_folders(const char *folder, listing *out) {
    RETURN_IF_FAILED(listing_read(folder, out));
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        file_path path;
        struct dirent *entry = out->entries[i];
        if (path_within(folder, entry->d_name, &path) == WEIR_OK && path_is_folder(path.text)) {
            out->entries[kept++] = entry;
        } else {
            free(entry);
        }
    }
    out->count = kept;
    return WEIR_OK;
}

const char *listing_name(const listing *listing, size_t index) {
    return listing->entries[index]->d_name;
}

void listing_free(listing *listing) {
    for (size_t i = 0; i < listing->count; i++) free(listing->entries[i]);
    free(listing->entries);
}

int64_t version_number(const char *name) {
    size_t digits = strspn(name, "0123456789");
    return name[digits] || *name == '0' || digits > MAX_VERSION_DIGITS ? 0
                                                                       : strtoll(name, NULL, 10);
}

weir_status label_list_read(const char *path, label_list *out) {
    static const char mark[] = "\xef\xbb\xbf";
    *out = (label_list){0};
    size_t size, most = 1;
    RETURN_IF_FAILED(file_read_whole(path, MAX_LABEL_BYTES, &out->text, &size));
    if (strlen(out->text) != size) return invalid("%s is not text; save it as UTF-8", path);
    for (size_t i = 0; i < size; i++) most += out->text[i] == '\n' || out->text[i] == '\r';
    out->lines = calloc(most, sizeof *out->lines);
    if (!out->lines) return no_memory();
    char *line = out->text + (strncmp(out->text, mark, strlen(mark)) == 0 ? strlen(mark) : 0);
    while (*line) {
        char *end = line + strcspn(line, "\r\n");
        out->lines[out->count++] = line;
        line = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
    }
    return WEIR_OK;
}

void label_list_free(label_list *labels) {
    free(labels->text);
    free(labels->lines);
}
