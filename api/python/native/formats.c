/* Element types, as the buffer protocol and DLPack name them. */
#include "api/python/native/binding.h"
#include "api/python/native/dlpack.h"

static const element_format formats[] = {
    {WEIR_FLOAT32, "f", kDLFloat},    {WEIR_INT64, "q", kDLInt},
    {WEIR_FLOAT16, "e", kDLFloat},    {WEIR_FLOAT64, "d", kDLFloat},
    {WEIR_INT8, "b", kDLInt},         {WEIR_INT16, "h", kDLInt},
    {WEIR_INT32, "i", kDLInt},        {WEIR_UINT8, "B", kDLUInt},
    {WEIR_UINT16, "H", kDLUInt},      {WEIR_UINT32, "I", kDLUInt},
    {WEIR_UINT64, "Q", kDLUInt},      {WEIR_BOOL, "?", DLPACK_BOOL_CODE},
    {WEIR_BFLOAT16, NULL, kDLBfloat},
};

const element_format *format_of_dtype(weir_dtype dtype) {
    for (const element_format *row = formats; row < formats + COUNT_OF(formats); row++) {
        if (row->dtype == dtype) return row;
    }
    return NULL;
}

const element_format *format_of_buffer(const Py_buffer *view) {
    const char *given = view->format ? view->format : "B";
    const char *code = given + strspn(given, "@=<");
    if (strcmp(code, "l") == 0) code = view->itemsize == 8 ? "q" : "i";
    if (strcmp(code, "L") == 0) code = view->itemsize == 8 ? "Q" : "I";
    for (const element_format *row = formats; row < formats + COUNT_OF(formats); row++) {
        if (row->format && strcmp(row->format, code) == 0) return row;
    }
    PyErr_Format(PyExc_TypeError, "Weir has no element type for the buffer format '%s'", given);
    return NULL;
}
