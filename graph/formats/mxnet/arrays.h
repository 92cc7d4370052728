/* Array lists. All numbers are little-endian, as Weir's hosts are. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_ARRAYS_H
#define WEIR_GRAPH_FORMATS_MXNET_ARRAYS_H

#include <weir/mxnet.h>

#include "engine/base/region.h"
#include "engine/base/util.h"
#include "graph/formats/staged_file.h"

#define MXNET_LIST_MAGIC 0x112
/* A record that begins with none of these is of version 0, and begins with its rank. */
#define MXNET_V1_MAGIC 0xF993FAC8u
#define MXNET_V2_MAGIC 0xF993FAC9u
#define MXNET_V3_MAGIC 0xF993FACAu

#define MXNET_MAX_ARRAYS (1 << 20)
#define MXNET_MAX_SPARSE_GROWTH ((size_t)1 << 30)

/* A sparse record has as many index arrays as its number. */
typedef enum mxnet_storage { MXNET_DENSE, MXNET_ROW_SPARSE, MXNET_CSR } mxnet_storage;

struct weir_mxnet_arrays {
    region memory;
    weir_mxnet_array *arrays;
    size_t count;
};

/* weir_mxnet_arrays_save, up to publishing the file. The caller frees `out` either way. */
weir_status mxnet_stage_arrays(const char *path, const weir_mxnet_array *arrays, size_t count,
                               weir_mxnet_version version, staged_file **out);

/* 0 for a code that MXNet lacks. */
static inline weir_dtype mxnet_dtype_of_code(int64_t code) {
    static const weir_dtype dtypes[] = {WEIR_FLOAT32, WEIR_FLOAT64, WEIR_FLOAT16, WEIR_UINT8,
                                        WEIR_INT32,   WEIR_INT8,    WEIR_INT64,   WEIR_BOOL,
                                        WEIR_INT16,   WEIR_UINT16,  WEIR_UINT32,  WEIR_UINT64,
                                        WEIR_BFLOAT16};
    return (uint64_t)code < COUNT_OF(dtypes) ? dtypes[code] : 0;
}

#endif
