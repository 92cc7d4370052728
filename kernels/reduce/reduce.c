#include "kernels/reduce/reduce.h"

#include <stdio.h>

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    (void)dims;
    const reduce_attrs *attrs = &call->attrs->reduce;
    const tensor_desc *x = &call->inputs[0];
    TRY(check_kind(attrs->kind, REDUCE_PRODUCT + 1, "reduction"));
    TRY(check_type(x, TYPES_NUMBER, "the input"));
    if (attrs->axes >> x->rank) {
        return fail(WEIR_INVALID_ARGUMENT, "axis %d is out of range for %s",
                    x->rank + __builtin_ctz(attrs->axes >> x->rank), desc_text(x).text);
    }
    tensor_desc *y = &call->outputs[0];
    y->dtype = x->dtype;
    for (int axis = 0; axis < x->rank; axis++) {
        bool reduced = attrs->axes >> axis & 1;
        if (!reduced || attrs->keep_dims) y->dims[y->rank++] = reduced ? 1 : x->dims[axis];
    }
    return WEIR_OK;
}

/* The product of a list of sizes is how exporters count a tensor's elements. */
static bool trace(dim_context *dims, const op_call *call, void *contents) {
    traced_call traced;
    if (call->attrs->reduce.kind != REDUCE_PRODUCT || !traced_call_init(&traced, call) ||
        desc_count(&traced.output) != 1) {
        return false;
    }
    const int64_t *sizes = call->contents[0];
    int64_t product = 1, known = 1;
    for (int64_t i = 0; i < desc_count(&traced.inputs[0]); i++) {
        if (dim_is_symbol(dims, sizes[i])) {
            product = dim_mul(dims, product, sizes[i]);
        } else if (__builtin_mul_overflow(known, sizes[i], &known) || known < 0 ||
                   known > INT32_MAX) {
            return false;
        }
    }
    *(int64_t *)contents = dim_mul(dims, product, known);
    return true;
}

tensor_desc reduce_kept_output(const op_call *call) {
    const reduce_attrs *attrs = &call->attrs->reduce;
    const tensor_desc *y = &call->outputs[0];
    if (attrs->keep_dims) return *y;
    tensor_desc kept = {.dtype = y->dtype, .rank = call->inputs[0].rank};
    for (int axis = 0, own = 0; axis < kept.rank; axis++) {
        bool reduced = attrs->axes >> axis & 1;
        kept.dims[axis] = reduced ? 1 : y->dims[own];
        kept.strides[axis] = reduced ? 0 : y->strides[own++];
    }
    return kept;
}

static void output_layout(op_call *call) {
    const reduce_attrs *attrs = &call->attrs->reduce;
    const tensor_desc *x = &call->inputs[0];
    tensor_desc model = call->outputs[0];
    for (int axis = 0, own = 0; axis < x->rank; axis++) {
        if (attrs->keep_dims || !(attrs->axes >> axis & 1)) model.strides[own++] = x->strides[axis];
    }
    follow_layout(&call->outputs[0], &model);
}

static void describe(const op_call *call, char *text, size_t size) {
    static const char *const names[] = {[REDUCE_SUM] = "sum",
                                        [REDUCE_MEAN] = "mean",
                                        [REDUCE_MAX] = "max",
                                        [REDUCE_MIN] = "min",
                                        [REDUCE_PRODUCT] = "product"};
    snprintf(text, size, "reduce_%s", names[call->attrs->reduce.kind]);
}

static double steps(const op_call *call) {
    return (double)desc_count(&call->inputs[0]);
}

const op_def reduce_op = {
    .name = "reduce",
    .min_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .infer = infer,
    .trace = trace,
    .output_layout = output_layout,
    .describe = describe,
    .steps = steps,
    .reference = reduce_reference,
    .cpu = reduce_cpu_kernels,
    .cuda = CUDA_LADDER(reduce_cuda_kernels),
};
