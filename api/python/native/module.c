/* weir._native: the C API in Python's terms. The classes that users see are built on it. */
#include "api/python/native/binding.h"

struct python_half python_half;

static PyObject *connect_python_half(PyObject *Py_UNUSED(self), PyObject *arguments) {
    struct python_half *half = &python_half;
    if (!PyArg_ParseTuple(arguments, "O!OOO!OO", &PyTuple_Type, &half->errors, &half->dtypes,
                          &half->ndarray, &PyType_Type, &half->tensor_class,
                          &half->describe_exception, &half->adopt_input)) {
        return NULL;
    }
    Py_INCREF(arguments); /* Threads may need them for as long as the process lasts. */
    Py_RETURN_NONE;
}

static PyObject *component_to_python(const void *item) {
    const weir_component *each = item;
    return Py_BuildValue("NNNN", text_of(each->name), PyBool_FromLong(each->found),
                         text_of(each->detail), text_of(each->advice));
}

static PyObject *probe(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    weir_system_info *info;
    weir_status status;
    WITHOUT_GIL(status = weir_system_probe(&info));
    if (!succeeded(status)) return NULL;
    size_t size = sizeof(weir_component);
    PyObject *result = Py_BuildValue(
        "NN", tuple_of(info->libraries, info->library_count, size, component_to_python),
        tuple_of(info->devices, info->device_count, size, component_to_python));
    weir_system_info_free(info);
    return result;
}

static PyObject *after_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    gate_after_fork();
    mail_after_fork();
    Py_RETURN_NONE;
}

static PyMethodDef module_functions[] = {
    {"after_fork", after_fork, METH_NOARGS, NULL},
    {"connect", connect_python_half, METH_VARARGS, NULL},
    {"probe", probe, METH_NOARGS, NULL},
    {0},
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **out) {
    *out = (PyTypeObject *)PyType_FromSpec(spec);
    return *out && PyModule_AddType(module, *out) == 0;
}

static bool fill(PyObject *module) {
    PyMethodDef *tables[] = {engine_functions,     tensor_functions,  import_functions,
                             export_functions,     model_functions,   invoke_functions,
                             task_functions,       mail_functions,    operator_functions,
                             gate_functions,       batcher_functions, trainer_functions,
                             collective_functions, fit_functions};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (PyModule_AddFunctions(module, tables[i]) != 0) return false;
    }
    return add_type(module, &engine_spec, &engine_type) &&
           add_type(module, &tensor_spec, &tensor_type) &&
           add_type(module, &memory_spec, &memory_type) &&
           PyModule_AddStringConstant(module, "version", weir_version()) == 0;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weir._native", .m_size = -1,
                                     .m_methods = module_functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module)) Py_CLEAR(module);
    return module;
}
