/* Operators by name. Constants and attributes arrive as bytes, which the call's arguments hold. */
#include "api/python/native/binding.h"

static int to_elements(PyObject *pair, weir_shape *shape, const void **data, size_t *bytes) {
    Py_ssize_t size;
    size_t needed;
    if (!PyArg_Parse(pair, "(O&y#)", to_shape, shape, data, &size) ||
        !succeeded(weir_shape_bytes(shape, &needed))) {
        return 0;
    }
    *bytes = (size_t)size;
    return *bytes == needed ||
           succeeded(weir_set_error(WEIR_INVALID_ARGUMENT, "the bytes do not fill the shape"));
}

static int to_tensor(PyObject *object, void *tensor) {
    if (!PyObject_TypeCheck(object, tensor_type)) {
        PyErr_Format(PyExc_TypeError, "expected a weir.Tensor, not %R",
                     (PyObject *)Py_TYPE(object));
        return 0;
    }
    *(weir_tensor **)tensor = ((tensor_object *)object)->handle;
    return 1;
}

static int to_operand(PyObject *object, void *operand) {
    weir_operand *out = operand;
    size_t bytes;
    if (object == Py_None) return 1;
    return PyTuple_Check(object) ? to_elements(object, &out->shape, &out->data, &bytes)
                                 : to_tensor(object, (void *)&out->tensor);
}

static int to_attribute(PyObject *triple, void *attribute) {
    weir_attribute *out = attribute;
    PyObject *elements;
    int type;
    size_t bytes;
    if (!PyArg_Parse(triple, "(siO)", &out->name, &type, &elements) ||
        !to_elements(elements, &out->shape, &out->data, &bytes)) {
        return 0;
    }
    out->type = (weir_attribute_type)type;
    out->count = bytes / weir_dtype_size(out->shape.dtype);
    return 1;
}

/* `wanted` is a number of new tensors, or a tuple of those to write. */
static PyObject *call_for(engine_object *engine, const weir_call *call, PyObject *wanted) {
    bool into = PyTuple_Check(wanted);
    size_t count = into ? (size_t)PyTuple_Size(wanted) : PyLong_AsSize_t(wanted);
    if (PyErr_Occurred()) return NULL;
    weir_tensor **outputs = into ? array_of(wanted, sizeof(weir_tensor *), to_tensor)
                                 : PyMem_Calloc(count, sizeof(weir_tensor *));
    if (!outputs) return into ? NULL : PyErr_NoMemory();
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_room(&watch, engine);
    if (status == WEIR_OK) {
        status = into ? weir_invoke_into(engine->handle, call, outputs, count)
                      : weir_invoke(engine->handle, call, outputs, count);
    }
    PyEval_RestoreThread(thread);
    PyObject *results = NULL;
    if (vigil_end(&watch, status)) {
        results = into ? Py_NewRef(wanted) : tensors_new(engine, outputs, count);
    }
    PyMem_Free((void *)outputs);
    return results;
}

static PyObject *invoke(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    weir_call call = {.struct_size = sizeof call};
    PyObject *inputs, *attributes, *wanted, *results = NULL;
    if (!PyArg_ParseTuple(arguments, "O!sOOO&O", engine_type, &engine, &call.op, &inputs,
                          &attributes, to_device, &call.device, &wanted)) {
        return NULL;
    }
    call.inputs = array_of(inputs, sizeof *call.inputs, to_operand);
    if (call.inputs) call.attributes = array_of(attributes, sizeof *call.attributes, to_attribute);
    if (call.attributes) {
        call.input_count = (size_t)PyTuple_Size(inputs);
        call.attribute_count = (size_t)PyTuple_Size(attributes);
        results = call_for(engine, &call, wanted);
    }
    PyMem_Free((void *)call.inputs);
    PyMem_Free((void *)call.attributes);
    return results;
}

static PyObject *operator_names(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    PyObject *names = PyList_New(0);
    const char *name, *domain;
    for (size_t i = 0; names && (name = weir_operator_name(i, &domain)); i++) {
        PyObject *whole = PyUnicode_FromFormat("%s%s%s", domain, *domain ? "." : "", name);
        if (!whole || PyList_Append(names, whole) != 0) Py_CLEAR(names);
        Py_XDECREF(whole);
    }
    return names;
}

PyMethodDef invoke_functions[] = {
    {"invoke", invoke, METH_VARARGS, NULL},
    {"operator_names", operator_names, METH_NOARGS, NULL},
    {0},
};
