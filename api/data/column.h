/* Turning rows of data into those of a batch's tensor. Any thread. */
#ifndef WEIR_API_DATA_COLUMN_H
#define WEIR_API_DATA_COLUMN_H

#include "api/data/data.h"

/* Checks a caller's column, and fills in what it left out. Axis 0 gets the size 1. */
weir_status column_resolve(weir_column *column);

/* These two take a column that is resolved. The first writes the listed rows to `to`. */
weir_status column_gather(const weir_column *column, const int64_t *rows, int64_t count, char *to);

/* Fails as the gathering of some row would. */
weir_status column_check_rows(const weir_column *column);

#endif
