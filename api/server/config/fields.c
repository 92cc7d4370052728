#include "api/server/config/fields.h"

#include <ctype.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "api/server/config/config.h"

enum { LONGEST_NAME = 48 };

/* jansson's integers are signed, which halves the range of a uint64. */
static const struct {
    json_int_t least, most;
} ranges[] = {
    [SCHEMA_INT32] = {INT32_MIN, INT32_MAX},
    [SCHEMA_UINT32] = {0, UINT32_MAX},
    [SCHEMA_INT64] = {INT64_MIN, INT64_MAX},
    [SCHEMA_UINT64] = {0, INT64_MAX},
};

excerpt excerpt_of(const char *text, size_t length) {
    excerpt result = {""};
    size_t at = 0, end = 0;
    while (at < length && end < LONGEST_NAME) {
        char character[5] = "";
        memcpy(character, text + at, length - at < 4 ? length - at : 4);
        size_t bytes = iscntrl((unsigned char)*character) ? 0 : utf8_length(character);
        if (bytes) {
            memcpy(result.text + end, character, bytes);
        } else {
            snprintf(result.text + end, 5, "\\x%02x", (unsigned char)*character);
        }
        end += bytes ? bytes : 4;
        at += bytes ? bytes : 1;
    }
    if (at < length) memcpy(result.text + end, "...", 4);
    return result;
}

bool config_open(const char **text, size_t *size, phrase *why) {
    const char *start = *text;
    if (*size > CONFIG_MAX_SIZE) {
        phrase_add(why, "the configuration is longer than the limit of %d bytes", CONFIG_MAX_SIZE);
        return false;
    }
    if (*size >= 2 && (!start[0] || !start[1] || !memcmp(start, "\xff\xfe", 2) ||
                       !memcmp(start, "\xfe\xff", 2))) {
        phrase_add(why, "the configuration is UTF-16, UTF-32 or binary; save it as UTF-8 text");
        return false;
    }
    if (*size >= 3 && !memcmp(start, "\xef\xbb\xbf", 3)) *text += 3, *size -= 3;
    return true;
}

static bool allocated(bool success, phrase *why) {
    if (!success) phrase_add(why, "out of memory");
    return success;
}

json_t *value_made(json_t *value, phrase *why) {
    allocated(value != NULL, why);
    return value;
}

static bool spells(const char *known, const char *name, size_t length, bool camel) {
    for (size_t i = 0; i < length; i++, known++) {
        if (camel && *known == '_' && isupper((unsigned char)name[i])) known++;
        if (!*known || tolower((unsigned char)*known) != tolower((unsigned char)name[i])) {
            return false;
        }
    }
    return !*known;
}

/* The fewest letters to add, drop or change. `length` is at most LONGEST_NAME. */
static size_t edit_distance(const char *known, const char *name, size_t length) {
    size_t row[LONGEST_NAME + 1];
    for (size_t i = 0; i <= length; i++) row[i] = i;
    for (; *known; known++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (*known != tolower((unsigned char)name[i - 1]));
            size_t moved = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = changed < moved ? changed : moved;
        }
    }
    return row[length];
}

const schema_field *field_find(const schema_field *parent, const char *name, size_t length,
                               bool camel, phrase *why) {
    for (const schema_field *field = parent->message; field->name; field++) {
        if (spells(field->name, name, length, camel)) return field;
    }
    phrase_add(why, "%s has no field '%s'", parent->name, excerpt_of(name, length).text);
    if (length > LONGEST_NAME) return NULL;
    const char *nearest = NULL;
    size_t least = 2 + length / 4;
    for (const schema_field *field = parent->message; field->name; field++) {
        size_t distance = edit_distance(field->name, name, length);
        if (distance < least) least = distance, nearest = field->name;
    }
    if (nearest) phrase_add(why, "; did you mean '%s'?", nearest);
    return NULL;
}

bool field_is_free(const schema_field *parent, const json_t *object, const schema_field *field,
                   phrase *why) {
    if (json_object_get(object, field->name)) {
        phrase_add(why, "%s has %s twice", parent->name, field->name);
        return false;
    }
    if (field->form != SCHEMA_CHOICE) return true;
    for (const schema_field *other = parent->message; other->name; other++) {
        if (other->form == SCHEMA_CHOICE && json_object_get(object, other->name)) {
            phrase_add(why, "%s may have %s or %s, not both", parent->name, other->name,
                       field->name);
            return false;
        }
    }
    return true;
}

json_t *field_mismatch(const schema_field *field, const char *found, phrase *why) {
    phrase_add(why, "%s cannot be %s; it takes ", field->name, found);
    switch (field->type) {
    case SCHEMA_BOOL: phrase_add(why, "true or false"); break;
    case SCHEMA_FLOAT: phrase_add(why, "a number that fits a float"); break;
    case SCHEMA_DOUBLE: phrase_add(why, "a number that fits a double"); break;
    case SCHEMA_STRING: phrase_add(why, "a string in quotes"); break;
    case SCHEMA_MESSAGE: phrase_add(why, "fields between { and }"); break;
    case SCHEMA_ENUM:
        for (const char *const *name = field->constants; *name; name++) {
            phrase_add(why, "%s%s", name == field->constants ? "" : name[1] ? ", " : " or ", *name);
        }
        break;
    default:
        phrase_add(why, "an integer from %lld to %lld", ranges[field->type].least,
                   ranges[field->type].most);
    }
    return NULL;
}

json_t *field_integer(const schema_field *field, json_int_t value, const char *found, phrase *why) {
    if (field->type == SCHEMA_ENUM) {
        for (json_int_t i = 0; field->constants[i]; i++) {
            if (i == value) return value_made(json_string(field->constants[i]), why);
        }
    } else if (value >= ranges[field->type].least && value <= ranges[field->type].most) {
        return value_made(json_integer(value), why);
    }
    return field_mismatch(field, found, why);
}

json_t *field_real(const schema_field *field, double value, const char *found, phrase *why) {
    if (isnan(value)) return value_made(json_string("NaN"), why);
    if (isinf(value)) return value_made(json_string(value < 0 ? "-Infinity" : "Infinity"), why);
    const double rounds_to_infinity = 0x1.ffffffp127;
    if (field->type == SCHEMA_FLOAT && fabs(value) >= rounds_to_infinity) {
        return field_mismatch(field, found, why);
    }
    return value_made(json_real(value), why);
}

json_t *field_constant(const schema_field *field, const char *name, size_t length,
                       const char *found, phrase *why) {
    for (const char *const *known = field->constants; *known; known++) {
        if (spells(*known, name, length, false)) return value_made(json_string(*known), why);
    }
    return field_mismatch(field, found, why);
}

bool store_field(json_t *object, const char *name, json_t *value, phrase *why) {
    return value && allocated(json_object_set_new(object, name, value) == 0, why);
}

bool store_item(json_t *list, json_t *value, phrase *why) {
    return value && allocated(json_array_append_new(list, value) == 0, why);
}

bool store_entry(json_t *map, const json_t *key, json_t *value, phrase *why) {
    if (json_is_string(key)) return store_field(map, json_string_value(key), value, why);
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", json_integer_value(key));
    return store_field(map, digits, value, why);
}
