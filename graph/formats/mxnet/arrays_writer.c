/* Each call goes over its arrays twice: first to check and measure them, then to write. */
#include <string.h>

#include "graph/formats/mxnet/arrays.h"
#include "graph/formats/staged_file.h"

#define PUT(writer, type, value) put(writer, &(type){value}, sizeof(type))

/* With neither a buffer nor a file it only measures. */
typedef struct writer {
    weir_mxnet_version version;
    char *buffer;
    staged_file *file;
    size_t size;
} writer;

static weir_status put(writer *w, const void *bytes, size_t size) {
    if (w->buffer && size) memcpy(w->buffer + w->size, bytes, size);
    if (w->file && size) TRY(staged_file_write(w->file, bytes, size, w->size));
    w->size += size;
    return WEIR_OK;
}

static weir_status check_array(const weir_mxnet_array *array, weir_mxnet_version version,
                               size_t *bytes) {
    TRY(weir_shape_bytes(&array->shape, bytes));
    if (*bytes && !array->data) return fail(WEIR_INVALID_ARGUMENT, "its data is NULL");
    if (version != WEIR_MXNET_V3 && (array->shape.rank == 0 || *bytes == 0)) {
        return fail(WEIR_INVALID_ARGUMENT, "only WEIR_MXNET_V3 can hold a scalar or a size of 0");
    }
    for (int axis = 0; version == WEIR_MXNET_V0 && axis < array->shape.rank; axis++) {
        if (array->shape.dims[axis] <= UINT32_MAX) continue;
        return fail(WEIR_INVALID_ARGUMENT, "WEIR_MXNET_V0 cannot hold a size of 2^32 or more");
    }
    return WEIR_OK;
}

static weir_status put_record(writer *w, const weir_mxnet_array *array) {
    static const uint32_t magics[] = {[WEIR_MXNET_V1] = MXNET_V1_MAGIC,
                                      [WEIR_MXNET_V2] = MXNET_V2_MAGIC,
                                      [WEIR_MXNET_V3] = MXNET_V3_MAGIC};
    static const int32_t first_cpu[] = {1, 0};
    const weir_shape *shape = &array->shape;
    size_t bytes = 0;
    if (shape->dtype) TRY(check_array(array, w->version, &bytes));
    if (w->version != WEIR_MXNET_V0) TRY(PUT(w, uint32_t, magics[w->version]));
    if (w->version == WEIR_MXNET_V2 || w->version == WEIR_MXNET_V3) {
        TRY(PUT(w, int32_t, MXNET_DENSE));
    }
    if (!shape->dtype) return PUT(w, int32_t, w->version == WEIR_MXNET_V3 ? -1 : 0);

    TRY(PUT(w, int32_t, shape->rank));
    size_t width = w->version == WEIR_MXNET_V0 ? sizeof(uint32_t) : sizeof(int64_t);
    for (int axis = 0; axis < shape->rank; axis++) TRY(put(w, &shape->dims[axis], width));
    TRY(put(w, first_cpu, sizeof first_cpu));
    int32_t code = 0;
    while (mxnet_dtype_of_code(code) != shape->dtype) code++;
    TRY(PUT(w, int32_t, code));
    return put(w, array->data, bytes);
}

static weir_status put_list(writer *w, const weir_mxnet_array *arrays, size_t count) {
    if (count > MXNET_MAX_ARRAYS) {
        return fail(WEIR_UNSUPPORTED, "%zu arrays are past the limit of %d", count,
                    MXNET_MAX_ARRAYS);
    }
    const uint64_t header[] = {MXNET_LIST_MAGIC, 0, count};
    TRY(put(w, header, sizeof header));
    size_t name_count = 0;
    for (size_t i = 0; i < count; i++) {
        weir_status status = put_record(w, &arrays[i]);
        if (status != WEIR_OK) return fail_within(status, "arrays[%zu]", i);
        if (arrays[i].name && *arrays[i].name) name_count = count;
    }
    TRY(PUT(w, uint64_t, name_count));
    for (size_t i = 0; i < name_count; i++) {
        size_t length = arrays[i].name ? strlen(arrays[i].name) : 0;
        TRY(PUT(w, uint64_t, length));
        TRY(put(w, arrays[i].name, length));
    }
    return WEIR_OK;
}

static weir_status put_lone_record(writer *w, const weir_mxnet_array *array, size_t count) {
    (void)count;
    return put_record(w, array);
}

static weir_status serialize(weir_status (*write)(writer *, const weir_mxnet_array *, size_t),
                             const weir_mxnet_array *arrays, size_t count,
                             weir_mxnet_version version, void *buffer, size_t capacity,
                             size_t *size) {
    *size = 0;
    if ((unsigned)version > WEIR_MXNET_V3) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_mxnet_version", (int)version);
    }
    writer measured = {.version = version};
    TRY(write(&measured, arrays, count));
    *size = measured.size;
    if (!buffer) return WEIR_OK;
    if (capacity < *size) {
        return fail(WEIR_INVALID_ARGUMENT, "the buffer holds %zu bytes, but %zu are needed",
                    capacity, *size);
    }
    return write(&(writer){.version = version, .buffer = buffer}, arrays, count);
}

weir_status weir_mxnet_arrays_serialize(const weir_mxnet_array *arrays, size_t count,
                                        weir_mxnet_version version, void *buffer, size_t capacity,
                                        size_t *size) {
    if ((count && !arrays) || !size) return fail_null_argument();
    return serialize(put_list, arrays, count, version, buffer, capacity, size);
}

weir_status weir_mxnet_record_serialize(const weir_mxnet_array *array, weir_mxnet_version version,
                                        void *buffer, size_t capacity, size_t *size) {
    if (!array || !size) return fail_null_argument();
    return serialize(put_lone_record, array, 1, version, buffer, capacity, size);
}

weir_status mxnet_stage_arrays(const char *path, const weir_mxnet_array *arrays, size_t count,
                               weir_mxnet_version version, staged_file **out) {
    size_t size;
    TRY(serialize(put_list, arrays, count, version, NULL, 0, &size));
    TRY(staged_file_create(path, size, out));
    return put_list(&(writer){.version = version, .file = *out}, arrays, count);
}

weir_status weir_mxnet_arrays_save(const char *path, const weir_mxnet_array *arrays, size_t count,
                                   weir_mxnet_version version) {
    if (!path || (count && !arrays)) return fail_null_argument();
    staged_file *file = NULL;
    weir_status status = mxnet_stage_arrays(path, arrays, count, version, &file);
    if (status == WEIR_OK) status = staged_files_publish(&file, 1);
    staged_file_free(file);
    return status;
}
