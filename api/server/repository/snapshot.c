#include "api/server/repository/snapshot.h"

#include <stdlib.h>

#include "api/server/repository/messages.h"

static bool add_version(snapshot *snapshot, const version_record *record) {
    version_figures *grown = reallocarray(snapshot->versions, snapshot->count + 1, sizeof *grown);
    if (!grown) return false;
    snapshot->versions = grown;
    version_figures *figures = &grown[snapshot->count++];
    *figures = (version_figures){record->entry->name, record->number, .serving = record->serving};
    bool ok = tally_add(&figures->tally, &record->past);
    for (served_model *model = record->loads; ok && model; model = model->next_of_record) {
        ok = tally_add_model(&figures->tally, model);
        for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
            size_t bytes;
            if (model->instances[slot] &&
                weir_model_memory(model->instances[slot], &bytes) == WEIR_OK) {
                figures->bytes[slot] += bytes;
            }
        }
    }
    return ok;
}

/* The lowest first. */
static bool add_versions(snapshot *snapshot, const version_record *record) {
    return !record || (add_versions(snapshot, record->lower) && add_version(snapshot, record));
}

repository_result snapshot_take(repository *repository, const char *name, const char *version,
                                snapshot *out) {
    *out = (snapshot){0};
    version_record *record = NULL;
    bool ok = true;
    pthread_mutex_lock(&repository->lock);
    repository_result result =
        name ? registry_find_serving(repository, name, version, &record) : REPOSITORY_OK;
    if (record) ok = version ? add_version(out, record) : add_versions(out, record);
    for (size_t i = 0; ok && !name && i < repository->entry_count; i++) {
        ok = add_versions(out, repository->entries[i]->highest);
    }
    pthread_mutex_unlock(&repository->lock);
    return ok ? result : because(REPOSITORY_NO_MEMORY, "out of host memory");
}

void snapshot_free(snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++) tally_free(&snapshot->versions[i].tally);
    free(snapshot->versions);
}
