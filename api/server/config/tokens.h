/* The tokens of protobuf's text format. */
#ifndef WEIR_API_SERVER_CONFIG_TOKENS_H
#define WEIR_API_SERVER_CONFIG_TOKENS_H

#include <stdbool.h>

#include "api/cli/text.h"

typedef enum token_kind {
    TOKEN_END,
    TOKEN_WORD,        /* A name or a number, with no sign. */
    TOKEN_STRING,      /* With its quotes. */
    TOKEN_OPEN_STRING, /* One that its line does not close. */
    TOKEN_SYMBOL       /* Any other character. */
} token_kind;

/* It points into the text. */
typedef struct token {
    token_kind kind;
    const char *text;
    size_t length;
} token;

/* The first token at or after `at`, past white space and comments. */
token token_scan(const char *at, const char *end);

/* Whether it is that word or symbol, in any case. */
bool token_is(token token, const char *text);

/* Appends a TOKEN_STRING's bytes, which are fewer than its length, at `*to`, and advances that. */
bool token_unescape(token token, char **to, phrase *why);

/* Both count from 1, and columns count characters. */
typedef struct text_position {
    size_t line, column;
} text_position;
text_position text_position_of(const char *start, const char *at);

#endif
