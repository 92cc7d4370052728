/* Each batch has tensors of its own from the pool, so nothing ever waits for a buffer. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/data/column.h"
#include "api/data/order.h"
#include "engine/base/region.h"
#include "engine/base/util.h"
#include "engine/engine.h"
#include "engine/tensor.h"

/* The ring also has the batch that is lent. */
enum { BATCHES_AHEAD = 2, RING = BATCHES_AHEAD + 1 };

typedef struct loaded_batch {
    weir_loader_batch view;
    weir_tensor **tensors;
} loaded_batch;

struct weir_loader {
    weir_engine *engine;
    region memory;
    weir_loader_options options; /* With columns of its own, which are resolved. */
    uint64_t rows, epoch_batches;
    weir_var *alive;  /* Keeps the engine's handle valid, as any variable does. */
    atomic_int users; /* The caller's handle, and each task. */
    loaded_batch ring[RING];
    uint64_t next, queued; /* Batches are numbered through all epochs. */
};

typedef struct gathering {
    weir_loader *loader;
    uint64_t epoch, first_place;
    int64_t rows;
    weir_var *vars[];
} gathering;

uint64_t weir_loader_batch_count(uint64_t rows, uint64_t batch_size, int drops_last) {
    return batch_size ? rows / batch_size + (!drops_last && rows % batch_size) : 0;
}

static void drop(weir_loader *loader) {
    if (atomic_fetch_sub(&loader->users, 1) > 1) return;
    for (size_t i = 0; i < loader->options.column_count; i++) {
        weir_data_release(loader->options.columns[i].data);
    }
    region_free(&loader->memory);
    free(loader);
}

static weir_status gather(weir_task_context *task, void *user) {
    (void)task;
    const gathering *job = user;
    const weir_loader *loader = job->loader;
    const weir_loader_options *options = &loader->options;
    if (!job->rows) return WEIR_OK;
    int64_t *rows = malloc((size_t)job->rows * sizeof *rows);
    if (!rows) return fail_no_memory();
    for (int64_t i = 0; i < job->rows; i++) {
        uint64_t place = job->first_place + (uint64_t)i;
        if (options->shuffles) place = shuffled_row(options->seed, job->epoch, loader->rows, place);
        rows[i] = (int64_t)place;
    }
    weir_status status = WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < options->column_count; i++) {
        status = column_gather(&options->columns[i], rows, job->rows, var_data(job->vars[i]));
    }
    free(rows);
    return status;
}

static void end_gathering(void *user, weir_status status) {
    (void)status;
    gathering *job = user;
    drop(job->loader);
    free(job);
}

static void empty(const weir_loader *loader, const loaded_batch *batch) {
    for (size_t i = 0; batch->tensors && i < loader->options.column_count; i++) {
        weir_tensor_release(batch->tensors[i]);
        batch->tensors[i] = NULL;
    }
}

static weir_loader_batch locate(const weir_loader *loader, uint64_t number) {
    const weir_loader_options *options = &loader->options;
    uint64_t index = number % loader->epoch_batches;
    uint64_t all = MIN(options->batch_size, loader->rows - index * options->batch_size);
    uint64_t process = (uint64_t)options->process, count = (uint64_t)options->process_count;
    return (weir_loader_batch){.epoch = number / loader->epoch_batches,
                               .index = index,
                               .first_row = all / count * process + MIN(process, all % count),
                               .rows = all / count + (process < all % count)};
}

static weir_status push_gathering(weir_loader *loader, const loaded_batch *batch) {
    size_t count = loader->options.column_count;
    gathering *job = malloc(sizeof *job + count * sizeof(weir_var *));
    if (!job) return fail_no_memory();
    *job = (gathering){loader, batch->view.epoch,
                       batch->view.index * loader->options.batch_size + batch->view.first_row,
                       (int64_t)batch->view.rows};
    for (size_t i = 0; i < count; i++) job->vars[i] = weir_tensor_var(batch->tensors[i]);
    loader->users++;
    weir_task task = {sizeof task,
                      gather,
                      job,
                      .writes = job->vars,
                      .write_count = count,
                      .name = "loading a batch",
                      .lane = WEIR_LANE_BLOCKING,
                      .cleanup = end_gathering};
    weir_status status = weir_push(loader->engine, &task);
    if (status == WEIR_OK) return WEIR_OK;
    loader->users--;
    free(job);
    return status;
}

static weir_status queue_until(weir_loader *loader, uint64_t end) {
    const weir_loader_options *options = &loader->options;
    for (; loader->queued != end; loader->queued++) {
        loaded_batch *batch = &loader->ring[(loader->queued - options->first_batch) % RING];
        empty(loader, batch);
        batch->view = locate(loader, loader->queued);
        batch->view.tensors = batch->tensors;
        for (size_t i = 0; i < options->column_count; i++) {
            weir_shape shape = options->columns[i].shape;
            shape.dims[0] = (int64_t)batch->view.rows;
            TRY(tensor_create_pending(loader->engine, options->device,
                                      options->device.kind != WEIR_CPU, &shape,
                                      &batch->tensors[i]));
        }
        TRY(push_gathering(loader, batch));
    }
    return WEIR_OK;
}

static weir_status adopt_columns(weir_loader *loader, const weir_loader_options *given) {
    if (!given->columns || !given->column_count) {
        return fail(WEIR_INVALID_ARGUMENT, "a loader needs a column");
    }
    weir_column *columns = REGION_NEW(&loader->memory, weir_column, given->column_count);
    if (!columns) return fail_no_memory();
    loader->options.columns = columns;
    for (size_t i = 0; i < given->column_count; i++) {
        columns[i] = given->columns[i];
        TRY(column_resolve(&columns[i]));
        weir_data *data = columns[i].data, *first = columns[0].data;
        if (data->header.row_count != first->header.row_count) {
            return fail(WEIR_INVALID_ARGUMENT,
                        "the files differ in length: %s has %" PRId64 " rows, but %s has %" PRId64,
                        first->name, first->header.row_count, data->name, data->header.row_count);
        }
        data->users++;
        loader->options.column_count++;
    }
    loader->rows = (uint64_t)columns[0].data->header.row_count;
    return WEIR_OK;
}

static weir_status begin(weir_loader *loader, const weir_loader_options *given) {
    TRY(adopt_columns(loader, given));
    if (!given->batch_size) return fail(WEIR_INVALID_ARGUMENT, "the batch size is 0");
    if (given->process < 0 || given->process >= given->process_count) {
        return fail(WEIR_INVALID_ARGUMENT, "there is no process %d among %d", given->process,
                    given->process_count);
    }
    loader->epoch_batches =
        weir_loader_batch_count(loader->rows, given->batch_size, given->drops_last);
    if (!loader->epoch_batches) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "%" PRIu64 " rows do not fill a batch of %" PRIu64 ", so all would be dropped",
                    loader->rows, given->batch_size);
    }
    for (int i = 0; i < RING; i++) {
        loader->ring[i].tensors = REGION_NEW(&loader->memory, weir_tensor *, given->column_count);
        if (!loader->ring[i].tensors) return fail_no_memory();
    }
    TRY(engine_open_device(loader->engine, given->device));
    TRY(weir_var_create(loader->engine, &loader->alive));
    return queue_until(loader, loader->next + BATCHES_AHEAD);
}

weir_status weir_loader_create(weir_engine *engine, const weir_loader_options *options,
                               weir_loader **out) {
    if (out) *out = NULL;
    if (!engine || !options || !out) return fail_null_argument();
    weir_loader_options given;
    TRY(struct_import(&given, sizeof given, options, sizeof(size_t), "weir_loader_options"));
    if (!given.process_count) given.process_count = 1;
    TRY(engine_enter(engine));
    weir_loader *loader = malloc(sizeof *loader);
    weir_status status = loader ? WEIR_OK : fail_no_memory();
    if (loader) {
        *loader = (weir_loader){engine, .options = given, .users = 1, .next = given.first_batch,
                                .queued = given.first_batch};
        loader->options.column_count = 0;
        status = begin(loader, &given);
    }
    if (status == WEIR_OK) {
        *out = loader;
    } else {
        weir_loader_release(loader);
    }
    engine_leave(engine); /* NOLINT(clang-analyzer-unix.Malloc): the last user frees it. */
    return status;
}

weir_status weir_loader_next(weir_loader *loader, const weir_loader_batch **out) {
    if (!loader || !out) return fail_null_argument();
    TRY(engine_enter(loader->engine));
    weir_status status = queue_until(loader, loader->next + RING);
    if (status == WEIR_OK) {
        *out = &loader->ring[(loader->next++ - loader->options.first_batch) % RING].view;
    }
    engine_leave(loader->engine);
    return status;
}

void weir_loader_release(weir_loader *loader) {
    if (!loader || engine_is_inherited(loader->engine)) return;
    for (int i = 0; i < RING; i++) empty(loader, &loader->ring[i]);
    weir_var_release(loader->alive);
    drop(loader);
}
