#include "api/server/config/tokens.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "api/server/config/fields.h"

static bool ends_line(char character) {
    return character == '\n' || character == '\r';
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Text that was pasted from a web page, or joined from two files, holds these unseen. */
static size_t unseen_length(const char *at, const char *end) {
    static const char *const unseen[] = {"\u00a0", "\u200b", "\ufeff"};
    for (size_t i = 0; i < sizeof unseen / sizeof *unseen; i++) {
        size_t length = strlen(unseen[i]);
        if ((size_t)(end - at) >= length && !memcmp(at, unseen[i], length)) return length;
    }
    return 0;
}

static const char *skip_blanks(const char *at, const char *end) {
    while (at < end) {
        if (*at == '#') {
            while (at < end && !ends_line(*at)) at++;
            continue;
        }
        size_t length = isspace((unsigned char)*at) ? 1 : unseen_length(at, end);
        if (!length) break;
        at += length;
    }
    return at;
}

static bool in_word(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == '.';
}

static const char *word_end(const char *at, const char *end) {
    bool number = isdigit((unsigned char)*at) || *at == '.';
    for (at++; at < end; at++) {
        bool exponent_sign = number && (*at == '+' || *at == '-') && (at[-1] | 0x20) == 'e';
        if (!in_word(*at) && !exponent_sign) break;
    }
    return at;
}

token token_scan(const char *at, const char *end) {
    const char *start = skip_blanks(at, end);
    if (start == end) return (token){TOKEN_END, end, 0};
    if (in_word(*start)) return (token){TOKEN_WORD, start, word_end(start, end) - start};
    at = start + 1;
    if (*start != '"' && *start != '\'') {
        while (at < end && continues_character(*at)) at++;
        return (token){TOKEN_SYMBOL, start, at - start};
    }
    for (bool escaped = false; at < end && !ends_line(*at); at++) {
        if (!escaped && *at == *start) return (token){TOKEN_STRING, start, at + 1 - start};
        escaped = !escaped && *at == '\\';
    }
    return (token){TOKEN_OPEN_STRING, start, at - start};
}

bool token_is(token token, const char *text) {
    return token.length == strlen(text) && strncasecmp(token.text, text, token.length) == 0;
}

/* Reads up to `most` digits, and returns how many there were. The closing quote stops it. */
static int read_digits(const char **at, unsigned base, int most, uint32_t *out) {
    int count = 0;
    for (*out = 0; count < most && isxdigit((unsigned char)**at); count++, ++*at) {
        unsigned digit = **at <= '9' ? **at - '0' : (**at | 0x20) - 'a' + 10;
        if (digit >= base) break;
        *out = *out * base + digit;
    }
    return count;
}

static void write_utf8(char **to, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *(*to)++ = (char)(leads[more] | code >> 6 * more);
    while (more--) *(*to)++ = (char)(0x80 | (code >> 6 * more & 0x3f));
}

static bool unescape_character(const char **at, int digits, char **to) {
    uint32_t code, low;
    if (read_digits(at, 16, digits, &code) < digits) return false;
    if (code >> 10 == 0xd800 >> 10 && (*at)[0] == '\\' && (*at)[1] == 'u') {
        *at += 2;
        if (read_digits(at, 16, 4, &low) < 4 || low >> 10 != 0xdc00 >> 10) return false;
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
    }
    if (code > 0x10ffff) return false;
    write_utf8(to, code);
    return true;
}

/* `*at` is just past the backslash. */
static bool unescape(const char **at, char **to) {
    static const char letters[] = "abfnrtv?\\'\"", meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    uint32_t byte;
    if (!read_digits(at, 8, 3, &byte)) {
        char letter = *(*at)++;
        const char *known = memchr(letters, letter, sizeof letters - 1);
        if (letter == 'u' || letter == 'U')
            return unescape_character(at, letter == 'u' ? 4 : 8, to);
        if (known) {
            byte = (unsigned char)meanings[known - letters];
        } else if ((letter | 0x20) != 'x' || !read_digits(at, 16, 2, &byte)) {
            return false;
        }
    }
    *(*to)++ = (char)byte;
    return byte <= UINT8_MAX;
}

bool token_unescape(token token, char **to, phrase *why) {
    for (const char *at = token.text + 1; at < token.text + token.length - 1;) {
        const char *start = at++;
        if (*start != '\\') {
            *(*to)++ = *start;
        } else if (!unescape(&at, to)) {
            phrase_add(why, "%s is not an escape; write a backslash as \\\\",
                       excerpt_of(start, at - start).text);
            return false;
        }
    }
    return true;
}

text_position text_position_of(const char *start, const char *at) {
    text_position position = {1, 1};
    for (char previous = 0; start < at; previous = *start++) {
        if (ends_line(*start)) {
            position.line += *start != '\n' || previous != '\r';
            position.column = 1;
        } else {
            position.column += !continues_character(*start);
        }
    }
    return position;
}
