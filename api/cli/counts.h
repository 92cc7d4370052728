/* Whole numbers as people type them. */
#ifndef WEIR_API_CLI_COUNTS_H
#define WEIR_API_CLI_COUNTS_H

#include <stdbool.h>
#include <stdint.h>

/* Reads the digits at `text`, and moves it past them. */
bool take_number(const char **text, int64_t *out);

/* Whether all of `text` is a positive number of bytes, such as 65536, 64K or 1GiB. */
bool is_byte_count(const char *text, int64_t *out);

#endif
