/* The base of weir.Tensor: a handle, its views, and copies. */
#include "api/python/native/binding.h"

PyTypeObject *tensor_type;

PyObject *tensor_new(engine_object *engine, weir_tensor *handle) {
    PyObject *object = PyType_GenericAlloc((PyTypeObject *)python_half.tensor_class, 0);
    if (!object) {
        weir_tensor_release(handle);
        return NULL;
    }
    ((tensor_object *)object)->handle = handle;
    ((tensor_object *)object)->engine = (engine_object *)Py_NewRef((PyObject *)engine);
    return object;
}

PyObject *tensors_new(engine_object *engine, weir_tensor **handles, size_t count) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (!tuple) {
            weir_tensor_release(handles[i]);
            continue;
        }
        PyObject *tensor = tensor_new(engine, handles[i]);
        if (!tensor || PyTuple_SetItem(tuple, (Py_ssize_t)i, tensor) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

static void tensor_dealloc(PyObject *object) {
    tensor_object *self = (tensor_object *)object;
    weir_tensor_release(self->handle);
    Py_DECREF(self->engine);
    PyTypeObject *class = Py_TYPE(object);
    (__extension__(freefunc) PyType_GetSlot(class, Py_tp_free))(object);
    Py_DECREF(class);
}

static PyObject *tensor_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    weir_shape shape;
    weir_device device;
    if (!PyArg_ParseTuple(arguments, "O!O&O&", engine_type, &engine, to_shape, &shape, to_device,
                          &device)) {
        return NULL;
    }
    weir_tensor *made;
    weir_status status;
    WITHOUT_GIL(status = weir_tensor_create_on(engine->handle, device, &shape, &made));
    return succeeded(status) ? tensor_new(engine, made) : NULL;
}

static PyObject *tensor_view(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *self;
    weir_shape sizes, strides = {0};
    long long offset;
    if (!PyArg_ParseTuple(arguments, "O!O&O&L", tensor_type, &self, to_sizes, &sizes, to_sizes,
                          &strides, &offset)) {
        return NULL;
    }
    weir_tensor *view;
    weir_status status =
        weir_tensor_view(self->handle, sizes.rank, sizes.dims, strides.dims, offset, &view);
    return succeeded(status) ? tensor_new(self->engine, view) : NULL;
}

static PyObject *tensor_reshape(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *self;
    weir_shape sizes;
    if (!PyArg_ParseTuple(arguments, "O!O&", tensor_type, &self, to_sizes, &sizes)) return NULL;
    weir_tensor *view;
    weir_status status = weir_tensor_reshape(self->handle, sizes.rank, sizes.dims, &view);
    return succeeded(status) ? tensor_new(self->engine, view) : NULL;
}

static PyObject *tensor_copy(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *to, *from;
    if (!PyArg_ParseTuple(arguments, "O!O!", tensor_type, &to, tensor_type, &from)) return NULL;
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_room(&watch, to->engine);
    if (status == WEIR_OK) status = weir_tensor_copy(to->handle, from->handle);
    PyEval_RestoreThread(thread);
    return vigil_end(&watch, status) ? Py_NewRef(Py_None) : NULL;
}

static weir_shape shape_of(PyObject *self) {
    weir_shape shape = {0};
    (void)weir_tensor_shape(((tensor_object *)self)->handle, &shape);
    return shape;
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(unused)) {
    weir_shape shape = shape_of(self);
    return tuple_of_sizes(shape.dims, shape.rank, 1);
}

static PyObject *get_type_code(PyObject *self, void *Py_UNUSED(unused)) {
    return PyLong_FromLong(shape_of(self).dtype);
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(unused)) {
    int64_t strides[WEIR_MAX_RANK];
    if (!succeeded(weir_tensor_strides(((tensor_object *)self)->handle, strides))) return NULL;
    return tuple_of_sizes(strides, shape_of(self).rank, 1);
}

static PyObject *get_device(PyObject *self, void *Py_UNUSED(unused)) {
    weir_device device;
    if (!succeeded(weir_tensor_device(((tensor_object *)self)->handle, &device))) return NULL;
    return PyUnicode_FromFormat(device.kind == WEIR_CPU ? "cpu" : "cuda:%d", device.index);
}

static PyObject *get_engine(PyObject *self, void *Py_UNUSED(unused)) {
    return Py_NewRef((PyObject *)((tensor_object *)self)->engine);
}

static PyObject *get_interrupted(PyObject *self, void *Py_UNUSED(unused)) {
    return PyBool_FromLong(((tensor_object *)self)->interrupted);
}

static PyGetSetDef properties[] = {
    {"shape", get_shape, NULL, "The size of each axis.", NULL},
    {"strides", get_strides, NULL, "The step along each axis, in elements.", NULL},
    {"device", get_device, NULL, "\"cpu\" or \"cuda:N\".", NULL},
    {"engine", get_engine, NULL, "The engine that orders the work on this tensor.", NULL},
    {"_interrupted", get_interrupted, NULL, NULL, NULL},
    {"_type_code", get_type_code, NULL, NULL, NULL},
    {0},
};

PyType_Spec tensor_spec = {
    .name = "weir._native.Tensor",
    .basicsize = sizeof(tensor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){SLOT(Py_tp_dealloc, tensor_dealloc),
                             SLOT(Py_bf_getbuffer, tensor_get_buffer),
                             SLOT(Py_bf_releasebuffer, tensor_release_buffer),
                             {Py_tp_getset, properties},
                             {0}},
};

PyMethodDef tensor_functions[] = {
    {"tensor_create", tensor_create, METH_VARARGS, NULL},
    {"tensor_view", tensor_view, METH_VARARGS, NULL},
    {"tensor_reshape", tensor_reshape, METH_VARARGS, NULL},
    {"tensor_copy", tensor_copy, METH_VARARGS, NULL},
    {0},
};
