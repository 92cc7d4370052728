/* Triton's ModelConfig, as tables. No message contains itself, so they bound the nesting too. */
#ifndef WEIR_API_SERVER_CONFIG_SCHEMA_H
#define WEIR_API_SERVER_CONFIG_SCHEMA_H

#include <stdbool.h>

typedef enum schema_type {
    SCHEMA_BOOL,
    SCHEMA_INT32,
    SCHEMA_UINT32,
    SCHEMA_INT64,
    SCHEMA_UINT64,
    SCHEMA_FLOAT,
    SCHEMA_DOUBLE,
    SCHEMA_STRING,
    SCHEMA_ENUM,
    SCHEMA_MESSAGE
} schema_type;

typedef enum schema_form {
    SCHEMA_SINGLE,
    SCHEMA_CHOICE, /* A member of its message's oneof. No message has two of those. */
    SCHEMA_LIST,
    SCHEMA_MAP /* Its message is an entry: `key`, then `value`. */
} schema_form;

/* A message is an array of these, which ends with one that has no name. */
typedef struct schema_field {
    const char *name;
    schema_form form;
    schema_type type;
    const struct schema_field *message;
    const char *const *constants; /* An enum's, by number, and then NULL. */
} schema_field;

static inline bool schema_repeats(const schema_field *field) {
    return field->form == SCHEMA_LIST || field->form == SCHEMA_MAP;
}

/* The whole configuration. */
extern const schema_field schema_root;

#endif
