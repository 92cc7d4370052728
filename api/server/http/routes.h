/* The table of routes. */
#ifndef WEIR_API_SERVER_HTTP_ROUTES_H
#define WEIR_API_SERVER_HTTP_ROUTES_H

#include <stdbool.h>

struct exchange;

typedef struct route {
    const char *method;
    /* In it, "*" is a model's name, and "@" a name that "/versions/N" may follow. */
    const char *pattern;
    /* Called once the body is in. It leaves an answer or a problem, or suspends the exchange. */
    void (*handle)(struct exchange *exchange);
    bool is_health;
} route;

typedef struct target {
    const route *route; /* NULL if none matches. */
    char *name, *version;
} target;

/* `path` is still percent-encoded. False for a lack of memory; target_free is due either way. */
bool target_find(const char *path, bool metrics_only, target *out);
void target_free(target *target);

#endif
