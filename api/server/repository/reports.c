/* Metadata, configuration, statistics and the index. json_pack fails, and releases the rest, if any
 * "o" is NULL, so a lack of memory is checked once, at the top. */
#include <inttypes.h>
#include <string.h>

#include "api/server/repository/fields.h"
#include "api/server/repository/messages.h"
#include "api/server/repository/snapshot.h"

/* Takes `item` over. On failure the array is released and becomes NULL. */
static void append(json_t **array, json_t *item) {
    if (json_array_append_new(*array, item) == 0) return;
    json_decref(*array);
    *array = NULL;
}

static json_t *version_string(int64_t number) {
    return json_sprintf("%" PRId64, number);
}

static json_t *describe_ports(const port_set *set) {
    json_t *ports = json_array();
    for (const served_port *port = set->ports; port < set->ports + set->count; port++) {
        append(&ports,
               json_pack("{ss ss so}", "name", port->name, "datatype",
                         datatype_name(port->shape.dtype), "shape", sizes_array(&port->shape, 0)));
    }
    return ports;
}

static void append_versions(json_t **versions, const version_record *record) {
    if (!record) return;
    append_versions(versions, record->lower);
    if (record->serving) append(versions, version_string(record->number));
}

json_t *served_metadata(served_model *model) {
    json_t *versions = json_array();
    pthread_mutex_lock(&model->repository->lock);
    append_versions(&versions, model->record->entry->highest);
    pthread_mutex_unlock(&model->repository->lock);
    return json_pack("{ss so ss so so}", "name", model->info.name, "versions", versions, "platform",
                     field_text(model->config, "platform"), "inputs",
                     describe_ports(&model->inputs), "outputs", describe_ports(&model->outputs));
}

json_t *served_config(const served_model *model) {
    return json_deep_copy(model->config);
}

/* JSON integers are signed here, and clients refuse a negative one. */
static json_int_t whole(uint64_t value) {
    return (json_int_t)(value & INT64_MAX);
}

static json_t *describe_duration(weir_duration duration) {
    return json_pack("{sI sI}", "count", whole(duration.count), "ns", whole(duration.ns));
}

static json_t *describe_requests(const weir_batcher_stats *totals) {
    const weir_duration none = {0};
    return json_pack("{so so so so so so so so}", "success", describe_duration(totals->success),
                     "fail", describe_duration(totals->failure), "queue",
                     describe_duration(totals->queue), "compute_input",
                     describe_duration(totals->compute_input), "compute_infer",
                     describe_duration(totals->compute_infer), "compute_output",
                     describe_duration(totals->compute_output), "cache_hit",
                     describe_duration(none), "cache_miss", describe_duration(none));
}

static json_t *describe_batches(const tally *tally) {
    json_t *batches = json_array();
    for (size_t i = 0; i < tally->size_count; i++) {
        const weir_batch_stats *size = &tally->sizes[i];
        if (!size->count) continue;
        weir_duration input = {size->count, size->compute_input_ns};
        weir_duration infer = {size->count, size->compute_infer_ns};
        weir_duration output = {size->count, size->compute_output_ns};
        append(&batches,
               json_pack("{sI so so so}", "batch_size", whole(size->batch_size), "compute_input",
                         describe_duration(input), "compute_infer", describe_duration(infer),
                         "compute_output", describe_duration(output)));
    }
    return batches;
}

static json_t *describe_memory(const version_figures *figures) {
    json_t *usage = json_array();
    for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
        if (!figures->bytes[slot]) continue;
        append(&usage, json_pack("{ss si sI}", "type", slot ? "GPU" : "CPU", "id",
                                 device_at(slot).index, "byte_size", whole(figures->bytes[slot])));
    }
    return usage;
}

static json_t *describe_version(const version_figures *figures) {
    const weir_batcher_stats *totals = &figures->tally.totals;
    return json_pack("{ss so sI sI sI so so so}", "name", figures->name, "version",
                     version_string(figures->number), "last_inference",
                     whole(totals->last_inference_ms), "inference_count", whole(totals->rows),
                     "execution_count", whole(totals->executions), "inference_stats",
                     describe_requests(totals), "batch_stats", describe_batches(&figures->tally),
                     "memory_usage", describe_memory(figures));
}

static repository_result made(const json_t *report) {
    return report ? REPOSITORY_OK : because(REPOSITORY_NO_MEMORY, "out of host memory");
}

repository_result repository_statistics(repository *repository, const char *name,
                                        const char *version, json_t **out) {
    *out = NULL;
    snapshot snapshot;
    repository_result result = snapshot_take(repository, name, version, &snapshot);
    if (result == REPOSITORY_OK) {
        json_t *versions = json_array();
        for (size_t i = 0; i < snapshot.count; i++) {
            const version_figures *figures = &snapshot.versions[i];
            if (figures->serving) append(&versions, describe_version(figures));
        }
        *out = json_pack("{so}", "model_stats", versions);
        result = made(*out);
    }
    snapshot_free(&snapshot);
    return result;
}

/* Beside a version that serves, a reason says why the last reload failed. */
static void index_versions(json_t **index, const version_record *record) {
    if (!record) return;
    index_versions(index, record->lower);
    if (!record->serving) return;
    const char *reason = record->entry->reason;
    append(index, json_pack("{ss so ss so}", "name", record->entry->name, "version",
                            version_string(record->number), "state", "READY", "reason",
                            string_from_bytes(reason ? reason : "")));
}

static void index_model(json_t **index, const char *name, const model_entry *entry,
                        bool lists_absence) {
    size_t before = json_array_size(*index);
    if (entry) index_versions(index, entry->highest);
    if (!lists_absence || json_array_size(*index) > before) return;
    bool loading = entry && entry->loading;
    const char *reason = entry && entry->reason ? entry->reason : loading ? "" : "unloaded";
    append(index,
           json_pack("{so ss so}", "name", string_from_bytes(name), "state",
                     loading ? "LOADING" : "UNAVAILABLE", "reason", string_from_bytes(reason)));
}

/* Merges two sorted lists. A model whose folder has gone is listed while it serves or is needed. */
static json_t *merge_index(const repository *repository, const listing *folders, bool only_ready) {
    json_t *index = json_array();
    for (size_t known = 0, found = 0; known < repository->entry_count || found < folders->count;) {
        int order = known == repository->entry_count ? 1
                    : found == folders->count
                        ? -1
                        : strcmp(repository->entries[known]->name, listing_name(folders, found));
        const model_entry *entry = order <= 0 ? repository->entries[known++] : NULL;
        const char *name = order >= 0 ? listing_name(folders, found++) : entry->name;
        bool exists = order >= 0 || entry->required || !repository->options.path;
        index_model(&index, name, entry, exists && !only_ready);
    }
    return index;
}

repository_result repository_index(repository *repository, bool only_ready, json_t **out) {
    *out = NULL;
    listing folders = {0};
    const char *root = repository->options.path;
    if (root && !only_ready && listing_read_folders(root, &folders) != WEIR_OK) {
        return REPOSITORY_REFUSED;
    }
    pthread_mutex_lock(&repository->lock);
    *out = merge_index(repository, &folders, only_ready);
    pthread_mutex_unlock(&repository->lock);
    listing_free(&folders);
    return made(*out);
}
