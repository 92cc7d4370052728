#include "graph/formats/staged_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/util.h"

enum { NAME_CAPACITY = 32 };

struct staged_file {
    char *path;
    const char *name; /* The last part of `path`. */
    int folder;       /* Held open, so that a change of directory cannot move the file. */
    int descriptor;
    bool spent;
    /* Hidden names in the folder, or "" while they are not in use. */
    char temporary[NAME_CAPACITY];
    char backup[NAME_CAPACITY]; /* Of the file being replaced. */
};

static const char *advice_for(int code) {
    switch (code) {
    case ENOSPC:
    case EDQUOT: return "free some space, or write to another disk";
    case EFBIG: return "raise the limit on file size (ulimit -f), or write to another disk";
    case EMFILE: return "raise the limit on open files (ulimit -n)";
    case ENOENT: return "create its folder first";
    case EISDIR:
    case EEXIST: return "move what is there, or choose another path";
    default: return "choose a path that can be written";
    }
}

static weir_status cannot_write(const staged_file *file, int code) {
    error_set_errno(code, "cannot write %s", file->path);
    return fail(WEIR_IO_ERROR, "%s; %s", weir_last_error(), advice_for(code));
}

/* How the temporaries for a file's name begin. Gives the length. */
static size_t write_prefix(const staged_file *file, char name[NAME_CAPACITY]) {
    uint32_t hash = (uint32_t)hash_bytes(HASH_START, file->name, strlen(file->name));
    return (size_t)snprintf(name, NAME_CAPACITY, ".weir-%08" PRIx32 "-", hash);
}

/* The clock tells apart processes that share a folder and, in containers, a process id. A backup
 * has no file's prefix, so it is never taken for a leftover. */
static void invent_name(const staged_file *file, char name[NAME_CAPACITY]) {
    static atomic_uint counter;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t parts[] = {now.tv_sec, now.tv_nsec, getpid(), atomic_fetch_add(&counter, 1)};
    size_t length = name == file->backup ? (size_t)snprintf(name, NAME_CAPACITY, ".weir-")
                                         : write_prefix(file, name);
    snprintf(name + length, NAME_CAPACITY - length, "%016" PRIx64,
             hash_bytes(HASH_START, parts, sizeof parts));
}

static void remove_name(const staged_file *file, char name[NAME_CAPACITY]) {
    if (*name) unlinkat(file->folder, name, 0);
    *name = '\0';
}

/* The only way for an unprivileged process to give a nameless file a name. */
static const char *proc_link(int descriptor, char link[NAME_CAPACITY]) {
    snprintf(link, NAME_CAPACITY, "/proc/self/fd/%d", descriptor);
    return link;
}

static weir_status open_folder(staged_file *file) {
    const char *slash = strrchr(file->path, '/');
    file->name = slash ? slash + 1 : file->path;
    if (!*file->name) return cannot_write(file, EISDIR);
    char *folder = slash ? strndup(file->path, (size_t)(file->name - file->path)) : strdup(".");
    if (!folder) return fail_no_memory();
    file->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    weir_status status = file->folder < 0 ? cannot_write(file, errno) : WEIR_OK;
    free(folder);
    return status;
}

/* Gives the mode of what is at the path, or 0. Folders, devices and pipes are never replaced. */
static weir_status inspect_target(const staged_file *file, mode_t *mode) {
    struct stat target;
    *mode = 0;
    if (fstatat(file->folder, file->name, &target, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT ? WEIR_OK : cannot_write(file, errno);
    }
    *mode = target.st_mode;
    if (S_ISREG(*mode) || S_ISLNK(*mode)) return WEIR_OK;
    return cannot_write(file, S_ISDIR(*mode) ? EISDIR : EEXIST);
}

static weir_status open_temporary(staged_file *file, mode_t permissions) {
    char link[NAME_CAPACITY];
    file->descriptor = openat(file->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions);
    if (file->descriptor >= 0) {
        if (access(proc_link(file->descriptor, link), F_OK) == 0) return WEIR_OK;
        close(file->descriptor);
    }
    invent_name(file, file->temporary);
    file->descriptor =
        openat(file->folder, file->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, permissions);
    if (file->descriptor >= 0) return WEIR_OK;
    file->temporary[0] = '\0';
    return cannot_write(file, errno);
}

/* Finds out now, not after hours of work, that the file will not fit. */
static weir_status reserve(const staged_file *file, size_t size) {
    /* Going past this limit would raise SIGXFSZ, which ends the process. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        return cannot_write(file, EFBIG);
    }
    if (fallocate(file->descriptor, 0, 0, (off_t)size) == 0) return WEIR_OK;
    bool will_not_fit = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    return will_not_fit ? cannot_write(file, errno) : WEIR_OK;
}

static weir_status begin(staged_file *file, size_t size) {
    mode_t replaced;
    TRY(open_folder(file));
    TRY(inspect_target(file, &replaced));
    /* A private file stays private when it is replaced. */
    TRY(open_temporary(file, S_ISREG(replaced) ? replaced & 0666 : 0666));
    flock(file->descriptor, LOCK_EX | LOCK_NB); /* Shows that it is no leftover. */
    return reserve(file, size);
}

weir_status staged_file_create(const char *path, size_t size, staged_file **out) {
    *out = NULL;
    staged_file *file = calloc(1, sizeof *file);
    if (!file) return fail_no_memory();
    file->folder = file->descriptor = -1;
    file->path = strdup(path);
    weir_status status = file->path ? begin(file, size) : fail_no_memory();
    if (status != WEIR_OK) {
        staged_file_free(file);
        return status;
    }
    *out = file;
    return WEIR_OK;
}

const char *staged_file_path(const staged_file *file) {
    return file->path;
}

weir_status staged_file_write(staged_file *file, const void *bytes, size_t size, size_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(file->descriptor, (const char *)bytes + done, size - done,
                                 (off_t)(offset + done));
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return cannot_write(file, written ? errno : ENOSPC);
        done += (size_t)written;
    }
    return WEIR_OK;
}

/* Some file systems report a full disk only here. */
static weir_status flush(staged_file *file) {
    if (file->spent) {
        return fail(WEIR_INVALID_ARGUMENT, "%s can be finished only once", file->path);
    }
    file->spent = true;
    if (fdatasync(file->descriptor) == 0 || errno == EINVAL) return WEIR_OK;
    return cannot_write(file, errno);
}

static weir_status name_temporary(staged_file *file) {
    if (*file->temporary) return WEIR_OK;
    char link[NAME_CAPACITY];
    invent_name(file, file->temporary);
    if (linkat(AT_FDCWD, proc_link(file->descriptor, link), file->folder, file->temporary,
               AT_SYMLINK_FOLLOW) == 0) {
        return WEIR_OK;
    }
    file->temporary[0] = '\0';
    return cannot_write(file, errno);
}

/* A hard link leaves the old file in place meanwhile; without those, it is moved aside. */
static weir_status back_up_target(staged_file *file) {
    invent_name(file, file->backup);
    if (linkat(file->folder, file->name, file->folder, file->backup, 0) == 0 ||
        renameat(file->folder, file->name, file->folder, file->backup) == 0) {
        return WEIR_OK;
    }
    file->backup[0] = '\0';
    return cannot_write(file, errno);
}

/* If even this fails, the old contents stay under the backup's name. */
static void restore_target(staged_file *file) {
    /* Renaming one link onto another of the same file leaves both. */
    if (renameat(file->folder, file->backup, file->folder, file->name) == 0) {
        remove_name(file, file->backup);
    }
}

static weir_status move_into_place(staged_file *file, bool may_be_undone) {
    mode_t replaced;
    TRY(inspect_target(file, &replaced));
    TRY(name_temporary(file));
    if (replaced && may_be_undone) TRY(back_up_target(file));
    if (renameat(file->folder, file->temporary, file->folder, file->name) == 0) {
        file->temporary[0] = '\0';
        return WEIR_OK;
    }
    weir_status status = cannot_write(file, errno);
    if (*file->backup) restore_target(file);
    return status;
}

weir_status staged_files_publish(staged_file *const *files, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(flush(files[i]));
    weir_status status = WEIR_OK;
    size_t moved = 0;
    for (; moved < count; moved++) {
        status = move_into_place(files[moved], moved + 1 < count);
        if (status != WEIR_OK) break;
    }
    while (moved--) {
        staged_file *file = files[moved];
        if (status == WEIR_OK) {
            remove_name(file, file->backup);
        } else if (*file->backup) {
            restore_target(file);
        } else {
            unlinkat(file->folder, file->name, 0);
        }
    }
    return status;
}

static weir_status sync_folder(const staged_file *file) {
    int folder = openat(file->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return errno == EACCES ? WEIR_OK : cannot_write(file, errno);
    bool synced = fsync(folder) == 0 || errno == EINVAL;
    weir_status status = synced ? WEIR_OK : cannot_write(file, errno);
    close(folder);
    return status;
}

weir_status staged_files_publish_durably(staged_file *const *files, size_t count) {
    TRY(staged_files_publish(files, count));
    for (size_t i = 0; i < count; i++) TRY(sync_folder(files[i]));
    return WEIR_OK;
}

static void remove_if_abandoned(int folder, const char *name) {
    int descriptor = openat(folder, name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0) return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        unlinkat(folder, name, 0);
    close(descriptor);
}

void staged_file_remove_leftovers(const char *path) {
    staged_file file = {.path = (char *)path, .folder = -1};
    if (open_folder(&file) != WEIR_OK) return;
    char prefix[NAME_CAPACITY];
    size_t length = write_prefix(&file, prefix);
    int listing = openat(file.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = listing < 0 ? NULL : fdopendir(listing);
    for (const struct dirent *each; entries && (each = readdir(entries));) {
        if (strncmp(each->d_name, prefix, length) == 0)
            remove_if_abandoned(file.folder, each->d_name);
    }
    if (entries) {
        closedir(entries);
    } else if (listing >= 0) {
        close(listing);
    }
    close(file.folder);
}

void staged_file_free(staged_file *file) {
    if (!file) return;
    if (file->descriptor >= 0) close(file->descriptor);
    remove_name(file, file->temporary);
    if (file->folder >= 0) close(file->folder);
    free(file->path);
    free(file);
}
