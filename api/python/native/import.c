/* Tensors of other libraries' memory. */
#include "api/python/native/binding.h"
#include "api/python/native/dlpack.h"

/* Copying this much costs less than the task that gives a loan back, or letting go of the GIL. */
#define SMALL_BYTES 16384

/* Weir is given `described`, since a producer's own deleter would take the GIL on Weir's thread. */
typedef struct borrowed {
    loan loan;
    versioned_tensor described;
    Py_buffer view;
    DLManagedTensor *legacy;
    versioned_tensor *versioned;
} borrowed;

static void end_borrowing(loan *ended) {
    borrowed *self = (borrowed *)ended;
    PyBuffer_Release(&self->view);
    if (self->legacy && self->legacy->deleter) self->legacy->deleter(self->legacy);
    if (self->versioned && self->versioned->deleter) self->versioned->deleter(self->versioned);
    free(self);
}

static void give_back(versioned_tensor *described) {
    loan_give_back(described->manager_ctx);
}

/* Takes over what `contents` holds, but only if it gives true. `out` may still be NULL then. */
static bool borrow(engine_object *engine, const borrowed *contents, void *stream, PyObject **out) {
    loans_collect();
    borrowed *self = malloc(sizeof *self);
    if (!self) return PyErr_NoMemory() != NULL;
    *self = *contents;
    self->loan.end = end_borrowing;
    self->described.manager_ctx = self;
    self->described.deleter = give_back;
    weir_tensor *made;
    weir_status status;
    WITHOUT_GIL(status = weir_tensor_from_dlpack_versioned(engine->handle, &self->described, stream,
                                                           &made));
    if (!succeeded(status)) {
        free(self);
        return false;
    }
    *out = tensor_new(engine, made);
    return true;
}

/* Takes over `view`. */
static PyObject *borrow_buffer(engine_object *engine, Py_buffer *view, weir_shape *shape) {
    int64_t strides[WEIR_MAX_RANK];
    bool whole = true;
    for (int axis = 0; view->strides && axis < shape->rank; axis++) {
        strides[axis] = view->strides[axis] / view->itemsize;
        whole &= view->strides[axis] % view->itemsize == 0 || shape->dims[axis] < 2;
    }
    DLDataType type = {format_of_dtype(shape->dtype)->dlpack_code, (uint8_t)(8 * view->itemsize),
                       1};
    borrowed contents = {
        .view = *view,
        .described = {.version = {1, 0},
                      .flags = view->readonly ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                      .dl_tensor = {view->buf,
                                    {kDLCPU, 0},
                                    shape->rank,
                                    type,
                                    shape->dims,
                                    view->strides ? strides : NULL,
                                    0}},
    };
    PyObject *tensor = NULL;
    if (!whole) succeeded(weir_set_error(WEIR_INVALID_ARGUMENT, "a stride splits an element"));
    if (!whole || !borrow(engine, &contents, NULL, &tensor)) PyBuffer_Release(view);
    return tensor;
}

static PyObject *copy_buffer(engine_object *engine, const Py_buffer *view,
                             const weir_shape *shape) {
    if (!PyBuffer_IsContiguous(view, 'C')) {
        return PyErr_Format(PyExc_BufferError, "only a row-major buffer can be copied");
    }
    PyThreadState *thread = view->len > SMALL_BYTES ? PyEval_SaveThread() : NULL;
    weir_tensor *made;
    void *data;
    weir_status status = weir_tensor_create(engine->handle, shape, &made);
    if (status == WEIR_OK) status = weir_tensor_data(made, &data);
    if (status == WEIR_OK && view->len) memcpy(data, view->buf, (size_t)view->len);
    if (thread) PyEval_RestoreThread(thread);
    if (succeeded(status)) return tensor_new(engine, made);
    weir_tensor_release(made);
    return NULL;
}

static bool describe(const Py_buffer *view, weir_dtype dtype, weir_shape *out) {
    const element_format *format = dtype ? format_of_dtype(dtype) : format_of_buffer(view);
    if (!format || weir_dtype_size(format->dtype) != (size_t)view->itemsize) {
        return succeeded(weir_set_error(WEIR_INVALID_ARGUMENT, "the elements have the wrong size"));
    }
    if (view->ndim > WEIR_MAX_RANK) {
        return succeeded(weir_set_error(WEIR_UNSUPPORTED, "more than 8 axes are not supported"));
    }
    *out = (weir_shape){.dtype = format->dtype, .rank = view->ndim};
    for (int axis = 0; axis < view->ndim; axis++) out->dims[axis] = view->shape[axis];
    return true;
}

PyObject *tensor_of_buffer(engine_object *engine, PyObject *exporter, weir_dtype dtype,
                           copy_policy copy) {
    Py_buffer view;
    if (PyObject_GetBuffer(exporter, &view, PyBUF_RECORDS_RO) != 0) return NULL;
    weir_shape shape = {0};
    PyObject *tensor = NULL;
    if (describe(&view, dtype, &shape)) {
        bool small = view.len <= SMALL_BYTES && PyBuffer_IsContiguous(&view, 'C');
        if (copy == COPY_NEVER || (copy == COPY_IF_SMALL && !small)) {
            return borrow_buffer(engine, &view, &shape);
        }
        tensor = copy_buffer(engine, &view, &shape);
    }
    PyBuffer_Release(&view);
    return tensor;
}

static PyObject *from_buffer(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *exporter;
    int dtype, copy;
    if (!PyArg_ParseTuple(arguments, "O!Oip", engine_type, &engine, &exporter, &dtype, &copy)) {
        return NULL;
    }
    return tensor_of_buffer(engine, exporter, (weir_dtype)dtype, copy ? COPY_ALWAYS : COPY_NEVER);
}

static PyObject *from_dlpack(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    PyObject *capsule, *tensor = NULL;
    unsigned long long stream;
    if (!PyArg_ParseTuple(arguments, "O!OK", engine_type, &engine, &capsule, &stream)) return NULL;
    borrowed contents = {.described.version = {1, 0}};
    bool versioned = PyCapsule_IsValid(capsule, VERSIONED_CAPSULE);
    if (versioned) {
        contents.versioned = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
        contents.described.version = contents.versioned->version;
        if (contents.described.version.major == 1) contents.described = *contents.versioned;
    } else if (PyCapsule_IsValid(capsule, LEGACY_CAPSULE)) {
        contents.legacy = PyCapsule_GetPointer(capsule, LEGACY_CAPSULE);
        contents.described.dl_tensor = contents.legacy->dl_tensor;
    } else {
        return PyErr_Format(PyExc_TypeError, "%R is not an unused DLPack capsule", capsule);
    }
    /* Renamed first, since dropping the new tensor ends the loan. */
    PyCapsule_SetName(capsule, versioned ? "used_" VERSIONED_CAPSULE : "used_" LEGACY_CAPSULE);
    if (!borrow(engine, &contents, (void *)(uintptr_t)stream, &tensor)) {
        PyCapsule_SetName(capsule, versioned ? VERSIONED_CAPSULE : LEGACY_CAPSULE);
    }
    return tensor;
}

PyMethodDef import_functions[] = {
    {"from_buffer", from_buffer, METH_VARARGS, NULL},
    {"from_dlpack", from_dlpack, METH_VARARGS, NULL},
    {0},
};
