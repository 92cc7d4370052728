#include "graph/formats/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/library.h"
#include "engine/base/util.h"

/* These few of zlib's names are declared here, so that a build needs no header for them. */
enum { Z_OK = 0, Z_ERRNO = -1, Z_MEM_ERROR = -4, Z_BUF_ERROR = -5 };
static struct {
    gzip_reader *(*gzdopen)(int descriptor, const char *mode);
    int (*gzread)(gzip_reader *file, void *bytes, unsigned size);
    const char *(*gzerror)(gzip_reader *file, int *code);
    int (*gzclose)(gzip_reader *file);
} zlib;

#define SYMBOL(name) LIBRARY_SYMBOL(zlib, name)
static const library_symbol symbols[] = {SYMBOL(gzdopen) SYMBOL(gzread) SYMBOL(gzerror)
                                             SYMBOL(gzclose){0}};
static library zlib_library = {
    .name = "zlib",
    .soname = "libz.so.1",
    .advice = "Gzipped files need it: install zlib1g, or unpack the file with gunzip.",
    .symbols = symbols,
};

enum { MAX_READ_BYTES = 1 << 30 };

bool gzip_has_magic(const char *bytes, size_t size) {
    return size >= 2 && memcmp(bytes, "\x1f\x8b", 2) == 0;
}

weir_status gzip_open(int descriptor, gzip_reader **out) {
    TRY(library_load(&zlib_library));
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) return fail_errno(WEIR_IO_ERROR, errno, "cannot open the file");
    *out = zlib.gzdopen(copy, "rb");
    if (*out) return WEIR_OK;
    close(copy);
    return fail_no_memory();
}

static weir_status check_stream(gzip_reader *reader) {
    int cause = errno, code;
    const char *message = zlib.gzerror(reader, &code), *after_name = strstr(message, ": ");
    switch (code) {
    case Z_OK: return WEIR_OK;
    case Z_ERRNO: return fail_errno(WEIR_IO_ERROR, cause, "cannot read the file");
    case Z_MEM_ERROR: return fail_no_memory();
    case Z_BUF_ERROR: return fail(WEIR_CORRUPT, "the gzipped file is truncated; copy it again");
    default:
        return fail(WEIR_CORRUPT, "the gzipped file is damaged (%s); copy it again",
                    after_name ? after_name + 2 : message);
    }
}

weir_status gzip_read(gzip_reader *reader, char *bytes, size_t size, size_t *got) {
    for (*got = 0; *got < size;) {
        int more = zlib.gzread(reader, bytes + *got, (unsigned)MIN(size - *got, MAX_READ_BYTES));
        if (more <= 0) return check_stream(reader);
        *got += (size_t)more;
    }
    return WEIR_OK;
}

void gzip_close(gzip_reader *reader) {
    if (reader) zlib.gzclose(reader);
}
