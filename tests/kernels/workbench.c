#include "tests/kernels/workbench.h"

#include <math.h>
#include <string.h>

#include "engine/base/region.h"
#include "kernels/element.h"

#define MAX_EVALUATED 4096

dim_context workbench_dims;
static region memory;

void workbench_clear(void) {
    dim_context_free(&workbench_dims);
    region_free(&memory);
}

static void *allocate(const tensor_desc *desc) {
    void *data = region_alloc(&memory, (size_t)desc_count(desc) + 1, weir_dtype_size(desc->dtype));
    CHECK(data);
    return data;
}

value unknown(weir_dtype dtype, const int64_t *dims, int rank) {
    value made = {.desc = {.dtype = dtype, .rank = rank}};
    for (int axis = 0; axis < rank; axis++) made.desc.dims[axis] = dims[axis];
    if (desc_is_known(&made.desc)) desc_set_layout(&made.desc, LAYOUT_ROW_MAJOR);
    return made;
}

value filled(weir_dtype dtype, const int64_t *dims, int rank, const double *numbers, int count) {
    value made = unknown(dtype, dims, rank);
    made.data = allocate(&made.desc);
    for (int64_t i = 0; i < desc_count(&made.desc); i++) {
        element_set_double(dtype, made.data, i, numbers[i % count]);
    }
    return made;
}

value counting(const int64_t *dims, int rank, double first) {
    value made = filled(WEIR_FLOAT32, dims, rank, &first, 1);
    for (int64_t i = 0; i < desc_count(&made.desc); i++) ((float *)made.data)[i] += (float)i;
    return made;
}

value int64_list(const int64_t *values, int count) {
    value made = unknown(WEIR_INT64, DIMS(count));
    made.data = memcpy(allocate(&made.desc), values, (size_t)count * sizeof *values);
    return made;
}

static bool is_concrete(const value *input) {
    if (!desc_present(&input->desc)) return true;
    if (!input->data) return false;
    for (int64_t i = 0; input->desc.dtype == WEIR_INT64 && i < desc_count(&input->desc); i++) {
        if (dim_is_symbol(&workbench_dims, ((const int64_t *)input->data)[i])) return false;
    }
    return true;
}

weir_status try_apply(op_id op, const op_attrs *attrs, const value *inputs, int count, value *out) {
    static const op_attrs no_attrs;
    tensor_desc descs[WORKBENCH_MAX_INPUTS] = {0};
    const void *contents[WORKBENCH_MAX_INPUTS] = {0};
    bool concrete = true;
    for (int i = 0; i < count; i++) {
        descs[i] = inputs[i].desc;
        contents[i] = inputs[i].data;
        concrete &= is_concrete(&inputs[i]);
    }
    value result = {0};
    op_call call = {op, attrs ? attrs : &no_attrs, count, 1, descs, &result.desc, contents, -1};
    workbench_dims.overflowed = false;
    TRY(op_infer(&workbench_dims, &call));

    if (desc_is_known(&result.desc) && desc_count(&result.desc) <= MAX_EVALUATED) {
        result.data = allocate(&result.desc);
        bool traced = result.desc.dtype == WEIR_INT64 || result.desc.dtype == WEIR_BOOL;
        if (concrete) {
            TRY(op_evaluate(&call, contents, &result.data));
        } else if (!traced || !op_get(op)->trace ||
                   !op_get(op)->trace(&workbench_dims, &call, result.data)) {
            result.data = NULL;
        }
    }
    if (out) *out = result;
    return WEIR_OK;
}

value apply(op_id op, const op_attrs *attrs, const value *inputs, int count) {
    value result;
    CHECK_OK(try_apply(op, attrs, inputs, count, &result));
    return result;
}

window_attrs even_window(int64_t stride, int64_t dilation, int64_t pad) {
    return (window_attrs){PADDING_EXPLICIT,
                          {stride, stride, stride},
                          {dilation, dilation, dilation},
                          {pad, pad, pad},
                          {pad, pad, pad}};
}

void check_dims(const char *file, int line, value actual, const int64_t *dims, int rank) {
    tensor_desc wanted = unknown(actual.desc.dtype, dims, rank).desc;
    if (desc_same_dims(&actual.desc, &wanted)) return;
    test_fail(file, line, "got %s, not %s", desc_text(&actual.desc).text, desc_text(&wanted).text);
}

void check_numbers(const char *file, int line, value actual, const double *numbers, int count) {
    if (!actual.data) test_fail(file, line, "the contents are not known");
    test_check_eq(file, line, "the number of elements", desc_count(&actual.desc), count);
    for (int i = 0; i < count; i++) {
        bool rounds = dtype_is_float(actual.desc.dtype) && isfinite(numbers[i]);
        test_check_near(file, line, "an element", element_double(actual.desc.dtype, actual.data, i),
                        numbers[i], rounds ? 1e-4 * fabs(numbers[i]) : 0);
    }
}
