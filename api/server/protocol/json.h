/* JSON for tensors. jansson builds a tree of some forty bytes for each number, and cannot hold a
 * UINT64, so inference reads its text in place and writes it straight into the answer. */
#ifndef WEIR_API_SERVER_PROTOCOL_JSON_H
#define WEIR_API_SERVER_PROTOCOL_JSON_H

#include "api/server/protocol/buffer.h"
#include "api/server/protocol/numbers.h"

enum { MAX_JSON_NESTING = 32 };

typedef struct reader {
    char *start, *at, *end;
    int depth;
    size_t values; /* The items and members that have been begun. */
    bool fresh;    /* Nothing has been read of the innermost array or object. */
    problem *problem;
} reader;

/* Passes a byte order mark. Reading a string changes the text. */
reader reader_open(char *text, size_t size, problem *problem);

/* Refuses anything but white space. */
bool reader_finish(reader *reader);

/* The next byte that is not white space, or 0 at the end. */
static inline char reader_peek(reader *reader) {
    for (; reader->at < reader->end; reader->at++) {
        char next = *reader->at;
        if (next != ' ' && next != '\n' && next != '\r' && next != '\t') return next;
    }
    return 0;
}

/* In these, `what` names the value for the message that says it has the wrong type. */

/* `bracket` is '[' or '{'. */
bool reader_enter(reader *reader, char bracket, const char *what);
/* Whether there is another item, or member. False after the last, and once there is a problem. */
bool reader_next_item(reader *reader);
bool reader_next_member(reader *reader, const char **key);

/* The string is valid UTF-8 with no NUL, and lies in the text. */
bool reader_string(reader *reader, const char *what, const char **out);
bool reader_bool(reader *reader, const char *what, bool *out);
bool reader_number(reader *reader, const char *what, number *out);
bool reader_unsigned(reader *reader, const char *what, uint64_t *out);
/* Passes a null, if that is next. */
bool reader_takes_null(reader *reader);
/* Checks and passes any value, and leaves the text as it is. */
bool reader_skip(reader *reader);

/* Appends a string of any bytes, with its quotes; those that are not UTF-8 become U+FFFD. */
void write_string(buffer *to, const char *text, size_t length);
void write_unsigned(buffer *to, uint64_t value);

#endif
