/* Variables, and tasks that call Python. */
#include "api/python/native/binding.h"

#define VAR_CAPSULE "weir.variable"

static _Thread_local weir_task_context *running_task;

int to_var(PyObject *capsule_or_tensor, void *var) {
    weir_var **out = var;
    *out = PyObject_TypeCheck(capsule_or_tensor, tensor_type)
               ? weir_tensor_var(((tensor_object *)capsule_or_tensor)->handle)
               : PyCapsule_GetPointer(capsule_or_tensor, VAR_CAPSULE);
    return *out != NULL;
}

static void destroy_var(PyObject *capsule) {
    weir_var_release(PyCapsule_GetPointer(capsule, VAR_CAPSULE));
}

static PyObject *var_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    weir_var *var;
    if (!PyArg_ParseTuple(arguments, "O!", engine_type, &engine) ||
        !succeeded(weir_var_create(engine->handle, &var))) {
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(var, VAR_CAPSULE, destroy_var);
    if (!capsule) weir_var_release(var);
    return capsule;
}

static PyObject *var_wait(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_var *var;
    double seconds;
    if (!PyArg_ParseTuple(arguments, "O&d", to_var, &var, &seconds)) return NULL;
    vigil watch = vigil_begin(seconds);
    weir_status status;
    WITHOUT_GIL(status = vigil_await_var(&watch, var));
    return vigil_end(&watch, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *apply(weir_status (*function)(weir_var *), PyObject *variable) {
    weir_var *var;
    if (!to_var(variable, (void *)&var)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = function(var));
    return none_or_raise(status);
}

static PyObject *var_cancel(PyObject *Py_UNUSED(self), PyObject *variable) {
    return apply(weir_var_cancel, variable);
}

static PyObject *var_clear(PyObject *Py_UNUSED(self), PyObject *variable) {
    return apply(weir_var_clear, variable);
}

static weir_status run_task(weir_task_context *context, void *user) {
    visit visit;
    if (!gate_enter(&visit)) return WEIR_CANCELLED;
    running_task = context;
    PyObject *result = PyObject_CallNoArgs(((lent_object *)user)->object);
    running_task = NULL;
    weir_status status = result ? WEIR_OK : fail_with_exception();
    Py_XDECREF(result);
    gate_leave(&visit);
    return status;
}

static void end_task(void *user, weir_status Py_UNUSED(status)) {
    give_object_back(user);
}

static bool push_lent(const engine_object *engine, const weir_task *task) {
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_room(&watch, engine);
    if (status == WEIR_OK) status = weir_push(engine->handle, task);
    PyEval_RestoreThread(thread);
    if (status != WEIR_OK) give_object_back(task->user);
    return vigil_end(&watch, status);
}

static PyObject *push(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *function, *read_list, *write_list;
    int lane;
    weir_task task = {.struct_size = sizeof task, .run = run_task, .cleanup = end_task};
    if (!PyArg_ParseTuple(arguments, "O!OOOsii", engine_type, &engine, &function, &read_list,
                          &write_list, &task.name, &lane, &task.priority)) {
        return NULL;
    }
    task.lane = (weir_lane)lane;
    task.reads = array_of(read_list, sizeof(weir_var *), to_var);
    task.writes = task.reads ? array_of(write_list, sizeof(weir_var *), to_var) : NULL;
    task.user = task.writes ? lend_object(function) : NULL;
    if (task.user) {
        task.read_count = (size_t)PyTuple_Size(read_list);
        task.write_count = (size_t)PyTuple_Size(write_list);
    }
    bool pushed = task.user && push_lent(engine, &task);
    PyMem_Free((void *)task.reads);
    PyMem_Free((void *)task.writes);
    return pushed ? Py_NewRef(Py_None) : NULL;
}

bool running_task_names(weir_tensor *tensor) {
    void *data;
    return running_task && weir_task_tensor_data(running_task, tensor, &data) == WEIR_OK;
}

static PyObject *task_cancelled(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    return PyBool_FromLong(running_task && (gate_is_closed() || weir_task_cancelled(running_task)));
}

PyMethodDef task_functions[] = {
    {"var_create", var_create, METH_VARARGS, NULL},
    {"var_wait", var_wait, METH_VARARGS, NULL},
    {"var_cancel", var_cancel, METH_O, NULL},
    {"var_clear", var_clear, METH_O, NULL},
    {"push", push, METH_VARARGS, NULL},
    {"task_cancelled", task_cancelled, METH_NOARGS, NULL},
    {0},
};
