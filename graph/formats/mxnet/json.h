/* A reader of the JSON that MXNet writes, whose strings may hold any bytes. JSON libraries refuse
 * or mangle those. It reads the header of a safetensors file too. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_JSON_H
#define WEIR_GRAPH_FORMATS_MXNET_JSON_H

#include "engine/base/region.h"
#include "engine/base/util.h"

#define JSON_MAX_DEPTH 64

typedef struct json_reader {
    region *memory; /* For strings. */
    const char *start, *at, *end;
    int depth;
} json_reader;

/* Begins after any byte order mark. UTF-16 is converted, into `memory`. */
weir_status json_begin(json_reader *json, region *memory, const char *text, size_t size);
/* Checks that only spaces and zeros are left. */
weir_status json_end(json_reader *json);

/* These call `visit` with the reader at each value, which it must read or skip. */
weir_status json_read_object(json_reader *json, weir_status (*visit)(void *user, const char *key),
                             void *user);
weir_status json_read_array(json_reader *json, weir_status (*visit)(void *user), void *user);

/* The bytes are followed by a terminator. */
weir_status json_bytes(json_reader *json, const char **bytes, size_t *size);
/* A string with no zero byte. */
weir_status json_name(json_reader *json, const char **name);
/* From 0 to `most`. */
weir_status json_whole_number(json_reader *json, int64_t most, int64_t *number);
/* From 0 to INT32_MAX. */
weir_status json_index(json_reader *json, int *index);
weir_status json_skip(json_reader *json);

#endif
