/* Communicators, and collectives on tensors. */
#include "api/python/native/binding.h"

#define COMMUNICATOR_CAPSULE "weir.communicator"

static void destroy_communicator(PyObject *capsule) {
    weir_communicator_release(PyCapsule_GetPointer(capsule, COMMUNICATOR_CAPSULE));
}

int to_communicator(PyObject *capsule, void *communicator) {
    weir_communicator **out = communicator;
    *out = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, COMMUNICATOR_CAPSULE);
    return *out || capsule == Py_None;
}

static PyObject *job_detect(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    weir_job job = {.struct_size = sizeof job};
    if (!succeeded(weir_job_detect(&job))) return NULL;
    return Py_BuildValue("iiii", (int)job.launcher, job.process, job.process_count,
                         job.local_process);
}

static PyObject *communicator_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *device_list;
    weir_communicator_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!Opd", engine_type, &engine, &device_list,
                          &options.joins_job, &options.timeout_seconds)) {
        return NULL;
    }
    options.devices = array_of(device_list, sizeof(weir_device), to_device);
    if (!options.devices) return NULL;
    options.device_count = (size_t)PyTuple_Size(device_list);
    weir_communicator *communicator;
    weir_status status;
    WITHOUT_GIL(status = weir_communicator_create(engine->handle, &options, &communicator));
    PyMem_Free((void *)options.devices);
    if (!succeeded(status)) return NULL;
    const weir_communicator_info *info = weir_communicator_get_info(communicator);
    PyObject *capsule = PyCapsule_New(communicator, COMMUNICATOR_CAPSULE, destroy_communicator);
    if (capsule) return Py_BuildValue("Nii", capsule, info->first_rank, info->rank_count);
    weir_communicator_release(communicator);
    return NULL;
}

static int to_tensor(PyObject *object, void *tensor) {
    if (PyObject_TypeCheck(object, tensor_type)) {
        *(weir_tensor **)tensor = ((tensor_object *)object)->handle;
        return 1;
    }
    PyErr_Format(PyExc_TypeError, "a collective takes Tensors, not %R",
                 (PyObject *)Py_TYPE(object));
    return 0;
}

/* Each tuple must have a tensor for each of the process's ranks, but the outputs may be empty. */
static PyObject *push_collective(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    weir_communicator *communicator;
    int kind, reduction;
    PyObject *input_list, *output_list, *result = NULL;
    weir_collective collective = {.struct_size = sizeof collective};
    if (!PyArg_ParseTuple(arguments, "O!O&iiiOOz", engine_type, &engine, to_communicator,
                          &communicator, &kind, &reduction, &collective.root, &input_list,
                          &output_list, &collective.name)) {
        return NULL;
    }
    weir_tensor **inputs = array_of(input_list, sizeof(weir_tensor *), to_tensor);
    weir_tensor **outputs = inputs ? array_of(output_list, sizeof(weir_tensor *), to_tensor) : NULL;
    if (outputs) {
        collective.kind = (weir_collective_kind)kind;
        collective.reduction = (weir_reduction)reduction;
        collective.inputs = inputs;
        collective.outputs = *outputs ? outputs : NULL;
        vigil watch = vigil_begin(FOR_EVER);
        PyThreadState *thread = PyEval_SaveThread();
        weir_status status = vigil_await_room(&watch, engine);
        if (status == WEIR_OK) status = weir_push_collective(communicator, &collective);
        PyEval_RestoreThread(thread);
        if (vigil_end(&watch, status)) result = Py_NewRef(Py_None);
    }
    PyMem_Free((void *)outputs);
    PyMem_Free((void *)inputs);
    return result;
}

static PyObject *communicator_abort(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_communicator *communicator;
    const char *reason;
    if (!PyArg_ParseTuple(arguments, "O&s", to_communicator, &communicator, &reason)) return NULL;
    weir_communicator_abort(communicator, reason);
    Py_RETURN_NONE;
}

PyMethodDef collective_functions[] = {
    {"job_detect", job_detect, METH_NOARGS, NULL},
    {"communicator_create", communicator_create, METH_VARARGS, NULL},
    {"communicator_abort", communicator_abort, METH_VARARGS, NULL},
    {"push_collective", push_collective, METH_VARARGS, NULL},
    {0},
};
