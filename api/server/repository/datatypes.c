#include <string.h>

#include "api/server/repository.h"

static const char *const names[] = {
    [WEIR_FLOAT32] = "FP32",  [WEIR_UINT8] = "UINT8",   [WEIR_INT8] = "INT8",
    [WEIR_UINT16] = "UINT16", [WEIR_INT16] = "INT16",   [WEIR_INT32] = "INT32",
    [WEIR_INT64] = "INT64",   [WEIR_BOOL] = "BOOL",     [WEIR_FLOAT16] = "FP16",
    [WEIR_FLOAT64] = "FP64",  [WEIR_UINT32] = "UINT32", [WEIR_UINT64] = "UINT64",
    [WEIR_BFLOAT16] = "BF16",
};
enum { NAME_COUNT = sizeof names / sizeof *names };

const char *datatype_name(weir_dtype dtype) {
    return (size_t)dtype < NAME_COUNT ? names[dtype] : NULL;
}

weir_dtype datatype_parse(const char *name) {
    for (int i = 0; i < NAME_COUNT; i++) {
        if (names[i] && strcmp(names[i], name) == 0) return (weir_dtype)i;
    }
    return 0;
}
