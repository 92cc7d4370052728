#include "api/batcher/batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/model/stage_tasks.h"
#include "engine/tensor.h"

#define OUTPUT_ALIGNMENT 16

void batch_init(batch *batch, weir_engine *engine, const batch_layout *layout) {
    *batch = (struct batch){.engine = engine, .layout = layout};
    list_init(&batch->requests);
}

/* Of the axes from `first` on. */
static size_t bytes_from(const weir_shape *shape, int first) {
    size_t bytes = weir_dtype_size(shape->dtype);
    for (int axis = first; axis < shape->rank; axis++) bytes *= (size_t)shape->dims[axis];
    return bytes;
}

/* Copies between a request's own elements and their corner of its rows in the batch. */
static void copy_corner(char *to, const char *from, const weir_shape *own, const weir_shape *whole,
                        bool to_batch) {
    int outer = own->rank - 1; /* The axes before this one are walked; the rest are contiguous. */
    while (outer > 0 && own->dims[outer] == whole->dims[outer]) outer--;
    size_t piece = bytes_from(own, MAX(outer, 0)), total = bytes_from(own, 0);
    for (size_t done = 0; done < total; done += piece) {
        size_t offset = 0, index = done / piece;
        for (int axis = outer - 1; axis >= 0; axis--) {
            offset += index % (size_t)own->dims[axis] * bytes_from(whole, axis + 1);
            index /= (size_t)own->dims[axis];
        }
        memcpy(to + (to_batch ? offset : done), from + (to_batch ? done : offset), piece);
    }
}

static void fill(char *data, size_t bytes, const void *element, size_t size) {
    memcpy(data, element, size);
    for (size_t done = size; done < bytes; done *= 2) {
        memcpy(data + done, data, MIN(done, bytes - done));
    }
}

static weir_status gather(batch *batch, size_t index) {
    const port_layout *port = &batch->layout->inputs[index];
    const request *first = REQUEST_OF(batch->requests.next);
    weir_shape whole =
        layout_resize(batch->layout, port, &first->shapes[index], batch->rows, batch->length);
    weir_input *input = &batch->inputs[index];
    input->name = batch->layout->info->inputs[index].name;
    TRY(weir_tensor_create(batch->engine, &whole, &input->tensor));
    char *place = var_data(input->tensor->var);
    size_t share = bytes_from(&whole, batch->layout->max_rows ? 1 : 0); /* Of one row. */
    if (!share) return WEIR_OK;
    LIST_FOR_EACH (link, &batch->requests) {
        const request *each = REQUEST_OF(link);
        size_t bytes = share * (size_t)each->rows;
        if (port->padded_axes && each->length < batch->length) {
            fill(place, bytes, port->padding, weir_dtype_size(whole.dtype));
        }
        if (each->data[index]) {
            copy_corner(place, each->data[index], &each->shapes[index], &whole, true);
        } else {
            memset(place, 0, bytes);
        }
        place += bytes;
    }
    return WEIR_OK;
}

weir_status batch_submit(batch *batch, weir_model *model, const weir_run_options *options) {
    const weir_model_info *info = batch->layout->info;
    batch->times.began = clock_now();
    batch->count = 0;
    batch->rows = batch->length = 0;
    LIST_FOR_EACH (link, &batch->requests) {
        batch->count++;
        batch->rows += REQUEST_OF(link)->rows;
        batch->length = MAX(batch->length, REQUEST_OF(link)->length);
    }
    LIST_FOR_EACH (link, &batch->requests) {
        REQUEST_OF(link)->response.batch_size = (size_t)batch->rows;
    }
    batch->inputs = calloc(1, (info->input_count + 1) * sizeof(weir_input) +
                                  info->output_count * sizeof(weir_tensor *));
    if (!batch->inputs) return fail_no_memory();
    batch->outputs = (weir_tensor **)(batch->inputs + info->input_count);
    for (size_t i = 0; i < info->input_count; i++) TRY(gather(batch, i));
    batch->times.gathered = clock_now();
    return weir_model_submit_with(model, batch->inputs, info->input_count, options, batch->outputs,
                                  info->output_count);
}

static weir_status check_output(const batch *batch, size_t index) {
    const weir_shape *shape = &batch->outputs[index]->shape;
    const char *name = batch->layout->info->outputs[index].name;
    int64_t rows = shape->rank ? shape->dims[0] : 0;
    if (batch->layout->max_rows && rows != batch->rows) {
        return fail(WEIR_FAILED,
                    "output \"%s\" has %" PRId64 " rows for a batch of %" PRId64
                    ", so it cannot be shared out; run this model with a largest batch of 0",
                    name, rows, batch->rows);
    }
    for (int axis = 1; axis < shape->rank; axis++) {
        bool is_padded = axis_is_padded(&batch->layout->outputs[index], axis);
        if (!is_padded || shape->dims[axis] == batch->length) continue;
        return fail(WEIR_FAILED,
                    "axis %d of output \"%s\" is %" PRId64 " for a length of %" PRId64
                    ", so its padding cannot be trimmed",
                    axis, name, shape->dims[axis], batch->length);
    }
    return WEIR_OK;
}

static weir_shape own_shape(const batch *batch, const request *request, size_t index) {
    return layout_resize(batch->layout, &batch->layout->outputs[index],
                         &batch->outputs[index]->shape, request->rows, request->length);
}

/* A copy, so that a slow reader pins no batch, and the response outlasts the engine. */
static weir_status scatter(const batch *batch, request *request, int64_t first_row) {
    const weir_port *ports = batch->layout->info->outputs;
    size_t start = round_up(request->wanted_count * sizeof(weir_host_data) + 1, OUTPUT_ALIGNMENT);
    size_t total = start;
    for (size_t i = 0; i < request->wanted_count; i++) {
        size_t index = request->wanted[i];
        weir_shape own = own_shape(batch, request, index);
        total += round_up(bytes_from(&own, 0) + strlen(ports[index].name) + 1, OUTPUT_ALIGNMENT);
    }
    request->outputs = malloc(total);
    if (!request->outputs) return fail_no_memory();

    char *place = (char *)request->outputs + start;
    for (size_t i = 0; i < request->wanted_count; i++) {
        size_t index = request->wanted[i];
        const weir_tensor *tensor = batch->outputs[index];
        weir_shape own = own_shape(batch, request, index);
        size_t bytes = bytes_from(&own, 0), name_size = strlen(ports[index].name) + 1;
        if (bytes) {
            size_t skipped = (size_t)first_row * bytes_from(&tensor->shape, 1);
            const char *whole = (char *)var_data(tensor->var) + tensor_byte_offset(tensor);
            copy_corner(place, whole + skipped, &own, &tensor->shape, false);
        }
        const char *name = memcpy(place + bytes, ports[index].name, name_size);
        request->outputs[i] = (weir_host_data){name, own, place, bytes};
        place += round_up(bytes + name_size, OUTPUT_ALIGNMENT);
    }
    request->response.outputs = request->outputs;
    request->response.output_count = request->wanted_count;
    return WEIR_OK;
}

weir_status batch_finish(batch *batch) {
    for (size_t i = 0; i < batch->layout->info->output_count; i++) {
        TRY(weir_var_wait(batch->outputs[i]->var));
        TRY(check_output(batch, i));
    }
    batch->times.computed = clock_now();
    int64_t first_row = 0;
    LIST_FOR_EACH (link, &batch->requests) {
        request *each = REQUEST_OF(link);
        weir_status status = scatter(batch, each, first_row);
        if (status != WEIR_OK) request_fail(each, status);
        first_row += each->rows;
    }
    batch->times.scattered = clock_now();
    return WEIR_OK;
}

void batch_clear(batch *batch) {
    if (!batch->inputs) return;
    const weir_model_info *info = batch->layout->info;
    for (size_t i = 0; i < info->input_count; i++) weir_tensor_release(batch->inputs[i].tensor);
    tensors_release(batch->outputs, info->output_count);
    free(batch->inputs);
    batch->inputs = NULL;
}
