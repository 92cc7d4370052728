/* Host memory that is freed all at once, for things that live as long as their graph or plan.
 * A zeroed region is empty. Not thread-safe. */
#ifndef WEIR_ENGINE_BASE_REGION_H
#define WEIR_ENGINE_BASE_REGION_H

#include <stddef.h>

typedef struct region {
    struct region_chunk *chunks;
    size_t bytes; /* Taken from the system. */
} region;

/* `count` zeroed elements, aligned for any type. NULL means no memory, even for a count of 0. */
void *region_alloc(region *region, size_t count, size_t size);
#define REGION_NEW(region, type, count) ((type *)region_alloc(region, count, sizeof(type)))

/* A terminated copy of `length` bytes of `text`, or NULL. */
char *region_string(region *region, const char *text, size_t length);

void region_free(region *region);

#endif
