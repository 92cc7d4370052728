#include "graph/formats/rows.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/error.h"

weir_status rows_read_at(int descriptor, char *bytes, size_t size, size_t offset) {
    while (size) {
        ssize_t got = pread(descriptor, bytes, size, (off_t)offset);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return fail_errno(WEIR_IO_ERROR, errno, "cannot read the file");
        if (got == 0) {
            return fail(WEIR_IO_ERROR, "the file shrank while it was being read; try again once "
                                       "nothing else writes to it");
        }
        bytes += got;
        offset += (size_t)got;
        size -= (size_t)got;
    }
    return WEIR_OK;
}

static inline void reverse_each(char *bytes, size_t size, size_t width) {
    for (char *element = bytes; element < bytes + size; element += width) {
        uint64_t value = 0;
        memcpy(&value, element, width);
        value = __builtin_bswap64(value);
        memcpy(element, (char *)&value + sizeof value - width, width);
    }
}

void rows_normalise(const npy_header *header, char *bytes, size_t size) {
    if (header->shape.dtype == WEIR_BOOL) {
        for (size_t i = 0; i < size; i++) bytes[i] = (char)(bytes[i] != 0);
    }
    if (!header->swapped) return;
    switch (weir_dtype_size(header->shape.dtype)) {
    case 2: reverse_each(bytes, size, 2); break;
    case 4: reverse_each(bytes, size, 4); break;
    case 8: reverse_each(bytes, size, 8); break;
    default: break;
    }
}

bool rows_need_transposing(const npy_header *header) {
    int long_axes = 0;
    for (int axis = 0; axis < header->shape.rank; axis++) long_axes += header->shape.dims[axis] > 1;
    return header->fortran_order && long_axes > 1;
}

size_t rows_place_of_column(const weir_shape *shape, size_t column) {
    size_t place = 0;
    for (int axis = 1; axis < shape->rank; axis++) {
        size_t size = (size_t)shape->dims[axis];
        place = place * size + column % size;
        column /= size;
    }
    return place;
}
