/* What the readers of .npy and IDX files share. */
#ifndef WEIR_GRAPH_FORMATS_ROWS_H
#define WEIR_GRAPH_FORMATS_ROWS_H

#include "graph/formats/npy_header.h"

/* Reads all `size` bytes, or fails. */
weir_status rows_read_at(int descriptor, char *bytes, size_t size, size_t offset);

/* Gives the file's elements the host's byte order, and makes bools 0 or 1. */
void rows_normalise(const npy_header *header, char *bytes, size_t size);

bool rows_need_transposing(const npy_header *header);

/* Where in a row-major row the element of a Fortran file's `column` belongs, in elements. */
size_t rows_place_of_column(const weir_shape *shape, size_t column);

#endif
