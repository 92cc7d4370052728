/* Failures, text, shapes and lists, to and from Python. */
#include "api/python/native/binding.h"

PyObject *text_of(const char *utf8) {
    return PyUnicode_DecodeUTF8(utf8, (Py_ssize_t)strlen(utf8), "replace");
}

PyObject *error_of(weir_status status, const char *message) {
    bool known = (Py_ssize_t)status < PyTuple_Size(python_half.errors);
    PyObject *class = PyTuple_GetItem(python_half.errors, known ? status : WEIR_FAILED);
    return PyObject_CallFunction(class, "N", text_of(message));
}

PyObject *take_exception(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

weir_status fail_with_exception(void) {
    bool interrupted = PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    PyObject *pair = PyObject_CallFunction(python_half.describe_exception, "N", take_exception());
    int status = WEIR_FAILED;
    const char *message = "Python raised an exception that it could not describe";
    if (!pair || !PyArg_Parse(pair, "(iy)", &status, &message)) PyErr_Clear();
    weir_set_error((weir_status)status, message);
    Py_XDECREF(pair);
    /* It cannot pass through Weir, so it is raised again on the other side. */
    if (interrupted) PyErr_SetInterrupt();
    return (weir_status)status;
}

bool succeeded(weir_status status) {
    if (status == WEIR_OK) return true;
    PyObject *error = PyErr_Occurred() ? NULL : error_of(status, weir_last_error());
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return false;
}

PyObject *none_or_raise(weir_status status) {
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

PyObject *tuple_of(const void *items, size_t count, size_t item_size,
                   PyObject *(*make)(const void *item)) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = make((const char *)items + i * item_size);
        if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) != 0) Py_CLEAR(tuple);
    }
    return tuple;
}

void *array_of(PyObject *tuple, size_t item_size, int (*convert)(PyObject *, void *)) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0) return NULL;
    char *items = PyMem_Calloc((size_t)count + 1, item_size);
    if (!items) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        if (convert(PyTuple_GetItem(tuple, i), items + (size_t)i * item_size)) continue;
        PyMem_Free(items);
        return NULL;
    }
    return items;
}

static PyObject *size_to_python(const void *size) {
    return PyLong_FromLongLong(*(const int64_t *)size);
}

PyObject *tuple_of_sizes(const int64_t *sizes, int count, int64_t scale) {
    int64_t scaled[WEIR_MAX_RANK];
    for (int i = 0; i < count; i++) scaled[i] = sizes[i] * scale;
    return tuple_of(scaled, (size_t)count, sizeof *scaled, size_to_python);
}

PyObject *shape_to_python(const weir_shape *shape) {
    return Py_BuildValue("iN", (int)shape->dtype, tuple_of_sizes(shape->dims, shape->rank, 1));
}

int to_text(PyObject *object, void *text) {
    if (PyUnicode_Check(object)) return PyArg_Parse(object, "s", text);
    PyErr_Format(PyExc_TypeError, "a name must be a str, not %R", (PyObject *)Py_TYPE(object));
    return 0;
}

int to_uint64(PyObject *number, void *out) {
    *(uint64_t *)out = PyLong_AsUnsignedLongLong(number);
    return !PyErr_Occurred();
}

int to_device(PyObject *object, void *device) {
    const char *text;
    return to_text(object, (void *)&text) && succeeded(weir_device_parse(text, device));
}

int to_sizes(PyObject *tuple, void *shape) {
    weir_shape *out = shape;
    Py_ssize_t rank = PyTuple_Size(tuple);
    if (rank < 0) return 0;
    if (rank > WEIR_MAX_RANK) {
        return succeeded(weir_set_error(WEIR_UNSUPPORTED, "more than 8 axes are not supported"));
    }
    out->rank = (int)rank;
    for (int axis = 0; axis < rank; axis++) {
        out->dims[axis] = PyLong_AsLongLong(PyTuple_GetItem(tuple, axis));
        if (out->dims[axis] == -1 && PyErr_Occurred()) return 0;
    }
    return 1;
}

int to_shape(PyObject *pair, void *shape) {
    int dtype;
    if (!PyArg_Parse(pair, "(iO&)", &dtype, to_sizes, shape)) return 0;
    ((weir_shape *)shape)->dtype = (weir_dtype)dtype;
    return 1;
}
