/* Loads and unloads: at the start, and on request. */
#include <stdlib.h>
#include <string.h>

#include "api/cli/text.h"
#include "api/server/repository/load.h"
#include "api/server/repository/messages.h"

static void log_line(const repository *repository, const char *label, const model_entry *entry,
                     const char *text) {
    if (!repository->options.note) return;
    phrase line = {0};
    phrase_add(&line, "%smodel \"%s\": %s", label, entry->name, text);
    repository->options.note(repository->options.user, line.text);
}

/* Returns whether the repository is still open. */
static bool set_state(repository *repository, model_entry *entry, bool loading,
                      const char *reason) {
    pthread_mutex_lock(&repository->lock);
    entry->loading = loading;
    free(entry->reason);
    entry->reason = reason ? strdup(reason) : NULL;
    bool open = !repository->closed;
    pthread_mutex_unlock(&repository->lock);
    return open;
}

/* With `control`. */
static repository_result load_entry(repository *repository, model_entry *entry,
                                    const char *override, json_t *warnings) {
    weir_status status = set_state(repository, entry, true, NULL)
                             ? load_versions(repository, entry, override, warnings)
                             : WEIR_CLOSED;
    phrase cause = {0};
    phrase_add(&cause, "%s", weir_last_error());
    bool open = set_state(repository, entry, false, status == WEIR_OK ? NULL : cause.text);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        log_line(repository, "warning: ", entry, json_string_value(json_array_get(warnings, i)));
    }
    if (status == WEIR_OK) return REPOSITORY_OK;
    if (!open) return because(REPOSITORY_CLOSED, "the server is shutting down");
    return because(REPOSITORY_REFUSED, "cannot load model \"%s\": %s", entry->name, cause.text);
}

static void log_failure(const repository *repository) {
    phrase cause = {0};
    phrase_add(&cause, "%s", weir_last_error());
    if (repository->options.note) repository->options.note(repository->options.user, cause.text);
    cause_set("%s", cause.text);
}

/* Only a name that has a folder gets an entry, so that clients cannot make the table grow. */
static repository_result find_entry(repository *repository, const char *name, model_entry **out) {
    pthread_mutex_lock(&repository->lock);
    *out = registry_find(repository, name);
    pthread_mutex_unlock(&repository->lock);
    if (*out) return REPOSITORY_OK;
    if (!*name || *name == '.' || strchr(name, '/')) {
        return because(REPOSITORY_REFUSED,
                       "\"%s\" is no model's name, which has no '/' and no '.' in front", name);
    }
    file_path folder;
    const char *root = repository->options.path;
    if (!root || path_within(root, name, &folder) != WEIR_OK || !path_is_folder(folder.text)) {
        return because(REPOSITORY_NOT_FOUND, "there is no model \"%s\"", name);
    }
    *out = registry_enter(repository, name);
    return *out ? REPOSITORY_OK : because(REPOSITORY_NO_MEMORY, "out of host memory");
}

static void set_required(repository *repository, model_entry *entry, bool required) {
    pthread_mutex_lock(&repository->lock);
    entry->required = required;
    pthread_mutex_unlock(&repository->lock);
}

/* A name that is wrong is a mistake in the command, whatever `exit_on_error` says. */
static repository_result choose_first_models(repository *repository) {
    const repository_options *options = &repository->options;
    bool all = !options->explicit_control || !options->path;
    for (size_t i = 0; i < options->startup_model_count; i++) {
        model_entry *entry;
        if (strcmp(options->startup_models[i], "*") == 0) {
            all = true;
            continue;
        }
        repository_result result = find_entry(repository, options->startup_models[i], &entry);
        if (result != REPOSITORY_OK) return result;
        set_required(repository, entry, true);
    }
    for (size_t i = 0; all && i < repository->entry_count; i++) {
        set_required(repository, repository->entries[i], true);
    }
    return REPOSITORY_OK;
}

repository_result repository_start(repository *repository) {
    pthread_mutex_lock(&repository->control);
    repository_result result = choose_first_models(repository);
    for (size_t i = 0; result == REPOSITORY_OK && i < repository->entry_count; i++) {
        if (!repository->entries[i]->required) continue;
        json_t *warnings = json_array();
        result = load_entry(repository, repository->entries[i], NULL, warnings);
        json_decref(warnings);
        if (result != REPOSITORY_REFUSED || repository->options.exit_on_error) continue;
        log_failure(repository);
        result = REPOSITORY_OK;
    }
    pthread_mutex_lock(&repository->lock);
    repository->started = result == REPOSITORY_OK;
    pthread_mutex_unlock(&repository->lock);
    pthread_mutex_unlock(&repository->control);
    return result;
}

static weir_status read_parameters(const json_t *parameters, json_t *warnings,
                                   const char **override) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)parameters, key, value) {
        if (strncmp(key, "file:", strlen("file:")) == 0) {
            return invalid("\"%s\" is refused: Weir loads only files of the repository", key);
        }
        if (strcmp(key, "config") != 0) {
            RETURN_IF_FAILED(warning_add(warnings, "the load parameter \"%s\" is ignored", key));
        } else if (!(* override = json_string_value(value))) {
            return invalid("\"config\" must be a string that holds JSON");
        }
    }
    return WEIR_OK;
}

static repository_result control_is_off(void) {
    return because(REPOSITORY_REFUSED,
                   "model control is off; start the server with --model-control-mode explicit");
}

static repository_result load_by_name(repository *repository, const char *name,
                                      const json_t *parameters, json_t *warnings) {
    const char *override = NULL;
    model_entry *entry;
    if (read_parameters(parameters, warnings, &override) != WEIR_OK) return REPOSITORY_REFUSED;
    repository_result result = find_entry(repository, name, &entry);
    if (result != REPOSITORY_OK) return result;
    result = load_entry(repository, entry, override, warnings);
    if (result == REPOSITORY_OK) log_line(repository, "", entry, "loaded");
    if (result == REPOSITORY_REFUSED) log_failure(repository);
    return result;
}

repository_result repository_load(repository *repository, const char *name,
                                  const json_t *parameters, json_t **answer) {
    *answer = NULL;
    if (!repository->options.explicit_control) return control_is_off();
    json_t *report = json_pack("{s[]}", "warnings"),
           *warnings = json_object_get(report, "warnings");
    if (!report) return because(REPOSITORY_NO_MEMORY, "out of host memory");
    pthread_mutex_lock(&repository->control);
    repository_result result = load_by_name(repository, name, parameters, warnings);
    pthread_mutex_unlock(&repository->control);
    if (!json_array_size(warnings)) json_object_clear(report);
    if (result == REPOSITORY_OK) *answer = json_incref(report);
    json_decref(report);
    return result;
}

static repository_result unload_entry(repository *repository, model_entry *entry) {
    /* First, so that readiness never dips. */
    set_required(repository, entry, false);
    weir_status status = registry_replace(repository, entry, NULL, 0);
    if (status != WEIR_OK) return status == WEIR_CLOSED ? REPOSITORY_CLOSED : REPOSITORY_NO_MEMORY;
    set_state(repository, entry, false, NULL);
    log_line(repository, "", entry, "unloaded");
    return REPOSITORY_OK;
}

repository_result repository_unload(repository *repository, const char *name) {
    if (!repository->options.explicit_control) return control_is_off();
    model_entry *entry;
    pthread_mutex_lock(&repository->control);
    repository_result result = find_entry(repository, name, &entry);
    if (result == REPOSITORY_OK) result = unload_entry(repository, entry);
    pthread_mutex_unlock(&repository->control);
    return result;
}
