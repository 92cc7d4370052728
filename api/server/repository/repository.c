/* Making a repository, its health, and its end. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "api/cli/clock.h"
#include "api/server/repository/messages.h"
#include "api/server/repository/registry.h"

static weir_status enter_models(repository *repository) {
    const repository_options *options = &repository->options;
    if (!options->path) {
        if (!*options->model_name) return invalid("the model needs a name; give --model-name");
        return registry_enter(repository, options->model_name) ? WEIR_OK : no_memory();
    }
    listing names;
    RETURN_IF_FAILED(listing_read_folders(options->path, &names));
    bool ok = true;
    for (size_t i = 0; ok && i < names.count; i++) {
        ok = registry_enter(repository, listing_name(&names, i));
    }
    listing_free(&names);
    return ok ? WEIR_OK : no_memory();
}

repository_result repository_create(const repository_options *options, repository **out) {
    *out = NULL;
    repository *made = malloc(sizeof *made);
    if (!made) return because(REPOSITORY_NO_MEMORY, "out of host memory");
    *made = (repository){.options = *options,
                         .control = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    weir_status status = enter_models(made);
    if (status == WEIR_OK) status = trimmer_start(options->engine, &made->trimmer);
    if (status == WEIR_OK) {
        *out = made;
        return REPOSITORY_OK;
    }
    repository_destroy(made);
    return status == WEIR_NO_MEMORY ? REPOSITORY_NO_MEMORY : REPOSITORY_REFUSED;
}

bool repository_is_live(repository *repository) {
    bool used[DEVICE_SLOTS];
    pthread_mutex_lock(&repository->lock);
    memcpy(used, repository->uses_device, sizeof used);
    pthread_mutex_unlock(&repository->lock);
    for (int slot = 1; slot < DEVICE_SLOTS; slot++) {
        if (used[slot] && weir_engine_check_device(repository->options.engine, device_at(slot)) ==
                              WEIR_DEVICE_FAULT) {
            return false;
        }
    }
    return true;
}

static bool is_serving(const model_entry *entry) {
    const version_record *record = entry->highest;
    while (record && !record->serving) record = record->lower;
    return record;
}

bool repository_is_ready(repository *repository, bool strict) {
    pthread_mutex_lock(&repository->lock);
    bool ready = repository->started && !repository->closed;
    for (size_t i = 0; ready && strict && i < repository->entry_count; i++) {
        ready = !repository->entries[i]->required || is_serving(repository->entries[i]);
    }
    pthread_mutex_unlock(&repository->lock);
    return ready && repository_is_live(repository);
}

/* Trades the reference to `model` for one to the next; NULL stands for both ends. */
static served_model *step(repository *repository, served_model *model, bool *has_served) {
    pthread_mutex_lock(&repository->lock);
    served_model *next = model ? model->next : repository->models;
    if (next) next->references++;
    *has_served = next && next->record;
    pthread_mutex_unlock(&repository->lock);
    if (model) served_release(model);
    return next;
}

/* A model that has never served has no request to drain, only a warm-up to interrupt. */
static weir_status close_all(repository *repository, weir_close_mode mode, double deadline) {
    weir_status status = WEIR_OK;
    bool has_served;
    for (served_model *model = NULL; (model = step(repository, model, &has_served));) {
        weir_status closed =
            weir_batcher_close(model->batcher, has_served ? mode : WEIR_CLOSE_CANCEL,
                               fmax(0, deadline - clock_seconds()));
        if (closed != WEIR_OK) status = closed;
    }
    return status;
}

weir_status repository_close(repository *repository, weir_close_mode mode, double seconds) {
    double deadline = clock_seconds() + seconds;
    pthread_mutex_lock(&repository->lock);
    repository->closed = true;
    pthread_mutex_unlock(&repository->lock);
    (void)close_all(repository, mode, 0); /* All begin before any is waited for. */
    return close_all(repository, mode, deadline);
}

void repository_destroy(repository *repository) {
    for (size_t i = 0; i < repository->entry_count; i++) {
        model_entry *entry = repository->entries[i];
        for (version_record *record = entry->highest, *lower; record; record = lower) {
            lower = record->lower;
            if (record->serving) served_release(record->serving);
            tally_free(&record->past);
            free(record);
        }
        free(entry->reason);
        free(entry);
    }
    free(repository->entries);
    trimmer_stop(repository->trimmer);
    pthread_mutex_destroy(&repository->lock);
    pthread_mutex_destroy(&repository->control);
    free(repository);
}
