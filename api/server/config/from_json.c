/* Protobuf's JSON mapping. */
#include <math.h>
#include <string.h>

#include "api/server/config/config.h"
#include "api/server/config/fields.h"

typedef struct converter {
    phrase path; /* Of the message being read, such as `.input[0]`. A failure leaves it there. */
    phrase why;
} converter;

static json_t *convert_value(converter *converter, const schema_field *field, json_t *given);

static phrase describe(const json_t *value) {
    phrase result = {0};
    if (json_is_string(value)) {
        phrase_add(&result, "the string \"%s\"",
                   excerpt_of(json_string_value(value), json_string_length(value)).text);
    } else if (json_is_array(value) || json_is_object(value)) {
        phrase_add(&result, json_is_array(value) ? "an array" : "an object");
    } else {
        result.length = json_dumpb(value, result.text, sizeof result.text - 1, JSON_ENCODE_ANY);
    }
    return result;
}

static json_t *convert_number(const schema_field *field, const json_t *number, const char *found,
                              phrase *why) {
    if (!json_is_number(number)) return field_mismatch(field, found, why);
    double real = json_number_value(number);
    if (field->type == SCHEMA_FLOAT || field->type == SCHEMA_DOUBLE) {
        return field_real(field, real, found, why);
    }
    if (json_is_integer(number))
        return field_integer(field, json_integer_value(number), found, why);
    /* A larger one may have been rounded. */
    bool exact = real == trunc(real) && fabs(real) < 0x1p53;
    return exact ? field_integer(field, (json_int_t)real, found, why)
                 : field_mismatch(field, found, why);
}

/* An enum or a number that was given as a string. */
static json_t *convert_quoted(const schema_field *field, const char *text, const char *found,
                              phrase *why) {
    if (field->type == SCHEMA_ENUM) return field_constant(field, text, strlen(text), found, why);
    if (field->type == SCHEMA_FLOAT || field->type == SCHEMA_DOUBLE) {
        if (!strcmp(text, "NaN")) return field_real(field, NAN, found, why);
        if (!strcmp(text, "Infinity")) return field_real(field, INFINITY, found, why);
        if (!strcmp(text, "-Infinity")) return field_real(field, -INFINITY, found, why);
    }
    json_t *number = json_loads(text, JSON_DECODE_ANY, NULL);
    json_t *value = convert_number(field, number, found, why);
    json_decref(number);
    return value;
}

static json_t *kept_if(bool complete, json_t *value) {
    if (!complete) json_decref(value);
    return complete ? value : NULL;
}

/* convert_value, which adds a message to the path. `subscript` is its place in a list or map. */
static json_t *convert_item(converter *converter, const schema_field *field, json_t *given,
                            const char *subscript) {
    size_t length = converter->path.length;
    bool named = json_is_object(given) && field->type == SCHEMA_MESSAGE;
    if (named) phrase_add(&converter->path, ".%s%s", field->name, subscript);
    json_t *value = convert_value(converter, field, given);
    if (value) converter->path.text[converter->path.length = length] = '\0';
    return value;
}

static json_t *convert_list(converter *converter, const schema_field *field, json_t *given) {
    json_t *list = value_made(json_array(), &converter->why);
    for (size_t i = 0; list && i < json_array_size(given); i++) {
        char subscript[24];
        snprintf(subscript, sizeof subscript, "[%zu]", i);
        json_t *item = convert_item(converter, field, json_array_get(given, i), subscript);
        list = kept_if(store_item(list, item, &converter->why), list);
    }
    return list;
}

static bool convert_entry(converter *converter, const schema_field *field, const char *name,
                          json_t *given, json_t *map) {
    char subscript[sizeof(excerpt) + 4];
    snprintf(subscript, sizeof subscript, "[\"%s\"]", excerpt_of(name, strlen(name)).text);
    /* JSON has no fields called `key` and `value`, so messages name the map. */
    schema_field key_field = field->message[0], value_field = field->message[1];
    phrase key_name = {0};
    phrase_add(&key_name, "a key of %s", field->name);
    key_field.name = key_name.text;
    value_field.name = field->name;

    json_t *quoted = value_made(json_string(name), &converter->why);
    json_t *key = quoted ? convert_value(converter, &key_field, quoted) : NULL;
    bool stored =
        key && store_entry(map, key, convert_item(converter, &value_field, given, subscript),
                           &converter->why);
    json_decref(key);
    json_decref(quoted);
    return stored;
}

static json_t *convert_map(converter *converter, const schema_field *field, json_t *given) {
    json_t *map = value_made(json_object(), &converter->why);
    for (void *at = json_object_iter(given); map && at; at = json_object_iter_next(given, at)) {
        const char *name = json_object_iter_key(at);
        map = kept_if(convert_entry(converter, field, name, json_object_iter_value(at), map), map);
    }
    return map;
}

static json_t *convert_field(converter *converter, const schema_field *field, json_t *given) {
    if (!schema_repeats(field)) return convert_item(converter, field, given, "");
    bool list = field->form == SCHEMA_LIST;
    if (list && json_is_array(given)) return convert_list(converter, field, given);
    if (!list && json_is_object(given)) return convert_map(converter, field, given);
    phrase_add(&converter->why, "%s cannot be %s; it takes an %s", field->name,
               describe(given).text, list ? "array" : "object");
    return NULL;
}

static bool convert_member(converter *converter, const schema_field *parent, const char *name,
                           json_t *given, json_t *object) {
    phrase *why = &converter->why;
    const schema_field *field = field_find(parent, name, strlen(name), true, why);
    if (!field) return false;
    if (json_is_null(given)) return true;
    return field_is_free(parent, object, field, why) &&
           store_field(object, field->name, convert_field(converter, field, given), why);
}

static json_t *convert_message(converter *converter, const schema_field *field, json_t *given) {
    json_t *object = value_made(json_object(), &converter->why);
    for (void *at = json_object_iter(given); object && at; at = json_object_iter_next(given, at)) {
        const char *name = json_object_iter_key(at);
        bool stored = convert_member(converter, field, name, json_object_iter_value(at), object);
        object = kept_if(stored, object);
    }
    return object;
}

static json_t *convert_value(converter *converter, const schema_field *field, json_t *given) {
    phrase *why = &converter->why;
    if (field->type == SCHEMA_MESSAGE) {
        if (json_is_object(given)) return convert_message(converter, field, given);
    } else if (field->type == SCHEMA_STRING) {
        if (json_is_string(given)) return json_incref(given);
    } else if (field->type == SCHEMA_BOOL) {
        if (json_is_boolean(given)) return json_incref(given);
    } else if (json_is_string(given)) {
        return convert_quoted(field, json_string_value(given), describe(given).text, why);
    } else {
        return convert_number(field, given, describe(given).text, why);
    }
    return field_mismatch(field, describe(given).text, why);
}

static json_t *parse(const char *text, size_t size, phrase *why) {
    if (!config_open(&text, &size, why)) return NULL;
    json_error_t error;
    json_t *given = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &error);
    if (given) return given;
    /* jansson quotes the text as it is. */
    const char *near = strstr(error.text, " near ");
    int length = near ? (int)(near - error.text) : (int)strlen(error.text);
    phrase_add(why, "line %d, column %d: %.*s%s", error.line, error.column, length, error.text,
               near ? excerpt_of(near, strlen(near)).text : "");
    return NULL;
}

json_t *config_from_json(const char *text, size_t size, char *error, size_t error_size) {
    converter converter = {0};
    json_t *given = parse(text, size, &converter.why);
    json_t *config = given ? convert_value(&converter, &schema_root, given) : NULL;
    json_decref(given);
    if (config) return config;
    if (converter.path.length) {
        snprintf(error, error_size, "in %s: %s", converter.path.text + 1, converter.why.text);
    } else {
        snprintf(error, error_size, "%s", converter.why.text);
    }
    return NULL;
}
