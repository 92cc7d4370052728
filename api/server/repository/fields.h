/* Reading the fields of a configuration, as api/server/config gives it. An object may be NULL. */
#ifndef WEIR_API_SERVER_REPOSITORY_FIELDS_H
#define WEIR_API_SERVER_REPOSITORY_FIELDS_H

#include <jansson.h>

#include <weir/shape.h>

/* Refuses the fields that would change results, and takes out, with a warning, all others that
 * Weir does not honour. What is left describes what is served. */
weir_status fields_screen(json_t *config, json_t *warnings);

/* "" if it is not set. */
const char *field_text(const json_t *object, const char *key);

/* 0 if it is not set. */
weir_status field_count(const json_t *object, const char *key, int64_t most, int64_t *out);

/* Reads `data_type`, and leaves `out` alone if it is not set. */
weir_status field_dtype(const json_t *object, weir_dtype *out);

/* Appends an array of sizes, each -1 or more, to the axes of `shape`. */
weir_status field_sizes(const json_t *object, const char *key, weir_shape *shape);

/* The axes of `shape` from `first` on. NULL is a lack of memory. */
json_t *sizes_array(const weir_shape *shape, int first);

#endif
