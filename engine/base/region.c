#include "engine/base/region.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "memory/poison.h"

#define CHUNK_BYTES ((size_t)32 << 10)

struct region_chunk {
    struct region_chunk *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

static struct region_chunk *add_chunk(region *region, size_t needed) {
    size_t capacity = needed > CHUNK_BYTES / 4 ? needed : CHUNK_BYTES;
    struct region_chunk *chunk = calloc(1, sizeof *chunk + capacity);
    if (!chunk) return NULL;
    chunk->capacity = capacity;
    region->bytes += capacity;
    poison(chunk->bytes, capacity);
    /* A chunk made for one large request goes second, so that the first keeps filling. */
    struct region_chunk **link =
        capacity == needed && region->chunks ? &region->chunks->next : &region->chunks;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *region_alloc(region *region, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
    size_t needed = round_up(bytes + host_red_zone(), alignof(max_align_t));

    struct region_chunk *chunk = region->chunks;
    if (!chunk || chunk->capacity - chunk->used < needed) chunk = add_chunk(region, needed);
    if (!chunk) return NULL;
    void *memory = chunk->bytes + chunk->used;
    chunk->used += needed;
    unpoison(memory, bytes, true);
    return memory;
}

char *region_string(region *region, const char *text, size_t length) {
    char *copy = region_alloc(region, length + 1, 1);
    if (copy && length) memcpy(copy, text, length);
    return copy;
}

void region_free(region *region) {
    while (region->chunks) {
        struct region_chunk *chunk = region->chunks;
        region->chunks = chunk->next;
        free(chunk);
    }
    region->bytes = 0;
}
