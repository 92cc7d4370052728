/* Lending a tensor's memory. Every form rests on a DLPack loan, which outlives the engine. */
#include "api/python/native/binding.h"
#include "api/python/native/dlpack.h"

/* What keeps an array's elements alive: all the bytes from the lowest of them to the highest. */
typedef struct memory_object {
    PyObject ob_base;
    versioned_tensor *lent;
    Py_ssize_t before, bytes;
} memory_object;

PyTypeObject *memory_type;

static char *first_element(const versioned_tensor *lent) {
    static _Alignas(16) char no_elements[16];
    return lent->dl_tensor.data ? lent->dl_tensor.data : no_elements;
}

static bool is_read_only(const versioned_tensor *lent) {
    return lent->flags & DLPACK_FLAG_BITMASK_READ_ONLY;
}

static int memory_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    const memory_object *self = (memory_object *)object;
    return PyBuffer_FillInfo(view, object, first_element(self->lent) - self->before, self->bytes,
                             is_read_only(self->lent), flags);
}

static void memory_dealloc(PyObject *object) {
    versioned_tensor *lent = ((memory_object *)object)->lent;
    lent->deleter(lent);
    PyObject_Free(object);
    Py_DECREF(memory_type);
}

PyType_Spec memory_spec = {
    .name = "weir._native.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){SLOT(Py_tp_dealloc, memory_dealloc),
                             SLOT(Py_bf_getbuffer, memory_get_buffer),
                             {0}},
};

/* Gives whether the elements are row-major. */
static bool measure(memory_object *memory, int64_t item_size) {
    const DLTensor *tensor = &memory->lent->dl_tensor;
    int64_t low = 0, end = 1, dense = 1;
    bool row_major = true;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        int64_t span = tensor->strides[axis] * (tensor->shape[axis] - 1);
        *(span < 0 ? &low : &end) += span;
        row_major &= tensor->strides[axis] == dense;
        dense *= tensor->shape[axis];
    }
    memory->before = dense ? -low * item_size : 0;
    memory->bytes = dense ? (end - low) * item_size : 0;
    return row_major || !dense;
}

/* Takes over `lent`. */
static PyObject *array_of_loan(weir_tensor *tensor, versioned_tensor *lent) {
    memory_object *memory = (memory_object *)PyType_GenericAlloc(memory_type, 0);
    if (!memory) {
        lent->deleter(lent);
        return NULL;
    }
    memory->lent = lent;
    weir_shape shape = {0};
    (void)weir_tensor_shape(tensor, &shape);
    int64_t item_size = (int64_t)weir_dtype_size(shape.dtype);
    bool row_major = measure(memory, item_size);
    PyObject *code = PyLong_FromLong(shape.dtype);
    PyObject *dtype = code ? PyObject_GetItem(python_half.dtypes, code) : NULL;
    PyObject *dims = dtype ? tuple_of_sizes(shape.dims, shape.rank, 1) : NULL, *array = NULL;
    if (dims && row_major) {
        array = PyObject_CallFunctionObjArgs(python_half.ndarray, dims, dtype, memory, NULL);
    } else if (dims) {
        array =
            PyObject_CallFunction(python_half.ndarray, "OOOnN", dims, dtype, memory, memory->before,
                                  tuple_of_sizes(lent->dl_tensor.strides, shape.rank, item_size));
    }
    Py_XDECREF(dims);
    Py_XDECREF(dtype);
    Py_XDECREF(code);
    Py_DECREF(memory);
    return array;
}

PyObject *array_of_private_tensor(weir_tensor *tensor) {
    versioned_tensor *lent;
    if (!succeeded(weir_tensor_to_dlpack_versioned(tensor, NULL, &lent))) return NULL;
    return array_of_loan(tensor, lent);
}

static bool is_on_host(const tensor_object *self) {
    weir_device device;
    return weir_tensor_device(self->handle, &device) == WEIR_OK && device.kind == WEIR_CPU;
}

/* Fills `versioned`, or else `legacy`. */
static bool lend(const tensor_object *self, void *stream, versioned_tensor **versioned,
                 DLManagedTensor **legacy) {
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = WEIR_OK;
    /* On a GPU it is the consumer's stream that waits. */
    if (is_on_host(self) && !running_task_names(self->handle)) {
        status = vigil_await_var(&watch, weir_tensor_var(self->handle));
    }
    if (status == WEIR_OK) {
        status = versioned ? weir_tensor_to_dlpack_versioned(self->handle, stream, versioned)
                           : weir_tensor_to_dlpack(self->handle, stream, legacy);
    }
    PyEval_RestoreThread(thread);
    return vigil_end(&watch, status);
}

static versioned_tensor *lend_host_memory(const tensor_object *self) {
    versioned_tensor *lent = NULL;
    if (is_on_host(self)) return lend(self, NULL, &lent, NULL) ? lent : NULL;
    PyErr_SetString(PyExc_BufferError, "the tensor is on a GPU; copy it with .to(\"cpu\")");
    return NULL;
}

static PyObject *to_array(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *self;
    if (!PyArg_ParseTuple(arguments, "O!", tensor_type, &self)) return NULL;
    versioned_tensor *lent = lend_host_memory(self);
    return lent ? array_of_loan(self->handle, lent) : NULL;
}

typedef struct buffer_details {
    versioned_tensor *lent;
    Py_ssize_t shape[WEIR_MAX_RANK], strides[WEIR_MAX_RANK];
} buffer_details;

void tensor_release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
    buffer_details *details = view->internal;
    details->lent->deleter(details->lent);
    PyMem_Free(details);
}

static bool asks_for(int flags, int request) {
    return (flags & request) == request;
}

static const char *objection_to(const Py_buffer *view, int flags) {
    if (!view->format) return "buffers have no format for bfloat16; use .numpy() or DLPack";
    if (view->readonly && asks_for(flags, PyBUF_WRITABLE)) return "the tensor is read-only";
    int order = !asks_for(flags, PyBUF_STRIDES) || asks_for(flags, PyBUF_C_CONTIGUOUS) ? 'C'
                : asks_for(flags, PyBUF_F_CONTIGUOUS)                                  ? 'F'
                : asks_for(flags, PyBUF_ANY_CONTIGUOUS)                                ? 'A'
                                                                                       : 0;
    bool fits = !order || PyBuffer_IsContiguous(view, (char)order);
    return fits ? NULL : "the tensor is not contiguous; use .copy()";
}

int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    view->obj = NULL;
    buffer_details *details = PyMem_Malloc(sizeof *details);
    versioned_tensor *lent =
        details ? lend_host_memory((tensor_object *)self) : (void *)PyErr_NoMemory();
    ((tensor_object *)self)->interrupted = !lent && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt);
    if (!details || !lent) {
        PyMem_Free(details);
        return -1;
    }
    details->lent = lent;
    weir_shape shape = {0};
    (void)weir_tensor_shape(((tensor_object *)self)->handle, &shape);
    Py_ssize_t item_size = (Py_ssize_t)weir_dtype_size(shape.dtype), bytes = item_size;
    for (int axis = 0; axis < shape.rank; axis++) {
        details->shape[axis] = shape.dims[axis];
        details->strides[axis] = lent->dl_tensor.strides[axis] * item_size;
        bytes *= shape.dims[axis];
    }
    *view = (Py_buffer){.buf = first_element(lent),
                        .len = bytes,
                        .itemsize = item_size,
                        .readonly = is_read_only(lent),
                        .ndim = shape.rank,
                        .format = (char *)format_of_dtype(shape.dtype)->format,
                        .shape = details->shape,
                        .strides = details->strides,
                        .internal = details};
    const char *objection = objection_to(view, flags);
    if (objection) {
        tensor_release_buffer(self, view);
        PyErr_SetString(PyExc_BufferError, objection);
        return -1;
    }
    if (!asks_for(flags, PyBUF_FORMAT)) view->format = NULL;
    if (!asks_for(flags, PyBUF_STRIDES)) view->strides = NULL;
    if (!asks_for(flags, PyBUF_ND)) {
        view->shape = NULL;
        view->ndim = 1;
    }
    view->obj = Py_NewRef(self);
    return 0;
}

static void end_loan(versioned_tensor *versioned, DLManagedTensor *legacy) {
    if (versioned) versioned->deleter(versioned);
    if (legacy) legacy->deleter(legacy);
}

static void *contents_if_named(PyObject *capsule, const char *name) {
    return PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
}

/* A consumer that takes the loan over renames the capsule. */
static void destroy_capsule(PyObject *capsule) {
    end_loan(contents_if_named(capsule, VERSIONED_CAPSULE),
             contents_if_named(capsule, LEGACY_CAPSULE));
}

static PyObject *to_dlpack(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *self;
    unsigned long long stream;
    int is_versioned;
    if (!PyArg_ParseTuple(arguments, "O!Kp", tensor_type, &self, &stream, &is_versioned)) {
        return NULL;
    }
    versioned_tensor *versioned = NULL;
    DLManagedTensor *legacy = NULL;
    if (!lend(self, (void *)(uintptr_t)stream, is_versioned ? &versioned : NULL, &legacy)) {
        return NULL;
    }
    PyObject *capsule = is_versioned ? PyCapsule_New(versioned, VERSIONED_CAPSULE, destroy_capsule)
                                     : PyCapsule_New(legacy, LEGACY_CAPSULE, destroy_capsule);
    if (!capsule) end_loan(versioned, legacy);
    return capsule;
}

static PyObject *follow_stream(PyObject *Py_UNUSED(self), PyObject *arguments) {
    tensor_object *self;
    unsigned long long stream;
    if (!PyArg_ParseTuple(arguments, "O!K", tensor_type, &self, &stream)) return NULL;
    weir_status status;
    WITHOUT_GIL(status = weir_tensor_follow_stream(self->handle, (void *)(uintptr_t)stream));
    return none_or_raise(status);
}

PyMethodDef export_functions[] = {
    {"to_array", to_array, METH_VARARGS, NULL},
    {"to_dlpack", to_dlpack, METH_VARARGS, NULL},
    {"follow_stream", follow_stream, METH_VARARGS, NULL},
    {0},
};
