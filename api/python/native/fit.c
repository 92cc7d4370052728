/* Whole jobs, their data, and a trainer's files. */
#include "api/python/native/binding.h"

#define DATA_CAPSULE "weir.data"

static void destroy_data(PyObject *capsule) {
    weir_data_release(PyCapsule_GetPointer(capsule, DATA_CAPSULE));
}

static int to_data(PyObject *capsule, void *data) {
    return (*(weir_data **)data = PyCapsule_GetPointer(capsule, DATA_CAPSULE)) != NULL;
}

static PyObject *capsule_of(weir_status status, weir_data *data) {
    if (!succeeded(status)) return NULL;
    PyObject *capsule = PyCapsule_New(data, DATA_CAPSULE, destroy_data);
    if (!capsule) weir_data_release(data);
    return capsule;
}

static PyObject *data_open(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path)) return NULL;
    weir_data *data;
    weir_status status;
    WITHOUT_GIL(status = weir_data_open(path, &data));
    return capsule_of(status, data);
}

/* The buffer must have the shape's size. */
static PyObject *data_create(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *name;
    weir_shape shape;
    Py_buffer elements;
    if (!PyArg_ParseTuple(arguments, "sO&y*", &name, to_shape, &shape, &elements)) return NULL;
    weir_data *data;
    weir_status status;
    WITHOUT_GIL(status = weir_data_create(name, &shape, elements.buf, &data));
    PyObject *capsule = capsule_of(status, data);
    PyBuffer_Release(&elements);
    return capsule;
}

static int to_fit_input(PyObject *pair, void *input) {
    weir_fit_input *out = input;
    return PyArg_Parse(pair, "(zO&)", &out->name, to_data, &out->data);
}

/* The caller frees its inputs. */
static bool parse_dataset(PyObject *pair, weir_dataset *out) {
    PyObject *inputs;
    if (pair == Py_None) return true;
    if (!PyArg_Parse(pair, "(OO&)", &inputs, to_data, &out->labels)) return false;
    out->inputs = array_of(inputs, sizeof *out->inputs, to_fit_input);
    if (out->inputs) out->input_count = (size_t)PyTuple_Size(inputs);
    return out->inputs != NULL;
}

static PyObject *report_to_python(const weir_fit_report *report) {
    return Py_BuildValue("(iKKKddddddd)", (int)report->event, report->step, report->total_steps,
                         report->epoch, report->step_loss, report->learning_rate, report->loss,
                         report->accuracy, report->validation_loss, report->validation_accuracy,
                         report->seconds);
}

typedef struct listener {
    PyObject *function; /* Or None. */
    vigil watch;
} listener;

/* An exception stops the job as a wish to stop does, and is raised once that has saved. */
static int on_progress(void *user, const weir_fit_report *report) {
    listener *self = user;
    if (vigil_is_interrupted(&self->watch)) return 1;
    if (self->function == Py_None) return 0;
    visit visit;
    if (!gate_enter(&visit)) return 1;
    PyObject *answer = PyObject_CallFunction(self->function, "(N)", report_to_python(report));
    bool stops = answer != Py_False;
    if (!answer) self->watch.raised = take_exception();
    Py_XDECREF(answer);
    gate_leave(&visit);
    return stops;
}

static PyObject *trainer_fit(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    PyObject *training, *validation, *folder, *result = NULL;
    int start;
    listener listener = {.watch = vigil_begin(FOR_EVER)};
    weir_fit_options options = {sizeof options, .progress = on_progress, .user = &listener};
    if (PyArg_ParseTuple(arguments, "O&OOO&O&O&pppOiO&O", to_trainer, &trainer, &training,
                         &validation, to_uint64, &options.epochs, to_uint64, &options.batch_size,
                         to_uint64, &options.accumulation, &options.keeps_order,
                         &options.drops_last, &options.keeps_bytes, &folder, &start, to_uint64,
                         &options.checkpoint_steps, &listener.function) &&
        (folder == Py_None || PyArg_Parse(folder, "y", &options.folder)) &&
        parse_dataset(training, &options.training) &&
        parse_dataset(validation, &options.validation)) {
        options.start = (weir_fit_start)start;
        weir_fit_report last = {.struct_size = sizeof last};
        weir_status status;
        WITHOUT_GIL(status = weir_fit(trainer, &options, &last));
        /* A failure to save matters more than what asked for the save. */
        if (status != WEIR_OK) Py_CLEAR(listener.watch.raised);
        if (vigil_end(&listener.watch, status)) result = report_to_python(&last);
    }
    PyMem_Free((void *)options.training.inputs);
    PyMem_Free((void *)options.validation.inputs);
    return result;
}

static PyObject *trainer_save(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    const char *path, *note;
    if (!PyArg_ParseTuple(arguments, "O&ys", to_trainer, &trainer, &path, &note)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_trainer_save(trainer, path, note));
    return none_or_raise(status);
}

static PyObject *trainer_restore(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "O&y", to_trainer, &trainer, &path)) return NULL;
    weir_checkpoint_info *info = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = weir_checkpoint_read_info(path, &info);
    if (status == WEIR_OK) status = weir_trainer_restore(trainer, path);
    PyEval_RestoreThread(thread);
    PyObject *note = succeeded(status) ? text_of(info->note) : NULL;
    weir_checkpoint_info_release(info);
    return note;
}

static PyObject *trainer_export(PyObject *Py_UNUSED(self), PyObject *arguments) {
    weir_trainer *trainer;
    const char *stem;
    if (!PyArg_ParseTuple(arguments, "O&y", to_trainer, &trainer, &stem)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_trainer_export(trainer, stem));
    return none_or_raise(status);
}

PyMethodDef fit_functions[] = {
    {"data_open", data_open, METH_VARARGS, NULL},
    {"data_create", data_create, METH_VARARGS, NULL},
    {"trainer_fit", trainer_fit, METH_VARARGS, NULL},
    {"trainer_save", trainer_save, METH_VARARGS, NULL},
    {"trainer_restore", trainer_restore, METH_VARARGS, NULL},
    {"trainer_export", trainer_export, METH_VARARGS, NULL},
    {0},
};
