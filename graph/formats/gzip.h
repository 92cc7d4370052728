/* Reading a gzipped file from its start, through the system's zlib. One thread at a time. */
#ifndef WEIR_GRAPH_FORMATS_GZIP_H
#define WEIR_GRAPH_FORMATS_GZIP_H

#include <stdbool.h>
#include <stddef.h>

#include <weir/status.h>

/* Deflate cannot pack more bytes than this into one. */
#define GZIP_MAX_RATIO 1032

typedef struct gzip_reader gzip_reader;

bool gzip_has_magic(const char *bytes, size_t size);

/* The descriptor stays the caller's. */
weir_status gzip_open(int descriptor, gzip_reader **out);

/* `got` is below `size` only at the end of the file, whose checksum has then been verified. */
weir_status gzip_read(gzip_reader *reader, char *bytes, size_t size, size_t *got);

/* Accepts NULL. */
void gzip_close(gzip_reader *reader);

#endif
