/* The figures of versions at one moment, to be written out without the registry's lock. */
#ifndef WEIR_API_SERVER_REPOSITORY_SNAPSHOT_H
#define WEIR_API_SERVER_REPOSITORY_SNAPSHOT_H

#include "api/server/repository/registry.h"

typedef struct version_figures {
    const char *name;
    int64_t number;
    bool serving;
    tally tally;
    size_t bytes[DEVICE_SLOTS];
} version_figures;

typedef struct snapshot {
    version_figures *versions;
    size_t count;
} snapshot;

/* Of every version that has served, or of those of `name`, or of one. The caller frees `out` either
 * way. */
repository_result snapshot_take(repository *repository, const char *name, const char *version,
                                snapshot *out);
void snapshot_free(snapshot *snapshot);

#endif
