/* Prometheus text, under Triton's names where it has one. */
#include <inttypes.h>
#include <string.h>

#include "api/cli/text.h"
#include "api/server/repository/snapshot.h"

enum { NS_PER_US = 1000 };

/* A series of every version. Those of one name are adjacent, and only the first has `help`. */
typedef struct series {
    const char *name, *type, *help, *reason;
    size_t offset; /* Of a uint64_t in weir_batcher_stats. */
    uint64_t divisor;
} series;

#define AT(member) offsetof(weir_batcher_stats, member)
#define DURATION(name, member, help)                                                               \
    { "nv_inference_" name "_duration_us", "counter", help, NULL, AT(member), NS_PER_US }
#define FAILURE(reason, member, help)                                                              \
    { "nv_inference_request_failure", "counter", help, reason, AT(member), 1 }

static const series all_series[] = {
    {"nv_inference_request_success", "counter", "Requests answered", NULL, AT(success.count), 1},
    FAILURE("REJECTED", rejected, "Requests that failed"),
    FAILURE("CANCELED", cancelled, NULL),
    FAILURE("BACKEND", backend_failures, NULL),
    FAILURE("OTHER", invalid, NULL),
    {"nv_inference_count", "counter", "Rows answered", NULL, AT(rows), 1},
    {"nv_inference_exec_count", "counter", "Batches run", NULL, AT(executions), 1},
    DURATION("request", success.ns, "Microseconds from the queue to the answer"),
    DURATION("queue", queue.ns, "Microseconds in the queue"),
    DURATION("compute_input", compute_input.ns, "Microseconds spent joining inputs"),
    DURATION("compute_infer", compute_infer.ns, "Microseconds spent running the model"),
    DURATION("compute_output", compute_output.ns, "Microseconds spent splitting outputs"),
    {"nv_inference_pending_request_count", "gauge", "Requests in the queue", NULL, AT(pending), 1},
};

static void write_heading(FILE *stream, const char *name, const char *type, const char *help) {
    fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_sample(FILE *stream, const char *name, const version_figures *figures,
                         const char *reason, uint64_t value) {
    fprintf(stream, "%s{model=\"", name);
    for (const char *at = figures->name; *at; at++) {
        if (strchr("\\\"\n", *at)) fputc('\\', stream);
        fputc(*at == '\n' ? 'n' : *at, stream);
    }
    if (reason) fprintf(stream, "\",reason=\"%s", reason);
    fprintf(stream, "\",version=\"%" PRId64 "\"} %" PRIu64 "\n", figures->number, value);
}

static void write_series(FILE *stream, const series *series, const snapshot *snapshot) {
    if (series->help) write_heading(stream, series->name, series->type, series->help);
    for (size_t i = 0; i < snapshot->count; i++) {
        const version_figures *figures = &snapshot->versions[i];
        uint64_t value;
        memcpy(&value, (const char *)&figures->tally.totals + series->offset, sizeof value);
        write_sample(stream, series->name, figures, series->reason, value / series->divisor);
    }
}

static void write_model_memory(FILE *stream, const snapshot *snapshot) {
    static const char name[] = "weir_model_memory_bytes";
    write_heading(stream, name, "gauge", "Bytes of weights and arenas, on all devices");
    for (size_t i = 0; i < snapshot->count; i++) {
        size_t bytes = 0;
        for (int slot = 0; slot < DEVICE_SLOTS; slot++) bytes += snapshot->versions[i].bytes[slot];
        write_sample(stream, name, &snapshot->versions[i], NULL, bytes);
    }
}

static void write_pools(FILE *stream, repository *repository) {
    bool used[DEVICE_SLOTS];
    pthread_mutex_lock(&repository->lock);
    memcpy(used, repository->uses_device, sizeof used);
    pthread_mutex_unlock(&repository->lock);
    used[0] = true; /* Requests pass through the host's pool. */
    for (int reserved = 0; reserved < 2; reserved++) {
        const char *name = reserved ? "weir_memory_reserved_bytes" : "weir_memory_used_bytes";
        write_heading(stream, name, "gauge",
                      reserved ? "Bytes that a device's pool holds" : "Bytes in use in that pool");
        for (int slot = 0; slot < DEVICE_SLOTS; slot++) {
            weir_device device = device_at(slot);
            weir_memory_stats pool = {.struct_size = sizeof pool};
            if (!used[slot] || weir_engine_memory(repository->options.engine, device, &pool)) {
                continue;
            }
            fprintf(stream, "%s{device=\"%s\"} %zu\n", name, devices_phrase(&device, 1).text,
                    reserved ? pool.reserved_bytes : pool.used_bytes);
        }
    }
}

bool repository_write_metrics(repository *repository, FILE *stream) {
    snapshot snapshot;
    bool ok = snapshot_take(repository, NULL, NULL, &snapshot) == REPOSITORY_OK;
    if (ok) {
        for (size_t i = 0; i < sizeof all_series / sizeof *all_series; i++) {
            write_series(stream, &all_series[i], &snapshot);
        }
        write_model_memory(stream, &snapshot);
        write_pools(stream, repository);
    }
    snapshot_free(&snapshot);
    return ok && !ferror(stream);
}
