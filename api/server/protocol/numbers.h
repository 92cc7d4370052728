/* Tensor elements to and from JSON text. Most of the cost of a JSON request is here. */
#ifndef WEIR_API_SERVER_PROTOCOL_NUMBERS_H
#define WEIR_API_SERVER_PROTOCOL_NUMBERS_H

#include <stdbool.h>

#include <weir/shape.h>

enum { NUMBER_TEXT_BYTES = 32 };

/* `digits` times ten to the `exponent`, unless it is `special`. */
typedef struct number {
    const char *text;
    uint64_t digits;
    int64_t exponent;
    bool negative;
    bool whole;   /* Written with neither a point nor an exponent. */
    bool inexact; /* It has more digits than 64 bits hold. */
    bool special; /* NaN or Infinity, as Python writes them. */
} number;

/* Returns where the number at `text` ends. NULL if there is none, or if nothing follows it. */
const char *number_scan(const char *text, const char *end, number *out);

/* Writes it as an element. False if the type cannot hold it; floats round to the nearest. */
bool number_store(const number *number, weir_dtype dtype, void *element);

/* Any element, exactly. */
long double element_value(weir_dtype dtype, const void *element);

/* These write at most NUMBER_TEXT_BYTES, which read back as the same value, and return the end. */
char *element_print(char *to, weir_dtype dtype, const void *element);
char *unsigned_print(char *to, uint64_t value);

#endif
