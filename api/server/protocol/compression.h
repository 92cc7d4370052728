/* The content codings gzip and deflate. */
#ifndef WEIR_API_SERVER_PROTOCOL_COMPRESSION_H
#define WEIR_API_SERVER_PROTOCOL_COMPRESSION_H

#include "api/server/protocol/buffer.h"

typedef enum coding { CODING_IDENTITY, CODING_GZIP, CODING_DEFLATE } coding;

const char *coding_name(coding coding);

/* Reads a Content-Encoding header, which may be NULL. */
bool coding_of_body(const char *header, coding *out, problem *problem);

/* The best coding that an Accept-Encoding header, which may be NULL, allows. */
coding coding_for_answer(const char *header);

/* Replaces gzip or deflate data by what it holds, which may take at most `limit` bytes. */
bool buffer_inflate(buffer *body, size_t limit, problem *problem);

/* Compresses the contents. On failure they are as they were. */
bool buffer_deflate(buffer *answer, coding coding);

#endif
