#include "api/server/protocol/json.h"

#include <ctype.h>
#include <stdio.h>

#include "api/cli/text.h"

/* utf8_length, for text that is not terminated. */
static size_t character_length(const char *text, const char *end) {
    if ((unsigned char)*text < 0x80) return 1;
    char character[5] = "";
    memcpy(character, text, end - text < 4 ? (size_t)(end - text) : 4);
    return utf8_length(character);
}

static bool malformed(reader *reader, const char *cause) {
    return refuse(reader->problem, "the JSON is malformed at byte %td: %s",
                  reader->at - reader->start, reader->at < reader->end ? cause : "it ends early");
}

static bool mistyped(reader *reader, const char *what, const char *type) {
    if (reader->at == reader->end) return malformed(reader, "");
    return refuse(reader->problem, "%s must be %s (at byte %td of the JSON)", what, type,
                  reader->at - reader->start);
}

static bool take(reader *reader, const char *word) {
    size_t length = strlen(word);
    bool found = (size_t)(reader->end - reader->at) >= length && !memcmp(reader->at, word, length);
    if (found) reader->at += length;
    return found;
}

reader reader_open(char *text, size_t size, problem *problem) {
    reader opened = {.start = text, .at = text, .end = text + size, .problem = problem};
    take(&opened, "\xef\xbb\xbf");
    return opened;
}

bool reader_finish(reader *reader) {
    reader_peek(reader);
    return reader->at == reader->end ||
           malformed(reader, "more follows its end; binary tensors need the header "
                             "Inference-Header-Content-Length");
}

bool reader_enter(reader *reader, char bracket, const char *what) {
    if (reader_peek(reader) != bracket) {
        return mistyped(reader, what, bracket == '[' ? "an array" : "an object");
    }
    if (reader->depth == MAX_JSON_NESTING) {
        return refuse(reader->problem, "the JSON nests more than %d deep", MAX_JSON_NESTING);
    }
    reader->at++;
    reader->depth++;
    reader->fresh = true;
    return true;
}

static bool next_before(reader *reader, char closer) {
    if (reader->problem->status) return false;
    char next = reader_peek(reader);
    bool first = reader->fresh;
    reader->fresh = false;
    if (next == closer) {
        reader->at++;
        reader->depth--;
        return false;
    }
    reader->values++;
    if (first) return true;
    if (next != ',') return malformed(reader, "a comma or a closing bracket is missing");
    reader->at++;
    return true;
}

bool reader_next_item(reader *reader) {
    return next_before(reader, ']');
}

static bool take_hex(reader *reader, uint32_t *out) {
    *out = 0;
    for (int i = 0; i < 4; i++, reader->at++) {
        if (reader->at == reader->end || !isxdigit((unsigned char)*reader->at)) return false;
        int digit = tolower((unsigned char)*reader->at);
        *out = *out << 4 | (uint32_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

/* Reads what follows a backslash. */
static bool take_escape(reader *reader, uint32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (!take(reader, "u")) {
        const char *letter =
            reader->at < reader->end ? memchr(letters, *reader->at, sizeof letters - 1) : NULL;
        if (!letter) return false;
        reader->at++;
        *code = (uint32_t)meanings[letter - letters];
        return true;
    }
    if (!take_hex(reader, code)) return false;
    if (*code < 0xd800 || *code > 0xdfff) return true;
    uint32_t low;
    if (*code >= 0xdc00 || !take(reader, "\\u") || !take_hex(reader, &low)) return false;
    *code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
    return low >= 0xdc00 && low <= 0xdfff;
}

static char *encode(char *to, uint32_t code) {
    int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *to++ = (char)(trailing ? 0xff80U >> trailing | code >> 6 * trailing : code);
    while (trailing--) *to++ = (char)(0x80 | (code >> 6 * trailing & 0x3f));
    return to;
}

/* With a NULL `out` the string is only checked. */
bool reader_string(reader *reader, const char *what, const char **out) {
    if (reader_peek(reader) != '"') return mistyped(reader, what, "a string");
    char *to = ++reader->at;
    if (out) *out = to;
    while (!take(reader, "\"")) {
        if (take(reader, "\\")) {
            uint32_t code;
            if (!take_escape(reader, &code)) return malformed(reader, "a bad escape in a string");
            if (out && code == 0) return mistyped(reader, what, "free of NUL characters");
            if (out) to = encode(to, code);
            continue;
        }
        size_t length = reader->at < reader->end ? character_length(reader->at, reader->end) : 0;
        if (!length) return malformed(reader, "a string is not UTF-8");
        if ((unsigned char)*reader->at < ' ') return malformed(reader, "a bare control character");
        for (; length; length--, reader->at++) {
            if (out) *to++ = *reader->at;
        }
    }
    if (out) *to = '\0';
    return true;
}

bool reader_next_member(reader *reader, const char **key) {
    if (!next_before(reader, '}') || !reader_string(reader, "a key", key)) return false;
    reader_peek(reader);
    return take(reader, ":") || malformed(reader, "a colon is missing");
}

bool reader_bool(reader *reader, const char *what, bool *out) {
    *out = reader_peek(reader) == 't';
    return take(reader, *out ? "true" : "false") || mistyped(reader, what, "true or false");
}

bool reader_number(reader *reader, const char *what, number *out) {
    reader_peek(reader);
    const char *end = number_scan(reader->at, reader->end, out);
    if (!end) return mistyped(reader, what, "a number");
    reader->at += end - reader->at;
    return true;
}

bool reader_unsigned(reader *reader, const char *what, uint64_t *out) {
    number number;
    return reader_number(reader, what, &number) &&
           (number_store(&number, WEIR_UINT64, out) ||
            mistyped(reader, what, "a whole number that is not negative"));
}

bool reader_takes_null(reader *reader) {
    return reader_peek(reader) == 'n' && take(reader, "null");
}

bool reader_skip(reader *reader) {
    char next = reader_peek(reader);
    if (next == '"') return reader_string(reader, "", NULL);
    if (next == '[' || next == '{') {
        if (!reader_enter(reader, next, "")) return false;
        while (next == '[' ? reader_next_item(reader) : reader_next_member(reader, NULL)) {
            reader_skip(reader);
        }
        return !reader->problem->status;
    }
    number number;
    const char *end = number_scan(reader->at, reader->end, &number);
    if (end) reader->at += end - reader->at;
    return end || take(reader, "true") || take(reader, "false") || take(reader, "null") ||
           malformed(reader, "a value is missing");
}

void write_string(buffer *to, const char *text, size_t length) {
    const char *end = text + length, *plain = text;
    buffer_print(to, "\"");
    while (text < end) {
        size_t step = character_length(text, end);
        if (step && (unsigned char)*text >= ' ' && *text != '"' && *text != '\\') {
            text += step;
            continue;
        }
        char escape[16];
        snprintf(escape, sizeof escape, "\\u%04x", step ? (unsigned char)*text : 0xfffdU);
        buffer_append(to, plain, (size_t)(text - plain));
        buffer_print(to, *text == '"' ? "\\\"" : *text == '\\' ? "\\\\" : escape);
        plain = ++text;
    }
    buffer_append(to, plain, (size_t)(text - plain));
    buffer_print(to, "\"");
}

void write_unsigned(buffer *to, uint64_t value) {
    char text[NUMBER_TEXT_BYTES];
    buffer_append(to, text, (size_t)(unsigned_print(text, value) - text));
}
