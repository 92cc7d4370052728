/* The dynamic batcher. Its answers come by mail. */
#include "api/python/native/binding.h"

#define BATCHER_CAPSULE "weir.batcher"

static void destroy_batcher(PyObject *capsule) {
    weir_batcher_release(PyCapsule_GetPointer(capsule, BATCHER_CAPSULE));
}

static int to_batcher(PyObject *capsule, void *batcher) {
    return (*(weir_batcher **)batcher = PyCapsule_GetPointer(capsule, BATCHER_CAPSULE)) != NULL;
}

static int to_int(PyObject *number, void *out) {
    return PyArg_Parse(number, "i", out);
}

static int to_int64(PyObject *number, void *out) {
    return PyArg_Parse(number, "L", out);
}

static int to_padded_axis(PyObject *triple, void *axis) {
    weir_padded_axis *out = axis;
    return PyArg_Parse(triple, "(O&id)", to_text, &out->name, &out->axis, &out->value);
}

/* The elements are lent by their bytes object. */
static int to_host_data(PyObject *pair, void *data) {
    weir_host_data *out = data;
    Py_ssize_t size;
    if (!PyArg_Parse(pair, "(O&(O&y#))", to_text, &out->name, to_shape, &out->shape, &out->data,
                     &size)) {
        return 0;
    }
    out->bytes = (size_t)size;
    return 1;
}

static PyObject *create(PyObject *model_list, const weir_batcher_options *options) {
    weir_model **models = array_of(model_list, sizeof(weir_model *), to_model);
    if (!models) return NULL;
    size_t count = (size_t)PyTuple_Size(model_list);
    weir_batcher *batcher;
    weir_status status;
    WITHOUT_GIL(status = weir_batcher_create(models, count, options, &batcher));
    PyMem_Free((void *)models);
    if (!succeeded(status)) return NULL;
    PyObject *capsule = PyCapsule_New(batcher, BATCHER_CAPSULE, destroy_batcher);
    if (!capsule) weir_batcher_release(batcher);
    return capsule;
}

static PyObject *batcher_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher_options options = {.struct_size = sizeof options};
    PyObject *models, *sizes, *padding, *buckets, *capsule = NULL;
    int delays;
    if (!PyArg_ParseTuple(
            arguments, "OiOO&iiO&pO&O&iOO", &models, &options.max_batch_size, &sizes, to_uint64,
            &options.queue_delay_us, &options.priority_levels, &options.default_priority, to_uint64,
            &options.default_timeout_us, &delays, to_uint64, &options.max_queue_size, to_uint64,
            &options.max_queue_bytes, &options.batches_in_flight, &padding, &buckets)) {
        return NULL;
    }
    options.timeout_action = delays ? WEIR_TIMEOUT_DELAY : WEIR_TIMEOUT_REJECT;
    options.preferred_sizes = array_of(sizes, sizeof(int), to_int);
    if (options.preferred_sizes) {
        options.padding = array_of(padding, sizeof(weir_padded_axis), to_padded_axis);
    }
    if (options.padding) options.buckets = array_of(buckets, sizeof(int64_t), to_int64);
    if (options.buckets) {
        options.preferred_size_count = (size_t)PyTuple_Size(sizes);
        options.padding_count = (size_t)PyTuple_Size(padding);
        options.bucket_count = (size_t)PyTuple_Size(buckets);
        capsule = create(models, &options);
    }
    PyMem_Free((void *)options.preferred_sizes);
    PyMem_Free((void *)options.padding);
    PyMem_Free((void *)options.buckets);
    return capsule;
}

/* The recipient must hold `inputs`, whose bytes are lent until the answer. */
static PyObject *batcher_submit(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher *batcher;
    weir_request request = {.struct_size = sizeof request, .done = post_response};
    PyObject *inputs, *outputs, *recipient, *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O&OOO&O&O", to_batcher, &batcher, &inputs, &outputs,
                          to_uint64, &request.priority, to_uint64, &request.timeout_us,
                          &recipient)) {
        return NULL;
    }
    request.inputs = array_of(inputs, sizeof(weir_host_data), to_host_data);
    if (request.inputs) request.outputs = array_of(outputs, sizeof(char *), to_text);
    if (request.outputs) request.user = letter_to(recipient);
    if (request.user) {
        request.input_count = (size_t)PyTuple_Size(inputs);
        request.output_count = (size_t)PyTuple_Size(outputs);
        weir_ticket ticket;
        if (succeeded(weir_batcher_submit(batcher, &request, &ticket))) {
            result = PyLong_FromUnsignedLongLong(ticket);
        } else {
            letter_discard(request.user);
        }
    }
    PyMem_Free((void *)request.inputs);
    PyMem_Free((void *)request.outputs);
    return result;
}

static PyObject *output_to_python(const void *item) {
    const weir_host_data *output = item;
    return Py_BuildValue("N(NN)", text_of(output->name), shape_to_python(&output->shape),
                         PyByteArray_FromStringAndSize(output->data, (Py_ssize_t)output->bytes));
}

PyObject *response_to_python(const weir_response *response) {
    if (response->status != WEIR_OK) return error_of(response->status, response->message);
    PyObject *outputs = tuple_of(response->outputs, response->output_count, sizeof(weir_host_data),
                                 output_to_python);
    return outputs ? outputs : take_exception();
}

static PyObject *batcher_cancel(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher *batcher;
    weir_ticket ticket;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_batcher, &batcher, to_uint64, &ticket)) return NULL;
    weir_batcher_cancel(batcher, ticket);
    Py_RETURN_NONE;
}

static PyObject *batcher_warm_up(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher *batcher;
    PyObject *list;
    if (!PyArg_ParseTuple(arguments, "O&O", to_batcher, &batcher, &list)) return NULL;
    weir_host_data *inputs = array_of(list, sizeof *inputs, to_host_data);
    if (!inputs) return NULL;
    size_t count = (size_t)PyTuple_Size(list);
    weir_status status;
    WITHOUT_GIL(status = weir_batcher_warm_up(batcher, inputs, count));
    PyMem_Free(inputs);
    return none_or_raise(status);
}

static PyObject *batcher_check(PyObject *Py_UNUSED(self), PyObject *capsule) {
    weir_batcher *batcher;
    if (!to_batcher(capsule, (void *)&batcher)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_batcher_check(batcher));
    return none_or_raise(status);
}

static PyObject *size_to_python(const void *item) {
    const weir_batch_stats *size = item;
    return Py_BuildValue("KK", size->batch_size, size->count);
}

static PyObject *batcher_statistics(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher *batcher;
    size_t capacity, count;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_batcher, &batcher, to_uint64, &capacity)) {
        return NULL;
    }
    weir_batch_stats *sizes = PyMem_Calloc(capacity, sizeof *sizes);
    if (!sizes) return PyErr_NoMemory();
    weir_batcher_stats stats = {.struct_size = sizeof stats};
    PyObject *result = NULL;
    if (succeeded(weir_batcher_get_stats(batcher, &stats)) &&
        succeeded(weir_batcher_get_batch_stats(batcher, sizes, capacity, &count))) {
        result = Py_BuildValue(
            "(KKKKKKKKKKKK)N", stats.success.count, stats.rejected, stats.cancelled, stats.invalid,
            stats.backend_failures, stats.rows, stats.executions, stats.pending, stats.queue.ns,
            stats.compute_input.ns, stats.compute_infer.ns, stats.compute_output.ns,
            tuple_of(sizes, count, sizeof *sizes, size_to_python));
    }
    PyMem_Free(sizes);
    return result;
}

static PyObject *batcher_close(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_batcher *batcher;
    int cancels;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "O&pd", to_batcher, &batcher, &cancels, &seconds)) return NULL;
    weir_close_mode mode = cancels ? WEIR_CLOSE_CANCEL : WEIR_CLOSE_DRAIN;
    weir_status status;
    WITHOUT_GIL(status = weir_batcher_close(batcher, mode, seconds));
    return none_or_raise(status);
}

PyMethodDef batcher_functions[] = {
    {"batcher_create", batcher_create, METH_VARARGS, NULL},
    {"batcher_submit", batcher_submit, METH_VARARGS, NULL},
    {"batcher_cancel", batcher_cancel, METH_VARARGS, NULL},
    {"batcher_warm_up", batcher_warm_up, METH_VARARGS, NULL},
    {"batcher_check", batcher_check, METH_O, NULL},
    {"batcher_statistics", batcher_statistics, METH_VARARGS, NULL},
    {"batcher_close", batcher_close, METH_VARARGS, NULL},
    {0},
};
