/* The linker sends Weir's calls to these functions here. Those of vendor libraries do not come. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/sweeps/injector.h"

static bool fails(fault_kind kind, const char *function) {
    if (!injector_strikes(kind, function)) return false;
    errno = kind == FAULT_FILE ? EIO : ENOMEM;
    return true;
}

static void *counted(void *block) {
    held.blocks += block != NULL;
    return block;
}

static long pages(size_t bytes) {
    size_t page = (size_t)getpagesize();
    return (long)((bytes + page - 1) / page);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters)                                                               \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

#define ALLOCATOR(name, parameters, arguments)                                                     \
    WRAP(void *, name, parameters) {                                                               \
        return fails(FAULT_HOST_MEMORY, #name) ? NULL : counted(__real_##name arguments);          \
    }

#define NEEDS_MEMORY(name, parameters, arguments)                                                  \
    WRAP(void *, name, parameters) {                                                               \
        return fails(FAULT_HOST_MEMORY, #name) ? NULL : __real_##name arguments;                   \
    }

#define FILE_CALL(type, name, parameters, arguments)                                               \
    WRAP(type, name, parameters) {                                                                 \
        return fails(FAULT_FILE, #name) ? -1 : __real_##name arguments;                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALLOCATOR(malloc, (size_t size), (size))
ALLOCATOR(calloc, (size_t number, size_t size), (number, size))
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
ALLOCATOR(strdup, (const char *text), (text))
ALLOCATOR(strndup, (const char *text, size_t size), (text, size))

/* These allocate inside the C library, where only LeakSanitizer sees a leak. */
NEEDS_MEMORY(tsearch, (const void *key, void **root, int (*order)(const void *, const void *)),
             (key, root, order))
NEEDS_MEMORY(fopen, (const char *path, const char *mode), (path, mode))
NEEDS_MEMORY(fdopen, (int file, const char *mode), (file, mode))

/* Weir's own allocators seldom call malloc, but any request might be the one that does. */
NEEDS_MEMORY(region_alloc, (void *region, size_t count, size_t size), (region, count, size))
NEEDS_MEMORY(region_string, (void *region, const char *text, size_t size), (region, text, size))

WRAP(bool, object_pool_reserve, (void *pool, size_t count)) {
    return !fails(FAULT_HOST_MEMORY, "object_pool_reserve") &&
           __real_object_pool_reserve(pool, count);
}

WRAP(bool, engine_reserve, (void *engine, size_t tasks, size_t accesses)) {
    return !fails(FAULT_HOST_MEMORY, "engine_reserve") &&
           __real_engine_reserve(engine, tasks, accesses);
}

FILE_CALL(ssize_t, read, (int file, void *to, size_t size), (file, to, size))
FILE_CALL(ssize_t, pread, (int file, void *to, size_t size, off_t at), (file, to, size, at))
FILE_CALL(ssize_t, write, (int file, const void *from, size_t size), (file, from, size))
FILE_CALL(ssize_t, pwrite, (int file, const void *from, size_t size, off_t at),
          (file, from, size, at))
FILE_CALL(int, fstat, (int file, struct stat *out), (file, out))
FILE_CALL(int, fallocate, (int file, int mode, off_t at, off_t size), (file, mode, at, size))
FILE_CALL(int, ftruncate, (int file, off_t size), (file, size))
FILE_CALL(int, linkat, (int from, const char *old, int to, const char *name, int flags),
          (from, old, to, name, flags))
FILE_CALL(int, renameat, (int from, const char *old, int to, const char *name),
          (from, old, to, name))

/* No sweep loses power, and waiting for the disk would take most of their time. */
WRAP(int, fdatasync, (int file)) {
    return fails(FAULT_FILE, "fdatasync") || fcntl(file, F_GETFD) < 0 ? -1 : 0;
}

WRAP(int, fsync, (int file)) {
    return fails(FAULT_FILE, "fsync") || fcntl(file, F_GETFD) < 0 ? -1 : 0;
}

WRAP(void *, realloc, (void *old, size_t size)) {
    if (fails(FAULT_HOST_MEMORY, "realloc")) return NULL;
    return old ? __real_realloc(old, size) : counted(__real_realloc(NULL, size));
}

WRAP(int, posix_memalign, (void **out, size_t alignment, size_t size)) {
    if (fails(FAULT_HOST_MEMORY, "posix_memalign")) return ENOMEM;
    int code = __real_posix_memalign(out, alignment, size);
    held.blocks += code == 0;
    return code;
}

WRAP(void, free, (void *block)) {
    held.blocks -= block != NULL;
    __real_free(block);
}

WRAP(void *, mmap, (void *at, size_t size, int rights, int flags, int file, off_t offset)) {
    if (fails(FAULT_HOST_MEMORY, "mmap")) return MAP_FAILED;
    void *mapping = __real_mmap(at, size, rights, flags, file, offset);
    if (mapping != MAP_FAILED && !(flags & MAP_FIXED)) held.mapped_pages += pages(size);
    return mapping;
}

WRAP(int, munmap, (void *mapping, size_t size)) {
    held.mapped_pages -= pages(size);
    return __real_munmap(mapping, size);
}

WRAP(int, pthread_create,
     (pthread_t * out, const pthread_attr_t *attributes, void *(*body)(void *), void *argument)) {
    if (injector_strikes(FAULT_THREAD, "pthread_create")) return EAGAIN;
    return __real_pthread_create(out, attributes, body, argument);
}

static mode_t mode_among(va_list arguments, int flags) {
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

WRAP(int, open, (const char *path, int flags, ...)) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = mode_among(arguments, flags);
    va_end(arguments);
    return fails(FAULT_FILE, "open") ? -1 : __real_open(path, flags, mode);
}

WRAP(int, openat, (int folder, const char *path, int flags, ...)) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = mode_among(arguments, flags);
    va_end(arguments);
    return fails(FAULT_FILE, "openat") ? -1 : __real_openat(folder, path, flags, mode);
}
