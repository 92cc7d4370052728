#include "kernels/range/range.h"

#include <math.h>

#include "kernels/element.h"
#include "kernels/rules.h"

enum { START, LIMIT, DELTA, INPUT_COUNT };

static weir_status too_long(void) {
    return fail(WEIR_UNSUPPORTED, "the range is too long for a tensor");
}

static weir_status count_floats(weir_dtype dtype, const void *const *contents, int64_t *out) {
    double span =
        element_double(dtype, contents[LIMIT], 0) - element_double(dtype, contents[START], 0);
    if (dtype == WEIR_FLOAT32) span = (float)span;
    double count = ceil(span / element_double(dtype, contents[DELTA], 0));
    if (isnan(count)) return fail(WEIR_INVALID_ARGUMENT, "the range's length is not a number");
    if (count >= 0x1p63) return too_long();
    *out = count > 0 ? (int64_t)count : 0;
    return WEIR_OK;
}

static weir_status count_integers(int64_t start, int64_t limit, int64_t delta, int64_t *out) {
    /* Unsigned, since the ends may be as far apart as int64 allows. */
    uint64_t span = (uint64_t)MAX(start, limit) - (uint64_t)MIN(start, limit);
    uint64_t step = delta < 0 ? 0 - (uint64_t)delta : (uint64_t)delta;
    uint64_t count = span == 0 || (limit < start) != (delta < 0) ? 0 : (span - 1) / step + 1;
    if (count > INT64_MAX) return too_long();
    *out = (int64_t)count;
    return WEIR_OK;
}

static bool is_small(int64_t value) {
    return value >= -INT32_MAX && value <= INT32_MAX;
}

static int64_t count_symbols(dim_context *dims, int64_t start, int64_t limit, int64_t delta) {
    if (!is_small(delta) || !(is_small(start) || dim_is_symbol(dims, start)) ||
        !(is_small(limit) || dim_is_symbol(dims, limit))) {
        return dim_fresh(dims);
    }
    int64_t span = delta > 0 ? dim_sub(dims, limit, start) : dim_sub(dims, start, limit);
    int64_t step = delta > 0 ? delta : -delta;
    return dim_max(dims, dim_div(dims, dim_add(dims, span, step - 1), step), 0);
}

static weir_status infer(dim_context *dims, op_call *call) {
    weir_dtype dtype = call->inputs[START].dtype;
    bool at_hand = true;
    for (int i = 0; i < INPUT_COUNT; i++) {
        const tensor_desc *x = &call->inputs[i];
        TRY(check_type(x, TYPES_NUMBER & ~TYPE_BIT(WEIR_UINT64), "an input"));
        TRY(check_same_type(&call->inputs[START], x));
        if (x->rank > 1 || (x->rank == 1 && dims_differ(x->dims[0], 1))) {
            return fail(WEIR_INVALID_ARGUMENT, "the input %s is not a scalar", desc_text(x).text);
        }
        at_hand &= call->contents[i] && desc_is_known(x);
    }
    call->outputs[0] = (tensor_desc){.dtype = dtype, .rank = 1};
    int64_t *count = &call->outputs[0].dims[0];
    if (!at_hand) {
        *count = dim_fresh(dims);
        return WEIR_OK;
    }
    if (element_double(dtype, call->contents[DELTA], 0) == 0) {
        return fail(WEIR_INVALID_ARGUMENT, "the range's step is 0");
    }
    if (dtype_is_float(dtype)) return count_floats(dtype, call->contents, count);

    int64_t values[INPUT_COUNT];
    bool symbolic = false;
    for (int i = 0; i < INPUT_COUNT; i++) {
        values[i] = element_int(dtype, call->contents[i], 0);
        symbolic |= dim_is_symbol(dims, values[i]);
    }
    if (!symbolic) return count_integers(values[START], values[LIMIT], values[DELTA], count);
    *count = count_symbols(dims, values[START], values[LIMIT], values[DELTA]);
    return WEIR_OK;
}

const op_def range_op = {
    .name = "range",
    .min_inputs = INPUT_COUNT,
    .max_inputs = INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(START) | OP_INPUT(LIMIT) | OP_INPUT(DELTA),
    .infer = infer,
    .reference = range_reference,
    .cpu = range_cpu_kernels,
    .cuda = CUDA_LADDER(range_cuda_kernels),
};
