#include "api/server/protocol/compression.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>

#include <zlib.h>

/* Added to zlib's window bits. */
enum { WRITE_GZIP = 16, READ_EITHER = 32 };
enum { MEMORY_LEVEL = 8, LEAST_ROOM = 4096 };

const char *coding_name(coding coding) {
    return coding == CODING_GZIP ? "gzip" : coding == CODING_DEFLATE ? "deflate" : "identity";
}

static bool find_coding(const char *name, size_t length, coding *out) {
    for (coding each = CODING_IDENTITY; each <= CODING_DEFLATE; each++) {
        const char *known = coding_name(each);
        if (strlen(known) != length || strncasecmp(name, known, length) != 0) continue;
        *out = each;
        return true;
    }
    return false;
}

bool coding_of_body(const char *header, coding *out, problem *problem) {
    *out = CODING_IDENTITY;
    size_t length = header ? strlen(header) : 0;
    while (length && strchr(" \t", header[length - 1])) length--;
    return !length || find_coding(header, length, out) ||
           refuse_with(problem, HTTP_UNKNOWN_ENCODING,
                       "the Content-Encoding \"%.100s\" is not known; use gzip or deflate", header);
}

coding coding_for_answer(const char *header) {
    coding best = CODING_IDENTITY, each;
    double best_weight = 0;
    while (header && *(header += strspn(header, ", \t"))) {
        size_t length = strcspn(header, ",");
        const char *equals = memchr(header, '=', length);
        double weight = equals ? strtod(equals + 1, NULL) : 1;
        if (weight > best_weight && find_coding(header, strcspn(header, ",; \t"), &each)) {
            best = each;
            best_weight = weight;
        }
        header += length;
    }
    return best;
}

/* zlib counts in 32 bits, so each call is given what fits in that. */
static void aim(z_stream *stream, const buffer *from, const buffer *to) {
    stream->avail_in = MIN(from->size - (size_t)((char *)stream->next_in - from->data), UINT_MAX);
    stream->next_out = (Bytef *)to->data + to->size;
    stream->avail_out = MIN(to->capacity - to->size, UINT_MAX);
}

static bool inflate_all(z_stream *stream, const buffer *from, buffer *to, size_t limit,
                        problem *problem) {
    for (;;) {
        size_t room = MIN(LEAST_ROOM, limit + 1 - to->size);
        if (!buffer_reserve(to, room, limit + 1, problem)) return false;
        aim(stream, from, to);
        int code = inflate(stream, Z_NO_FLUSH);
        to->size = (size_t)((char *)stream->next_out - to->data);
        if (to->size > limit) {
            return refuse_with(problem, HTTP_TOO_LARGE,
                               "the body inflates to more than the limit of %zu bytes "
                               "(--http-max-input-size)",
                               limit);
        }
        if (code == Z_STREAM_END) {
            if ((char *)stream->next_in == from->data + from->size) return true;
            inflateReset(stream); /* A gzip file may have several members. */
        } else if (code == Z_MEM_ERROR) {
            return refuse_no_memory(problem);
        } else if (code != Z_OK) {
            return refuse(problem, "the body cannot be inflated: %s",
                          stream->msg ? stream->msg : "it is cut short");
        }
    }
}

bool buffer_inflate(buffer *body, size_t limit, problem *problem) {
    if (body->size == 0) return true;
    z_stream stream = {.next_in = (Bytef *)body->data};
    if (inflateInit2(&stream, MAX_WBITS + READ_EITHER) != Z_OK) return refuse_no_memory(problem);
    buffer plain = {.budget = body->budget};
    bool ok = inflate_all(&stream, body, &plain, limit, problem);
    inflateEnd(&stream);
    buffer_free(ok ? body : &plain);
    if (ok) *body = plain;
    return ok;
}

bool buffer_deflate(buffer *answer, coding coding) {
    z_stream stream = {.next_in = (Bytef *)answer->data};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED,
                     MAX_WBITS + (coding == CODING_GZIP ? WRITE_GZIP : 0), MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        return false;
    }
    buffer packed = {.budget = answer->budget};
    int code = Z_OK;
    while (code == Z_OK && buffer_room(&packed, LEAST_ROOM)) {
        aim(&stream, answer, &packed);
        code = deflate(&stream, stream.avail_in < UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
        packed.size = (size_t)((char *)stream.next_out - packed.data);
    }
    deflateEnd(&stream);
    bool ok = code == Z_STREAM_END;
    buffer_free(ok ? answer : &packed);
    if (ok) *answer = packed;
    return ok;
}
