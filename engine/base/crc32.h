#ifndef WEIR_ENGINE_BASE_CRC32_H
#define WEIR_ENGINE_BASE_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* The CRC-32 of zlib and gzip, which the library does not link. Begin with a `sum` of 0. */
uint32_t crc32_extend(uint32_t sum, const void *bytes, size_t size);

#endif
