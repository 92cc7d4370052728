/* What the files of the extension share. Unless it says otherwise a function needs the GIL, and on
 * failure gives NULL or false with an exception set.
 *
 * A call to Weir that may wait, or may call back into Python, is never made with the GIL. */
#ifndef WEIR_API_PYTHON_BINDING_H
#define WEIR_API_PYTHON_BINDING_H

#include <Python.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <weir/weir.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define SLOT(id, function)                                                                         \
    { id, __extension__(void *)(function) }

#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *saved_thread = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(saved_thread);                                                        \
    } while (0)

/* module.c: what the Python half has given through `connect`. */
extern struct python_half {
    PyObject *errors; /* Classes, indexed by status. */
    PyObject *dtypes; /* NumPy's, by weir_dtype. */
    PyObject *ndarray, *tensor_class;
    PyObject *describe_exception; /* (exception) -> (status, message) */
    PyObject *adopt_input;        /* (engine, name, value, dtype, copy) -> Tensor */
} python_half;

/* convert.c */
PyObject *error_of(weir_status status, const char *message);
/* Takes the exception that is set. */
PyObject *take_exception(void);
/* Turns the exception that is set into a status, and the thread's message. */
weir_status fail_with_exception(void);
/* Raises a failure, with the thread's message, unless an exception is already set. */
bool succeeded(weir_status status);
PyObject *none_or_raise(weir_status status);
PyObject *text_of(const char *utf8);
PyObject *tuple_of_sizes(const int64_t *sizes, int count, int64_t scale);
PyObject *shape_to_python(const weir_shape *shape); /* (dtype, dims) */
/* A tuple of what `make` gives for each of `count` items. */
PyObject *tuple_of(const void *items, size_t count, size_t item_size,
                   PyObject *(*make)(const void *item));
/* A zeroed array with a converted item for each of the tuple's, and a spare one. PyMem_Free it. */
void *array_of(PyObject *tuple, size_t item_size, int (*convert)(PyObject *, void *));
/* Converters for "O&". Text is lent by its object. */
int to_text(PyObject *object, void *text);
int to_uint64(PyObject *number, void *out); /* Unlike "K", it refuses what does not fit. */
int to_device(PyObject *object, void *device);
int to_sizes(PyObject *tuple, void *shape); /* Sets only the rank and the dims. */
int to_shape(PyObject *pair, void *shape);

/* engine.c */
typedef struct engine_object {
    PyObject ob_base;
    weir_engine *handle;
    size_t max_pending;
} engine_object;
extern PyTypeObject *engine_type;
extern PyType_Spec engine_spec;

/* tensor.c */
typedef struct tensor_object {
    PyObject ob_base;
    weir_tensor *handle;
    engine_object *engine;
    bool interrupted; /* Ctrl-C ended the latest request for a buffer. */
} tensor_object;
extern PyTypeObject *tensor_type;
extern PyType_Spec tensor_spec;
/* Takes over `handle`, even on failure. */
PyObject *tensor_new(engine_object *engine, weir_tensor *handle);
/* The same for each, into a tuple. */
PyObject *tensors_new(engine_object *engine, weir_tensor **handles, size_t count);

/* import.c */
typedef enum copy_policy { COPY_NEVER, COPY_ALWAYS, COPY_IF_SMALL } copy_policy;
/* `dtype` is 0 for that of the buffer's format. */
PyObject *tensor_of_buffer(engine_object *engine, PyObject *exporter, weir_dtype dtype,
                           copy_policy copy);

/* export.c */
extern PyTypeObject *memory_type;
extern PyType_Spec memory_spec;
/* An array over a host tensor that is ready, and that no other thread knows. */
PyObject *array_of_private_tensor(weir_tensor *tensor);
int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags);
void tensor_release_buffer(PyObject *self, Py_buffer *view);

/* formats.c */
typedef struct element_format {
    weir_dtype dtype;
    const char *format; /* The struct module's. NULL if it has none. */
    uint8_t dlpack_code;
} element_format;
const element_format *format_of_dtype(weir_dtype dtype); /* NULL, with no exception, if none. */
const element_format *format_of_buffer(const Py_buffer *view);

/* wait.c: waits that run signal handlers. */
#define FOR_EVER 1e18
typedef struct vigil {
    double deadline, next_look;
    PyObject *raised; /* What a handler raised. */
} vigil;
vigil vigil_begin(double seconds);
/* These four are called without the GIL. */
int vigil_is_interrupted(void *watch);
weir_status vigil_await_var(vigil *watch, weir_var *var);
weir_status vigil_await_engine(vigil *watch, weir_engine *engine);
weir_status vigil_await_trainer(vigil *watch, weir_trainer *trainer, size_t pending);
/* Returns once a push would not be held back, which nothing could interrupt. Without the GIL. */
weir_status vigil_await_room(vigil *watch, const engine_object *engine);
/* Raises what a handler raised, or else the failure. */
bool vigil_end(vigil *watch, weir_status status);

/* gate.c: calls from Weir into Python, which end when the interpreter begins to exit. */
typedef struct visit {
    PyGILState_STATE gil;
    PyObject *type, *value, *traceback; /* An exception that was on its way. */
} visit;
bool gate_enter(visit *visit); /* Any thread. False, with Weir's message set, once it is closed. */
void gate_leave(visit *visit);
bool gate_is_closed(void);
bool thread_is_in_callback(void);
void gate_after_fork(void);

/* Something of Python's that Weir holds, and may let go of on any thread, at any time. */
typedef struct loan {
    struct loan *next;
    void (*end)(struct loan *loan); /* Runs with the GIL, and frees it. */
} loan;
void loan_give_back(loan *loan); /* Needs no GIL, and never waits for it. */
void loans_collect(void);

/* A loan of one reference. */
typedef struct lent_object {
    loan loan;
    PyObject *object;
} lent_object;
lent_object *lend_object(PyObject *object);
void give_object_back(void *lent); /* As loan_give_back. */

/* mail.c */
void mail_after_fork(void);
typedef struct letter letter;
letter *letter_to(PyObject *recipient);
void letter_discard(letter *unsent);
/* A request's `done`, whose `user` is a letter. Needs no GIL. */
void post_response(void *user, weir_response *response);

/* model.c */
int to_model(PyObject *capsule, void *model);
int to_mxnet_input(PyObject *pair, void *input);
PyObject *port_to_python(const void *port);

/* trainer.c */
int to_trainer(PyObject *capsule, void *trainer);

/* collective.c */
int to_communicator(PyObject *capsule_or_none, void *communicator);

/* batcher.c */
/* Its outputs, or else an exception, which is not raised. */
PyObject *response_to_python(const weir_response *response);

/* task.c */
int to_var(PyObject *capsule_or_tensor, void *var);
bool running_task_names(weir_tensor *tensor); /* Needs no GIL. */

extern PyMethodDef engine_functions[], tensor_functions[], import_functions[], export_functions[],
    model_functions[], invoke_functions[], task_functions[], mail_functions[], operator_functions[],
    gate_functions[], batcher_functions[], trainer_functions[], collective_functions[],
    fit_functions[];

#endif
