/* Trainers. The Python half lets only one thread at a time use each. */
#include "api/python/native/binding.h"

#define TRAINER_CAPSULE "weir.trainer"
/* As many as weir_trainer_submit takes without a wait. */
#define MAX_PENDING_BATCHES 4

static void destroy_trainer(PyObject *capsule) {
    weir_trainer_release(PyCapsule_GetPointer(capsule, TRAINER_CAPSULE));
}

int to_trainer(PyObject *capsule, void *trainer) {
    return (*(weir_trainer **)trainer = PyCapsule_GetPointer(capsule, TRAINER_CAPSULE)) != NULL;
}

static void free_lists(const weir_trainer_options *options) {
    PyMem_Free((void *)options->devices);
    PyMem_Free((void *)options->frozen);
    PyMem_Free((void *)options->undecayed);
}

/* The caller frees the lists, even after a failure. */
static bool parse_options(PyObject *tuple, weir_trainer_options *out) {
    int loss, optimizer, schedule, precision;
    PyObject *devices, *frozen, *undecayed;
    if (!PyArg_ParseTuple(tuple, "OO&izidddddddiO&O&O&dOOiO&O&", &devices, to_communicator,
                          &out->communicator, &loss, &out->output, &optimizer, &out->learning_rate,
                          &out->momentum, &out->beta1, &out->beta2, &out->epsilon,
                          &out->weight_decay, &out->clip_norm, &schedule, to_uint64,
                          &out->warmup_steps, to_uint64, &out->total_steps, to_uint64,
                          &out->decay_steps, &out->decay_factor, &frozen, &undecayed, &precision,
                          to_uint64, &out->seed, to_uint64, &out->bucket_bytes)) {
        return false;
    }
    out->loss = (weir_loss)loss;
    out->optimizer = (weir_optimizer)optimizer;
    out->schedule = (weir_schedule)schedule;
    out->precision = (weir_precision)precision;
    out->devices = array_of(devices, sizeof(weir_device), to_device);
    if (out->devices) out->frozen = array_of(frozen, sizeof(char *), to_text);
    if (out->frozen) out->undecayed = array_of(undecayed, sizeof(char *), to_text);
    if (!out->undecayed) return false;
    out->device_count = (size_t)PyTuple_Size(devices);
    out->frozen_count = (size_t)PyTuple_Size(frozen);
    out->undecayed_count = (size_t)PyTuple_Size(undecayed);
    return true;
}

static PyObject *capsule_of(weir_status status, weir_trainer *trainer) {
    if (!succeeded(status)) return NULL;
    PyObject *capsule = PyCapsule_New(trainer, TRAINER_CAPSULE, destroy_trainer);
    if (!capsule) weir_trainer_release(trainer);
    return capsule;
}

static PyObject *trainer_load(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *settings, *capsule = NULL;
    const char *path;
    weir_trainer_options options = {.struct_size = sizeof options};
    if (PyArg_ParseTuple(arguments, "O!Oy", engine_type, &engine, &settings, &path) &&
        parse_options(settings, &options)) {
        weir_trainer *trainer = NULL;
        weir_status status;
        WITHOUT_GIL(status = weir_trainer_load(engine->handle, path, &options, &trainer));
        capsule = capsule_of(status, trainer);
    }
    free_lists(&options);
    return capsule;
}

static PyObject *trainer_load_mxnet(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *settings, *input_list, *capsule = NULL;
    const char *symbol_path, *params_path;
    weir_trainer_options options = {.struct_size = sizeof options};
    weir_mxnet_options model = {.struct_size = sizeof model};
    if (PyArg_ParseTuple(arguments, "O!OyyO", engine_type, &engine, &settings, &symbol_path,
                         &params_path, &input_list) &&
        parse_options(settings, &options)) {
        model.inputs = array_of(input_list, sizeof *model.inputs, to_mxnet_input);
    }
    if (model.inputs) {
        model.input_count = (size_t)PyTuple_Size(input_list);
        weir_trainer *trainer = NULL;
        weir_status status;
        WITHOUT_GIL(status = weir_trainer_load_mxnet(engine->handle, symbol_path, params_path,
                                                     &model, &options, &trainer));
        capsule = capsule_of(status, trainer);
    }
    PyMem_Free((void *)model.inputs);
    free_lists(&options);
    return capsule;
}

static PyObject *weight_to_python(const void *item) {
    const weir_weight *weight = item;
    return Py_BuildValue("NNi", text_of(weight->name), shape_to_python(&weight->shape),
                         (int)weight->role);
}

static PyObject *trainer_describe(PyObject *Py_UNUSED(self), PyObject *capsule) {
    weir_trainer *trainer;
    if (!to_trainer(capsule, (void *)&trainer)) return NULL;
    const weir_trainer_info *info = weir_trainer_get_info(trainer);
    return Py_BuildValue(
        "NNN", tuple_of(info->inputs, info->input_count, sizeof(weir_port), port_to_python),
        port_to_python(&info->output),
        tuple_of(info->weights, info->weight_count, sizeof(weir_weight), weight_to_python));
}

static PyObject *trainer_steps(PyObject *Py_UNUSED(self), PyObject *capsule) {
    weir_trainer *trainer;
    if (!to_trainer(capsule, (void *)&trainer)) return NULL;
    return PyLong_FromUnsignedLongLong(weir_trainer_get_info(trainer)->steps);
}

static int to_input(PyObject *pair, void *input) {
    weir_input *out = input;
    tensor_object *tensor;
    if (!PyArg_Parse(pair, "(O&O!)", to_text, &out->name, tensor_type, &tensor)) return 0;
    out->tensor = tensor->handle;
    return 1;
}

static PyObject *trainer_submit(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    int use;
    PyObject *inputs;
    tensor_object *labels;
    weir_batch batch = {.struct_size = sizeof batch};
    if (!PyArg_ParseTuple(arguments, "O&iOO!O&", to_trainer, &trainer, &use, &inputs, tensor_type,
                          &labels, to_uint64, &batch.first_row)) {
        return NULL;
    }
    batch.inputs = array_of(inputs, sizeof(weir_input), to_input);
    if (!batch.inputs) return NULL;
    batch.input_count = (size_t)PyTuple_Size(inputs);
    batch.use = (weir_batch_use)use;
    batch.labels = labels->handle;
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_trainer(&watch, trainer, MAX_PENDING_BATCHES - 1);
    if (status == WEIR_OK) status = weir_trainer_submit(trainer, &batch);
    PyEval_RestoreThread(thread);
    PyMem_Free((void *)batch.inputs);
    return vigil_end(&watch, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *batch_result_to_python(const weir_batch_result *result) {
    return Py_BuildValue("KdKKKdd", result->step, result->loss, result->rows, result->labels,
                         result->correct, result->learning_rate, result->gradient_norm);
}

static PyObject *trainer_wait(PyObject *Py_UNUSED(self), PyObject *capsule) {
    weir_trainer *trainer;
    if (!to_trainer(capsule, (void *)&trainer)) return NULL;
    const weir_batch_result *last = NULL;
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_trainer(&watch, trainer, 0);
    if (status == WEIR_OK) status = weir_trainer_wait(trainer, &last);
    PyEval_RestoreThread(thread);
    if (!vigil_end(&watch, status) || !last) return NULL;
    loans_collect();
    return batch_result_to_python(last);
}

typedef enum weight_access { READ_WEIGHT, WRITE_WEIGHT, READ_GRADIENT } weight_access;

static weir_status access_weight(weir_trainer *trainer, weight_access access, const char *name,
                                 const Py_buffer *data) {
    size_t bytes = (size_t)data->len;
    if (access == READ_WEIGHT) return weir_trainer_read_weight(trainer, name, data->buf, bytes);
    if (access == WRITE_WEIGHT) return weir_trainer_write_weight(trainer, name, data->buf, bytes);
    return weir_trainer_read_gradient(trainer, name, data->buf, bytes);
}

static PyObject *trainer_access(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    int access;
    const char *name;
    Py_buffer data;
    if (!PyArg_ParseTuple(arguments, "O&isw*", to_trainer, &trainer, &access, &name, &data)) {
        return NULL;
    }
    weir_status status;
    WITHOUT_GIL(status = access_weight(trainer, (weight_access)access, name, &data));
    PyObject *result = none_or_raise(status);
    PyBuffer_Release(&data);
    return result;
}

PyMethodDef trainer_functions[] = {
    {"trainer_load", trainer_load, METH_VARARGS, NULL},
    {"trainer_load_mxnet", trainer_load_mxnet, METH_VARARGS, NULL},
    {"trainer_describe", trainer_describe, METH_O, NULL},
    {"trainer_steps", trainer_steps, METH_O, NULL},
    {"trainer_submit", trainer_submit, METH_VARARGS, NULL},
    {"trainer_wait", trainer_wait, METH_O, NULL},
    {"trainer_access", trainer_access, METH_VARARGS, NULL},
    {0},
};
