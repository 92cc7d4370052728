/* Reads a model's configuration, and checks its names and types against Triton's ModelConfig. What
 * the fields mean is the repository's matter. */
#ifndef WEIR_API_SERVER_CONFIG_CONFIG_H
#define WEIR_API_SERVER_CONFIG_CONFIG_H

#include <stddef.h>

#include <jansson.h>

enum { CONFIG_MAX_SIZE = 1 << 20 }; /* Bytes that either reader accepts. */

/* Both give the configuration as Triton's /config route spells it (snake_case, enums by name, int64
 * as JSON integers, repeated fields always arrays, maps as objects, only fields that were set), or
 * NULL with the cause in `error`, for which 512 bytes are enough. A real that is not finite is the
 * string "NaN", "Infinity" or "-Infinity". Strings are UTF-8 with no NUL. The caller releases the
 * result. Any thread. */

/* config.pbtxt. Errors name line and column. */
json_t *config_from_text(const char *text, size_t size, char *error, size_t error_size);

/* The `config` parameter of a load request: protobuf's JSON mapping, so camelCase names, int64 as
 * strings and enums as numbers are accepted too. */
json_t *config_from_json(const char *text, size_t size, char *error, size_t error_size);

#endif
