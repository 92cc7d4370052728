#include "api/server/http/routes.h"

#include <stdlib.h>

#include "api/server/http/handlers.h"

/* The first that matches wins. */
static const route routes[] = {
    {"POST", "/v2/models/@/infer", handle_infer, false},
    {"GET", "/v2/health/live", handle_live, true},
    {"GET", "/v2/health/ready", handle_ready, true},
    {"GET", "/v2", handle_server_metadata, false},
    {"GET", "/v2/models/stats", handle_statistics, false},
    {"GET", "/v2/models/@", handle_model_metadata, false},
    {"GET", "/v2/models/@/ready", handle_model_ready, true},
    {"GET", "/v2/models/@/config", handle_config, false},
    {"GET", "/v2/models/@/stats", handle_statistics, false},
    {"POST", "/v2/repository/index", handle_index, false},
    {"POST", "/v2/repository/models/*/load", handle_load, false},
    {"POST", "/v2/repository/models/*/unload", handle_unload, false},
    {"GET", "/metrics", handle_metrics, false},
};

/* `name` and `version` receive where those begin in `path`, or NULL. */
static bool matches(const char *pattern, const char *path, const char **name,
                    const char **version) {
    static const char versions[] = "/versions/";
    *name = *version = NULL;
    for (; *pattern; pattern++) {
        if (*pattern != '*' && *pattern != '@') {
            if (*pattern != *path++) return false;
            continue;
        }
        *name = path;
        path += strcspn(path, "/");
        if (path == *name) return false;
        if (*pattern == '*' || strncmp(path, versions, strlen(versions)) != 0) continue;
        *version = path += strlen(versions);
        path += strspn(path, "0123456789");
        if (path == *version) return false;
    }
    return !*path || strcmp(path, "/") == 0;
}

static bool copy_segment(const char *segment, char **out) {
    if (!segment) return true;
    *out = strndup(segment, strcspn(segment, "/"));
    if (*out) mhd.http_unescape(*out);
    return *out;
}

bool target_find(const char *path, bool metrics_only, target *out) {
    *out = (target){0};
    if (strstr(path, "%00")) return true; /* It would end a name early. */
    for (const route *each = routes; each < routes + sizeof routes / sizeof *routes; each++) {
        const char *name, *version;
        if (metrics_only && each->handle != handle_metrics) continue;
        if (!matches(each->pattern, path, &name, &version)) continue;
        out->route = each;
        return copy_segment(name, &out->name) && copy_segment(version, &out->version);
    }
    return true;
}

void target_free(target *target) {
    free(target->name);
    free(target->version);
}
