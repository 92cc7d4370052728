#include "api/server/repository/registry.h"

#include <stdlib.h>
#include <string.h>

#include "api/server/repository/messages.h"

/* Where `name` is, or else belongs. */
static size_t position_of(const repository *repository, const char *name, bool *found) {
    size_t low = 0, high = repository->entry_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = strcmp(name, repository->entries[middle]->name);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    *found = false;
    return low;
}

model_entry *registry_find(const repository *repository, const char *name) {
    bool found;
    size_t position = position_of(repository, name, &found);
    return found ? repository->entries[position] : NULL;
}

static model_entry *insert(repository *repository, size_t position, const char *name) {
    size_t count = repository->entry_count, bytes = strlen(name) + 1;
    model_entry **entries = reallocarray(repository->entries, count + 1, sizeof *entries);
    if (!entries) return NULL;
    repository->entries = entries;
    model_entry *entry = calloc(1, sizeof *entry + bytes);
    if (!entry) return NULL;
    memcpy(entry->name, name, bytes);
    memmove(entries + position + 1, entries + position, (count - position) * sizeof *entries);
    repository->entry_count++;
    return entries[position] = entry;
}

model_entry *registry_enter(repository *repository, const char *name) {
    bool found;
    pthread_mutex_lock(&repository->lock);
    size_t position = position_of(repository, name, &found);
    model_entry *entry = found ? repository->entries[position] : insert(repository, position, name);
    pthread_mutex_unlock(&repository->lock);
    return entry;
}

repository_result registry_find_serving(const repository *repository, const char *name,
                                        const char *version, version_record **out) {
    const model_entry *entry = registry_find(repository, name);
    if (!entry) return because(REPOSITORY_NOT_FOUND, "there is no model \"%s\"", name);
    int64_t number = version ? version_number(version) : 0;
    bool serves_another = false;
    for (version_record *record = entry->highest; record; record = record->lower) {
        if (!record->serving) continue;
        serves_another = true;
        if (version && record->number != number) continue;
        *out = record;
        return REPOSITORY_OK;
    }
    if (serves_another) {
        return because(REPOSITORY_NOT_FOUND, "model \"%s\" serves no version %s", name, version);
    }
    if (entry->loading) return because(REPOSITORY_LOADING, "model \"%s\" is still loading", name);
    if (!repository->started) return because(REPOSITORY_LOADING, "the server is still starting");
    return because(REPOSITORY_NOT_READY,
                   "model \"%s\" is not loaded; POST /v2/repository/index says why", name);
}

repository_result repository_acquire(repository *repository, const char *name, const char *version,
                                     served_model **out) {
    version_record *record;
    *out = NULL;
    pthread_mutex_lock(&repository->lock);
    repository_result result = repository->closed
                                   ? because(REPOSITORY_CLOSED, "the server is shutting down")
                                   : registry_find_serving(repository, name, version, &record);
    if (result == REPOSITORY_OK) {
        *out = record->serving;
        record->serving->references++;
    }
    pthread_mutex_unlock(&repository->lock);
    return result;
}

/* With the lock, so that no report sees its counts twice, or not at all. */
static void forget(served_model *model) {
    served_model **link = &model->repository->models;
    while (*link != model) link = &(*link)->next;
    *link = model->next;
    if (!model->record) return;
    link = &model->record->loads;
    while (*link != model) link = &(*link)->next_of_record;
    *link = model->next_of_record;
    (void)tally_add_model(&model->record->past, model);
}

void served_release(served_model *model) {
    repository *repository = model->repository;
    pthread_mutex_lock(&repository->lock);
    bool last = --model->references == 0;
    if (last) forget(model);
    pthread_mutex_unlock(&repository->lock);
    if (!last) return;
    served_destroy(model);
    trimmer_request(repository->trimmer);
}

weir_status registry_adopt(repository *repository, served_model *model) {
    pthread_mutex_lock(&repository->lock);
    model->repository = repository;
    model->references = 1;
    model->next = repository->models;
    repository->models = model;
    for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
        repository->uses_device[slot] |= model->instances[slot] != NULL;
    }
    bool closed = repository->closed;
    pthread_mutex_unlock(&repository->lock);
    return closed ? because(WEIR_CLOSED, "the server is shutting down") : WEIR_OK;
}

static version_record *record_for(model_entry *entry, int64_t number) {
    version_record **link = &entry->highest;
    while (*link && (*link)->number > number) link = &(*link)->lower;
    if (*link && (*link)->number == number) return *link;
    version_record *record = malloc(sizeof *record);
    if (!record) return NULL;
    *record = (version_record){.number = number, .entry = entry, .lower = *link};
    return *link = record;
}

/* With the lock. `retired` has room for every record that serves. */
static weir_status swap(model_entry *entry, served_model *const *models, size_t count,
                        served_model **retired) {
    for (size_t i = 0; i < count; i++) {
        if (!record_for(entry, models[i]->number)) return no_memory();
    }
    for (version_record *record = entry->highest; record; record = record->lower) {
        if (record->serving) *retired++ = record->serving;
        record->serving = NULL;
        for (size_t i = 0; i < count; i++) {
            if (models[i]->number != record->number) continue;
            models[i]->references++;
            models[i]->record = record;
            models[i]->next_of_record = record->loads;
            record->serving = record->loads = models[i];
        }
    }
    return WEIR_OK;
}

weir_status registry_replace(repository *repository, model_entry *entry,
                             served_model *const *models, size_t count) {
    size_t records = 0;
    for (const version_record *record = entry->highest; record; record = record->lower) records++;
    served_model **retired = calloc(records + 1, sizeof *retired);
    if (!retired) return no_memory();
    pthread_mutex_lock(&repository->lock);
    weir_status status = repository->closed ? because(WEIR_CLOSED, "the server is shutting down")
                                            : swap(entry, models, count, retired);
    pthread_mutex_unlock(&repository->lock);
    for (served_model **model = retired; *model; model++) served_release(*model);
    free(retired);
    return status;
}
