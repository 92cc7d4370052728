/* What the two readers share: checking a field's values, storing them, and saying what is wrong.
 * Whatever returns NULL or false has added the cause to `why`. */
#ifndef WEIR_API_SERVER_CONFIG_FIELDS_H
#define WEIR_API_SERVER_CONFIG_FIELDS_H

#include <jansson.h>

#include "api/cli/text.h"
#include "api/server/config/schema.h"

/* The start of a user's text, fit for a message: one line of UTF-8. */
typedef struct excerpt {
    char text[64];
} excerpt;
excerpt excerpt_of(const char *text, size_t length);

/* Passes a byte order mark. Refuses a text that is too long, or is UTF-16 or UTF-32. */
bool config_open(const char **text, size_t *size, phrase *why);

/* Passes on what jansson has just made. */
json_t *value_made(json_t *value, phrase *why);

/* A field of `parent`'s message, in any case; if `camel`, with or without its underscores. */
const schema_field *field_find(const schema_field *parent, const char *name, size_t length,
                               bool camel, phrase *why);

/* Whether `object`, which is a `parent`, may be given that field now. */
bool field_is_free(const schema_field *parent, const json_t *object, const schema_field *field,
                   phrase *why);

/* Says what the field takes in place of `found`. Always NULL. */
json_t *field_mismatch(const schema_field *field, const char *found, phrase *why);

/* These make one value of a field. `found` is how it was written. */

/* For an integer or an enum. */
json_t *field_integer(const schema_field *field, json_int_t value, const char *found, phrase *why);
/* What is not finite becomes a string, as in protobuf's JSON. */
json_t *field_real(const schema_field *field, double value, const char *found, phrase *why);
json_t *field_constant(const schema_field *field, const char *name, size_t length,
                       const char *found, phrase *why);

/* These take over `value`, and fail if it is NULL. */
bool store_field(json_t *object, const char *name, json_t *value, phrase *why);
bool store_item(json_t *list, json_t *value, phrase *why);
/* `key` is lent, and is a string or an integer. The last value of a key stands. */
bool store_entry(json_t *map, const json_t *key, json_t *value, phrase *why);

#endif
