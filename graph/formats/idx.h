/* IDX, the format of MNIST: two zeros, a type and a rank, then big-endian sizes and elements. */
#ifndef WEIR_GRAPH_FORMATS_IDX_H
#define WEIR_GRAPH_FORMATS_IDX_H

#include "graph/formats/npy_header.h"

bool idx_has_magic(const char *bytes, size_t size);

/* Describes the file as that of a .npy array would be. `bytes` has the magic. */
weir_status idx_header_parse(const char *bytes, size_t size, npy_header *out);

#endif
