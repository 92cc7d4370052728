/* Which versions of which models are serving. Entries and records last as long as the repository.
 *
 * A reload swaps a record's model under `lock`. The old one takes requests from whoever still
 * holds it, and goes with its last reference, so no request meets a closed batcher. */
#ifndef WEIR_API_SERVER_REPOSITORY_REGISTRY_H
#define WEIR_API_SERVER_REPOSITORY_REGISTRY_H

#include <pthread.h>

#include "api/server/repository/tally.h"
#include "api/server/repository/trimmer.h"

/* A version that has served at some time. */
typedef struct version_record {
    int64_t number;
    struct model_entry *entry;
    served_model *serving; /* With a reference, or NULL. */
    served_model *loads;   /* That one, and those that still finish requests. */
    tally past;            /* Of the loads that have gone. */
    struct version_record *lower;
} version_record;

typedef struct model_entry {
    version_record *highest;
    bool required; /* For strict readiness. */
    bool loading;
    char *reason; /* Why its last load failed, or NULL. */
    char name[];
} model_entry;

struct repository {
    repository_options options;
    trimmer *trimmer;
    pthread_mutex_t control; /* Held for the whole of a load or unload, and taken first. */

    pthread_mutex_t lock;  /* For all below. Never held across a wait. */
    model_entry **entries; /* By name. */
    size_t entry_count;
    served_model *models; /* All that have a reference. */
    bool uses_device[DEVICE_SLOTS];
    bool started, closed;
};

/* With the lock. */
model_entry *registry_find(const repository *repository, const char *name);
/* The record that serves `version`, or with NULL the highest that serves. With the lock. */
repository_result registry_find_serving(const repository *repository, const char *name,
                                        const char *version, version_record **out);

/* The rest take the lock themselves. */

/* Finds or adds. NULL is a lack of memory. */
model_entry *registry_enter(repository *repository, const char *name);

/* Gives the caller the first reference, and lets a close interrupt the warm-up. If that has begun
 * already, it is WEIR_CLOSED. */
weir_status registry_adopt(repository *repository, served_model *model);

/* Makes exactly `models` serve, all at once. It takes its own references. With `control`. */
weir_status registry_replace(repository *repository, model_entry *entry,
                             served_model *const *models, size_t count);

#endif
