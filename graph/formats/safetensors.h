/* The safetensors format: the header's length, the header in JSON, and then the tensors' bytes. */
#ifndef WEIR_GRAPH_FORMATS_SAFETENSORS_H
#define WEIR_GRAPH_FORMATS_SAFETENSORS_H

#include <weir/shape.h>

#include "engine/base/region.h"
#include "graph/formats/mxnet/bytes.h"

#define SAFETENSORS_MAX_HEADER_BYTES 100000000

typedef struct safetensor {
    const char *name; /* UTF-8. */
    weir_shape shape;
    size_t offset, bytes; /* From the end of the header. */
    const void *data;     /* Only for writing. */
} safetensor;

typedef struct safetensors_entry {
    const char *key, *value; /* UTF-8. */
} safetensors_entry;

typedef struct safetensors_header {
    safetensors_entry *metadata;
    size_t metadata_count;
    safetensor *tensors;
    size_t tensor_count;
} safetensors_header;

/* Reads a header into `memory`, and checks that its tensors cover the rest of the source exactly.
 * They are then in the order of their names, which all differ. */
weir_status safetensors_read_header(byte_source *source, region *memory, safetensors_header *out);

/* For qsort and bsearch. */
int safetensors_by_name(const void *a, const void *b);

/* Replaces the file at `path` whole or not at all. The tensors' offsets are not used. */
weir_status safetensors_write(const char *path, const safetensors_header *header);

#endif
