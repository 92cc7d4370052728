/* Custom operators written in Python; weir/_custom.py has the other side of each callback.
 * Operands are copied each way, since an array over a plan's memory could be kept past the call. */
#include "api/python/native/binding.h"

static size_t bytes_of(const weir_shape *shape) {
    size_t bytes = 0;
    return shape->dtype && weir_shape_bytes(shape, &bytes) == WEIR_OK ? bytes : 0;
}

static PyObject *optional_shape_to_python(const void *item) {
    const weir_shape *shape = item;
    return shape->dtype ? shape_to_python(shape) : Py_NewRef(Py_None);
}

static PyObject *elements_to_python(const weir_shape *shape, const void *data) {
    if (!shape->dtype) Py_RETURN_NONE;
    return Py_BuildValue("NN", shape_to_python(shape),
                         PyByteArray_FromStringAndSize(data, (Py_ssize_t)bytes_of(shape)));
}

static PyObject *attribute_to_python(const void *item) {
    const weir_attribute *given = item;
    weir_shape shape = {WEIR_UINT8, 1, {(int64_t)given->count}};
    switch (given->type) {
    case WEIR_ATTRIBUTE_FLOAT: shape = (weir_shape){.dtype = WEIR_FLOAT32}; break;
    case WEIR_ATTRIBUTE_INT: shape = (weir_shape){.dtype = WEIR_INT64}; break;
    case WEIR_ATTRIBUTE_FLOATS: shape.dtype = WEIR_FLOAT32; break;
    case WEIR_ATTRIBUTE_INTS: shape.dtype = WEIR_INT64; break;
    case WEIR_ATTRIBUTE_TENSOR: shape = given->shape; break;
    default: break;
    }
    return Py_BuildValue("NiN", text_of(given->name), (int)given->type,
                         elements_to_python(&shape, given->data));
}

static PyObject *operand_to_python(const void *item) {
    const weir_custom_operand *operand = item;
    return elements_to_python(&operand->shape, operand->data);
}

static PyObject *operand_shape_to_python(const void *item) {
    return optional_shape_to_python(&((const weir_custom_operand *)item)->shape);
}

static weir_status leave(visit *visit, PyObject *result, bool done) {
    weir_status status = done ? WEIR_OK : fail_with_exception();
    Py_XDECREF(result);
    gate_leave(visit);
    return status;
}

static weir_status create_node(void *user, weir_custom_node *node) {
    visit visit;
    if (!gate_enter(&visit)) return WEIR_CANCELLED;
    PyObject *made = PyObject_CallFunction(((lent_object *)user)->object, "(N)",
                                           tuple_of(node->attributes, node->attribute_count,
                                                    sizeof(weir_attribute), attribute_to_python));
    node->node = made ? lend_object(made) : NULL;
    return leave(&visit, made, node->node != NULL);
}

static PyObject *shapes_to_python(const weir_shape *shapes, size_t count) {
    return tuple_of(shapes, count, sizeof *shapes, optional_shape_to_python);
}

static weir_status infer(void *node, weir_custom_shapes *shapes) {
    visit visit;
    if (!gate_enter(&visit)) return WEIR_CANCELLED;
    PyObject *results = PyObject_CallMethod(((lent_object *)node)->object, "infer", "(N)",
                                            shapes_to_python(shapes->inputs, shapes->input_count));
    bool done = results != NULL;
    for (size_t i = 0; done && i < shapes->output_count; i++) {
        PyObject *shape = PyTuple_GetItem(results, (Py_ssize_t)i);
        done = shape && to_shape(shape, &shapes->outputs[i]);
    }
    return leave(&visit, results, done);
}

static bool store(PyObject *elements, const weir_custom_operand *output) {
    Py_buffer view;
    if (!elements || PyObject_GetBuffer(elements, &view, PyBUF_SIMPLE) != 0) return false;
    bool fits = (size_t)view.len == bytes_of(&output->shape);
    if (fits && view.len) memcpy(output->data, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    if (!fits) PyErr_SetString(PyExc_ValueError, "a result does not fill its output");
    return fits;
}

static weir_status forward(const weir_custom_call *call) {
    visit visit;
    if (!gate_enter(&visit)) return WEIR_CANCELLED;
    size_t size = sizeof(weir_custom_operand);
    PyObject *results = PyObject_CallMethod(
        ((lent_object *)call->node)->object, "forward", "NN",
        tuple_of(call->inputs, call->input_count, size, operand_to_python),
        tuple_of(call->outputs, call->output_count, size, operand_shape_to_python));
    bool done = results != NULL;
    for (size_t i = 0; done && i < call->output_count; i++) {
        done = store(PyTuple_GetItem(results, (Py_ssize_t)i), &call->outputs[i]);
    }
    return leave(&visit, results, done);
}

static PyObject *register_operator(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_custom_operator op = {.struct_size = sizeof op,
                               .release = give_object_back,
                               .create_node = create_node,
                               .destroy_node = give_object_back,
                               .infer = infer,
                               .forward = forward};
    PyObject *factory, *inputs, *outputs;
    if (!PyArg_ParseTuple(arguments, "sOOO", &op.name, &factory, &inputs, &outputs)) return NULL;
    op.names.inputs = array_of(inputs, sizeof(char *), to_text);
    if (op.names.inputs) op.names.outputs = array_of(outputs, sizeof(char *), to_text);
    if (op.names.outputs) op.user = lend_object(factory);
    weir_status status = WEIR_FAILED;
    if (op.user) WITHOUT_GIL(status = weir_custom_register(&op));
    if (op.user && status != WEIR_OK) give_object_back(op.user);
    PyMem_Free((void *)op.names.inputs);
    PyMem_Free((void *)op.names.outputs);
    return none_or_raise(status);
}

static PyObject *apply(weir_status (*function)(const char *), PyObject *object,
                       const char *format) {
    const char *text;
    if (!PyArg_Parse(object, format, &text)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = function(text));
    return none_or_raise(status);
}

static PyObject *unregister_operator(PyObject *Py_UNUSED(self), PyObject *name) {
    return apply(weir_custom_unregister, name, "s");
}

static PyObject *load_plugin(PyObject *Py_UNUSED(self), PyObject *path) {
    return apply(weir_plugin_load, path, "y");
}

PyMethodDef operator_functions[] = {
    {"register_operator", register_operator, METH_VARARGS, NULL},
    {"unregister_operator", unregister_operator, METH_O, NULL},
    {"load_plugin", load_plugin, METH_O, NULL},
    {0},
};
