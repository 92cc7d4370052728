#include "api/fit/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/data/column.h"
#include "api/model/ports.h"
#include "api/train/trainer.h"

typedef struct row_text {
    char text[24 * WEIR_MAX_RANK];
} row_text;

static row_text describe_row(const weir_shape *shape) {
    row_text out = {"one number"};
    for (int axis = 1, end = 0; axis < shape->rank; axis++) {
        char size[24] = "?";
        if (shape->dims[axis] >= 0) snprintf(size, sizeof size, "%" PRId64, shape->dims[axis]);
        end +=
            snprintf(out.text + end, sizeof out.text - (size_t)end, "%s%s", end ? "x" : "", size);
    }
    return out;
}

/* The sizes after axis 0 that are not 1, as a shape. */
static weir_shape long_axes(const weir_shape *shape) {
    weir_shape out = {0};
    for (int axis = 1; axis < shape->rank; axis++) {
        if (shape->dims[axis] != 1) out.dims[out.rank++] = shape->dims[axis];
    }
    return out;
}

/* Lines the axes up from the last. One that either side lacks must have the size 1. */
static bool align(const weir_shape *given, bool skips_ones, weir_shape *wanted) {
    int from = given->rank - 1;
    for (int to = wanted->rank - 1; to > 0; to--) {
        if (skips_ones && wanted->dims[to] == 1) continue;
        while (skips_ones && from > 0 && given->dims[from] == 1) from--;
        int64_t size = from > 0 ? given->dims[from--] : 1;
        if (wanted->dims[to] >= 0 && wanted->dims[to] != size) return false;
        wanted->dims[to] = size;
    }
    while (from > 0 && given->dims[from] == 1) from--;
    return from == 0;
}

/* Between two shapes of several axes, equal counts usually mean channels in another place. */
static bool reshape(const weir_data *data, weir_shape *wanted) {
    if (long_axes(&data->header.shape).rank > 1 && long_axes(wanted).rank > 1) return false;
    int64_t left = data_row_elements(data), *unknown = NULL;
    for (int axis = 1; axis < wanted->rank; axis++) {
        int64_t *size = &wanted->dims[axis];
        if (*size < 0 ? unknown != NULL : *size == 0 || left % *size) return false;
        if (*size < 0) unknown = size;
        if (*size > 0) left /= *size;
    }
    if (unknown) *unknown = left;
    return unknown || left == 1;
}

static weir_status fit_shape(const weir_data *data, const weir_port *port, const weir_shape *asked,
                             weir_shape *out) {
    const weir_shape *given = &data->header.shape, *wanted = asked ? asked : &port->shape;
    if (wanted->rank < 1 || wanted->rank > WEIR_MAX_RANK) {
        return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" has no axis for the rows", port->name);
    }
    for (int attempt = 0; attempt < 3; attempt++) {
        *out = *wanted;
        out->dtype = port->shape.dtype;
        if (attempt < 2 ? align(given, attempt == 1, out) : reshape(data, out)) return WEIR_OK;
    }
    bool has_channels_last = given->rank == 4 && wanted->rank == 4 &&
                             given->dims[3] == wanted->dims[1] && given->dims[1] != given->dims[3];
    return fail(WEIR_INVALID_ARGUMENT, "%s: its rows are %s, but those of input \"%s\" are %s%s",
                data->name, describe_row(given).text, port->name, describe_row(wanted).text,
                has_channels_last ? "; put the channels first, with array.transpose(0, 3, 1, 2)"
                                  : "");
}

static weir_status find_input(const weir_model_info *ports, const weir_fit_input *input,
                              size_t *out) {
    if (!input->data) return fail(WEIR_INVALID_ARGUMENT, "an input has no data");
    if (!input->name) {
        *out = 0;
        if (ports->input_count == 1) return WEIR_OK;
        return fail(WEIR_INVALID_ARGUMENT, "the model has %zu inputs, so say which of them %s is",
                    ports->input_count, input->data->name);
    }
    for (*out = 0; *out < ports->input_count; ++*out) {
        if (strcmp(ports->inputs[*out].name, input->name) == 0) return WEIR_OK;
    }
    return ports_refuse_unknown_input(ports, input->name);
}

static weir_status bind_input(fit_feed *feed, const weir_model_info *ports,
                              const weir_fit_input *input, const weir_data *labels,
                              bool scales_bytes) {
    size_t index;
    TRY(find_input(ports, input, &index));
    const weir_port *port = &ports->inputs[index];
    weir_column *column = &feed->columns[index];
    if (column->data) return fail(WEIR_INVALID_ARGUMENT, "input \"%s\" is given twice", port->name);
    if (input->data->header.row_count != labels->header.row_count) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the files differ in length: %s has %" PRId64 " rows, but %s has %" PRId64,
                    input->data->name, input->data->header.row_count, labels->name,
                    labels->header.row_count);
    }
    *column = (weir_column){input->data, .scales_bytes = scales_bytes};
    feed->inputs[index].name = port->name;
    TRY(fit_shape(input->data, port, input->shape, &column->shape));
    return column_resolve(column);
}

/* 0 if the output's sizes do not tell. The trainer then finds a bad label, but not its row. */
static int64_t count_classes(const weir_shape *output, const weir_data *labels) {
    int64_t logits = 1, each = data_row_elements(labels);
    for (int axis = 1; axis < output->rank; axis++) {
        if (output->dims[axis] < 0) return 0;
        logits *= output->dims[axis];
    }
    return logits % each == 0 && logits > each ? logits / each : 0;
}

static weir_status bind_labels(weir_column *column, const weir_trainer_info *info,
                               weir_data *labels) {
    bool classifies = info->loss == WEIR_LOSS_CROSS_ENTROPY;
    *column = (weir_column){labels, .shape.dtype = classifies ? WEIR_INT64 : WEIR_FLOAT32};
    if (classifies) column->classes = count_classes(&info->output.shape, labels);
    TRY(column_resolve(column));
    return classifies ? column_check_rows(column) : WEIR_OK;
}

weir_status feed_bind(fit_feed *feed, const weir_trainer *trainer, const weir_dataset *dataset,
                      bool scales_bytes, region *memory) {
    const weir_model_info *ports = &trainer->ports;
    if (!dataset->labels || (dataset->input_count && !dataset->inputs)) {
        return fail(WEIR_INVALID_ARGUMENT, "a dataset needs inputs and labels");
    }
    feed->input_count = ports->input_count;
    feed->rows = (uint64_t)dataset->labels->header.row_count;
    feed->columns = REGION_NEW(memory, weir_column, feed->input_count + 1);
    feed->inputs = REGION_NEW(memory, weir_input, feed->input_count);
    if (!feed->columns || !feed->inputs) return fail_no_memory();
    for (size_t i = 0; i < dataset->input_count; i++) {
        TRY(bind_input(feed, ports, &dataset->inputs[i], dataset->labels, scales_bytes));
    }
    for (size_t i = 0; i < feed->input_count; i++) {
        if (!feed->columns[i].data) return ports_refuse_missing_input(ports, i);
    }
    return bind_labels(&feed->columns[feed->input_count], &trainer->info, dataset->labels);
}

static weir_status check_share(const weir_trainer *trainer, int64_t rows) {
    for (size_t i = 0; rows && i < trainer->ports.input_count; i++) {
        const weir_port *port = &trainer->ports.inputs[i];
        if (port->shape.dims[0] < 0 || port->shape.dims[0] == rows) continue;
        return fail(WEIR_INVALID_ARGUMENT,
                    "input \"%s\" takes exactly %" PRId64 " rows on each device, not %" PRId64,
                    port->name, port->shape.dims[0], rows);
    }
    return rows ? trainable_check_rows(trainer->model, rows) : WEIR_OK;
}

static weir_status check_batch(const weir_trainer *trainer, uint64_t rows, const char *name) {
    const weir_communicator_info *ranks = weir_communicator_get_info(trainer->info.communicator);
    int count = ranks ? ranks->rank_count : 1;
    weir_status status = check_share(trainer, (int64_t)rows / count);
    if (status == WEIR_OK) status = check_share(trainer, ceil_div((int64_t)rows, count));
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "%s of %" PRIu64 " rows", name, rows);
}

weir_status feed_check_batches(const fit_feed *feed, const weir_trainer *trainer,
                               uint64_t batch_size, bool drops_last) {
    if (batch_size <= feed->rows) TRY(check_batch(trainer, batch_size, "a batch"));
    return drops_last ? WEIR_OK : check_batch(trainer, feed->rows % batch_size, "the last batch");
}

weir_status feed_start(fit_feed *feed, const weir_trainer *trainer, weir_loader_options options) {
    options.struct_size = sizeof options;
    options.columns = feed->columns;
    options.column_count = feed->input_count + 1;
    options.device = trainer->replicas[0].device;
    weir_loader_release(feed->loader);
    return weir_loader_create(trainer->engine, &options, &feed->loader);
}

weir_status feed_next(fit_feed *feed, weir_batch *batch) {
    const weir_loader_batch *loaded;
    TRY(weir_loader_next(feed->loader, &loaded));
    for (size_t i = 0; i < feed->input_count; i++) feed->inputs[i].tensor = loaded->tensors[i];
    batch->inputs = feed->inputs;
    batch->input_count = feed->input_count;
    batch->labels = loaded->tensors[feed->input_count];
    batch->first_row = loaded->first_row;
    return WEIR_OK;
}
