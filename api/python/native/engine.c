#include "api/python/native/binding.h"

PyTypeObject *engine_type;

static PyObject *engine_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    PyTypeObject *class;
    int mode;
    Py_ssize_t max_pending, memory_limit;
    unsigned long long seed;
    PyObject *trace;
    weir_engine_options options = {.struct_size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "O!iinnKO", &PyType_Type, &class, &options.threads, &mode,
                          &max_pending, &memory_limit, &seed, &trace) ||
        (trace != Py_None && !PyArg_Parse(trace, "y", &options.trace))) {
        return NULL;
    }
    options.mode = (weir_engine_mode)mode;
    options.max_pending = (size_t)max_pending;
    options.memory_limit = (size_t)memory_limit;
    options.seed = seed;
    engine_object *self = (engine_object *)PyType_GenericAlloc(class, 0);
    if (!self) return NULL;
    self->max_pending = options.max_pending;
    if (succeeded(weir_engine_create(&options, &self->handle))) return (PyObject *)self;
    Py_DECREF(self);
    return NULL;
}

static void engine_dealloc(PyObject *object) {
    engine_object *self = (engine_object *)object;
    /* At exit the library closes its engines itself, and gives up on a task that never ends. */
    if (!gate_is_closed()) WITHOUT_GIL(weir_engine_destroy(self->handle));
    PyTypeObject *class = Py_TYPE(object);
    (__extension__(freefunc) PyType_GetSlot(class, Py_tp_free))(object);
    Py_DECREF(class);
}

static PyObject *engine_wait(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *self;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "O!d", engine_type, &self, &seconds)) return NULL;
    vigil watch = vigil_begin(seconds);
    weir_status status;
    WITHOUT_GIL(status = vigil_await_engine(&watch, self->handle));
    if (!vigil_end(&watch, status)) return NULL;
    loans_collect();
    Py_RETURN_NONE;
}

static PyObject *engine_close(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *self;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "O!d", engine_type, &self, &seconds)) return NULL;
    weir_leaks leaks = {.struct_size = sizeof leaks};
    weir_status status;
    WITHOUT_GIL(status = weir_engine_close_within(self->handle, seconds, &leaks));
    if (!succeeded(status)) return NULL;
    loans_collect();
    return Py_BuildValue("kk", leaks.handles, leaks.bytes);
}

static PyObject *engine_check_device(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *self;
    weir_device device;
    if (!PyArg_ParseTuple(arguments, "O!O&", engine_type, &self, to_device, &device)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_engine_check_device(self->handle, device));
    return none_or_raise(status);
}

static PyObject *engine_memory(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *self;
    weir_device device;
    if (!PyArg_ParseTuple(arguments, "O!O&", engine_type, &self, to_device, &device)) return NULL;
    weir_memory_stats stats = {.struct_size = sizeof stats};
    weir_status status;
    WITHOUT_GIL(status = weir_engine_memory(self->handle, device, &stats));
    if (!succeeded(status)) return NULL;
    return Py_BuildValue("kkkk", stats.used_bytes, stats.reserved_bytes, stats.peak_used_bytes,
                         stats.peak_reserved_bytes);
}

static PyObject *engine_trim(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *self;
    if (!PyArg_ParseTuple(arguments, "O!", engine_type, &self)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_engine_trim(self->handle));
    return none_or_raise(status);
}

PyType_Spec engine_spec = {
    .name = "weir._native.Engine",
    .basicsize = sizeof(engine_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){SLOT(Py_tp_dealloc, engine_dealloc), {0}},
};

PyMethodDef engine_functions[] = {
    {"engine_create", engine_create, METH_VARARGS, NULL},
    {"engine_wait", engine_wait, METH_VARARGS, NULL},
    {"engine_close", engine_close, METH_VARARGS, NULL},
    {"engine_check_device", engine_check_device, METH_VARARGS, NULL},
    {"engine_memory", engine_memory, METH_VARARGS, NULL},
    {"engine_trim", engine_trim, METH_VARARGS, NULL},
    {0},
};
