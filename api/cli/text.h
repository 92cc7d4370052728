/* Text for people. Names come from files, so they may hold any bytes. */
#ifndef WEIR_API_CLI_TEXT_H
#define WEIR_API_CLI_TEXT_H

#include <stdio.h>

#include <weir/model.h>

/* A short string that is passed by value. Longer text is cut, and ends in "...". */
typedef struct phrase {
    size_t length;
    char text[1024];
} phrase;

void phrase_add(phrase *phrase, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "float32 [2, 3]". */
phrase shape_phrase(const weir_shape *shape);
/* "float32 [batch, ?, 3]". */
phrase port_phrase(const weir_port *port);
/* "1.5 MiB". */
phrase bytes_phrase(size_t bytes);
/* "1:02:03". */
phrase duration_phrase(double seconds);
/* "cpu" or "cuda:0,cuda:1". */
phrase devices_phrase(const weir_device *devices, size_t count);

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* The bytes in the UTF-8 character at `text`, or 0 if none begins there. */
size_t utf8_length(const char *text);

/* Prints exactly one line. Bytes that a terminal would act on, or that are not UTF-8, become \xNN.
 */
void print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The width of a column once it also holds `text`. A very long text overflows it instead. */
int column_width(int width, const char *text);

#endif
