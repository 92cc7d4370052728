#include "graph/formats/mxnet/json.h"

#include <string.h>

#define END_OF_TEXT (-1)

static bool is_one_of(int character, const char *set) {
    return character > 0 && strchr(set, character);
}

/* The next byte that is not a space. */
static int peek(json_reader *json) {
    while (json->at < json->end && is_one_of(*json->at, " \n\r\t")) json->at++;
    return json->at < json->end ? (unsigned char)*json->at : END_OF_TEXT;
}

static bool accept(json_reader *json, char character) {
    if (peek(json) != character) return false;
    json->at++;
    return true;
}

static weir_status refuse(const json_reader *json, const char *expected) {
    size_t line = 1;
    const char *line_start = json->start;
    for (const char *at = json->start; at < json->at; at++) {
        if (*at != '\n') continue;
        line++;
        line_start = at + 1;
    }
    if (json->at == json->end) {
        return fail(WEIR_CORRUPT, "the JSON is cut off in line %zu; download or copy it again",
                    line);
    }
    return fail(WEIR_CORRUPT, "line %zu, column %zu: expected %s", line,
                (size_t)(json->at - line_start) + 1, expected);
}

static char *put_utf8(char *to, uint32_t code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(leads[tail] | code >> 6 * tail);
    while (tail--) *to++ = (char)(0x80 | (code >> 6 * tail & 0x3f));
    return to;
}

/* Joins `low` to `*code` if they are a surrogate pair. */
static bool join_surrogates(uint32_t *code, uint32_t low) {
    if (*code >> 10 != 0x36 || low >> 10 != 0x37) return false;
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    return true;
}

static uint32_t utf16_unit(const char *at, bool big_endian) {
    return (uint8_t)at[big_endian] | (uint32_t)(uint8_t)at[!big_endian] << 8;
}

static weir_status convert_utf16(json_reader *json, bool big_endian) {
    char *text = region_alloc(json->memory, (size_t)(json->end - json->at) / 2, 3), *to = text;
    if (!text) return fail_no_memory();
    for (const char *at = json->at + 2; json->end - at >= 2; at += 2) {
        uint32_t code = utf16_unit(at, big_endian);
        if (json->end - at >= 4 && join_surrogates(&code, utf16_unit(at + 2, big_endian))) at += 2;
        to = put_utf8(to, code);
    }
    json->start = json->at = text;
    json->end = to;
    return WEIR_OK;
}

static bool starts_with(const json_reader *json, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)(json->end - json->at) >= length && memcmp(json->at, prefix, length) == 0;
}

weir_status json_begin(json_reader *json, region *memory, const char *text, size_t size) {
    *json = (json_reader){.memory = memory, .start = text, .at = text, .end = text + size};
    bool big_endian = starts_with(json, "\xfe\xff");
    if (big_endian || starts_with(json, "\xff\xfe")) TRY(convert_utf16(json, big_endian));
    if (starts_with(json, "\xef\xbb\xbf")) json->start = json->at += 3;
    if (peek(json) == END_OF_TEXT) {
        return fail(WEIR_CORRUPT, "it is empty; download or copy it again");
    }
    if (peek(json) == '{') return WEIR_OK;
    const char *advice = "give the -symbol.json file that MXNet saved";
    if (starts_with(json, "\x12\x01")) advice = "it is an array list, such as a .params file";
    if (starts_with(json, "version ")) advice = "it is a Git LFS pointer; run git lfs pull";
    return fail(WEIR_CORRUPT, "this is not symbol JSON; %s", advice);
}

weir_status json_end(json_reader *json) {
    while (peek(json) == 0) json->at++;
    return peek(json) == END_OF_TEXT ? WEIR_OK : refuse(json, "nothing more");
}

/* Reads "\uXXXX", if that is what comes. */
static bool read_code_unit(const char *at, const char *end, uint32_t *code) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return false;
    *code = 0;
    for (int i = 2; i < 6; i++) {
        if (!is_one_of(at[i], "0123456789abcdefABCDEF")) return false;
        *code = *code << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return true;
}

static weir_status read_escape(json_reader *json, const char *end, char **to) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (is_one_of(json->at[1], letters)) {
        *(*to)++ = meanings[strchr(letters, json->at[1]) - letters];
        json->at += 2;
        return WEIR_OK;
    }
    uint32_t code, low;
    if (!read_code_unit(json->at, end, &code)) return refuse(json, "an escape such as \\n");
    json->at += 6;
    if (read_code_unit(json->at, end, &low) && join_surrogates(&code, low)) json->at += 6;
    if (code >= 0xdc80 && code <= 0xdcff) { /* How Python writes a byte that is not UTF-8. */
        *(*to)++ = (char)(code & 0xff);
    } else {
        *to = put_utf8(*to, code);
    }
    return WEIR_OK;
}

weir_status json_bytes(json_reader *json, const char **bytes, size_t *size) {
    if (!accept(json, '"')) return refuse(json, "a string");
    const char *end = json->at;
    while (end < json->end && *end != '"') end += *end == '\\' && json->end - end > 1 ? 2 : 1;
    if (end == json->end) {
        json->at = end;
        return refuse(json, "a quote");
    }
    char *text = region_alloc(json->memory, (size_t)(end - json->at) + 1, 1), *to = text;
    if (!text) return fail_no_memory();
    while (json->at < end) {
        if (*json->at == '\\') {
            TRY(read_escape(json, end, &to));
        } else {
            *to++ = *json->at++;
        }
    }
    json->at++;
    *bytes = text;
    *size = (size_t)(to - text);
    return WEIR_OK;
}

weir_status json_name(json_reader *json, const char **name) {
    size_t size = 0;
    *name = "";
    peek(json);
    const char *start = json->at;
    TRY(json_bytes(json, name, &size));
    if (strlen(*name) == size) return WEIR_OK;
    json->at = start;
    return refuse(json, "a name without a zero byte");
}

weir_status json_whole_number(json_reader *json, int64_t most, int64_t *number) {
    if (!is_one_of(peek(json), "0123456789")) return refuse(json, "a whole number");
    int64_t value = 0;
    for (; json->at < json->end && is_one_of(*json->at, "0123456789"); json->at++) {
        int digit = *json->at - '0';
        if (value > (most - digit) / 10) return refuse(json, "a smaller number");
        value = value * 10 + digit;
    }
    *number = value;
    return WEIR_OK;
}

weir_status json_index(json_reader *json, int *index) {
    int64_t number = 0;
    TRY(json_whole_number(json, INT32_MAX, &number));
    *index = (int)number;
    return WEIR_OK;
}

static weir_status read_items(json_reader *json, bool is_object, weir_status (*visit)(void *),
                              void *user) {
    char closer = is_object ? '}' : ']';
    if (!accept(json, is_object ? '{' : '[')) return refuse(json, is_object ? "'{'" : "'['");
    if (accept(json, closer)) return WEIR_OK;
    if (++json->depth > JSON_MAX_DEPTH) {
        return fail(WEIR_UNSUPPORTED, "the JSON is nested past the limit of %d", JSON_MAX_DEPTH);
    }
    do {
        TRY(visit(user));
    } while (accept(json, ','));
    json->depth--;
    return accept(json, closer) ? WEIR_OK : refuse(json, is_object ? "',' or '}'" : "',' or ']'");
}

typedef struct member_visitor {
    json_reader *json;
    weir_status (*visit)(void *user, const char *key);
    void *user;
} member_visitor;

static weir_status read_member(void *user) {
    member_visitor *visitor = user;
    const char *key;
    TRY(json_name(visitor->json, &key));
    if (!accept(visitor->json, ':')) return refuse(visitor->json, "':'");
    return visitor->visit(visitor->user, key);
}

weir_status json_read_object(json_reader *json, weir_status (*visit)(void *user, const char *key),
                             void *user) {
    return read_items(json, true, read_member, &(member_visitor){json, visit, user});
}

weir_status json_read_array(json_reader *json, weir_status (*visit)(void *user), void *user) {
    return read_items(json, false, visit, user);
}

static weir_status skip_element(void *json) {
    return json_skip(json);
}

static weir_status skip_member(void *json, const char *key) {
    (void)key;
    return json_skip(json);
}

weir_status json_skip(json_reader *json) {
    static const char scalars[] = "+-.0123456789Eaeflnrstu";
    int first = peek(json);
    if (first == '{') return json_read_object(json, skip_member, json);
    if (first == '[') return json_read_array(json, skip_element, json);
    if (first == '"') return json_bytes(json, &(const char *){0}, &(size_t){0});
    if (!is_one_of(first, scalars)) return refuse(json, "a value");
    while (json->at < json->end && is_one_of(*json->at, scalars)) json->at++;
    return WEIR_OK;
}
